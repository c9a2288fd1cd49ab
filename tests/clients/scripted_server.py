"""An MCP server over stdio that does as its script says: `scripted_server.py NAME` reads NAME.json anew for each request.

It notes its start and all that it is sent in NAME.log. A tool's name decides what calling it does.
"""

import json
import os
import sys
import time
from pathlib import Path

SCRIPT, LOG = Path(f"{sys.argv[1]}.json"), Path(f"{sys.argv[1]}.log")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(entry):
    with LOG.open("a") as log:
        log.write(json.dumps(entry) + "\n")


def page(script, cursor):
    """The second page's cursor is the empty string, which is as good a cursor as any."""
    tools = script["tools"]
    size = script.get("page_size", len(tools))
    start = 0 if cursor is None else int(cursor or size)
    answer = {"tools": tools[start : start + size]}
    if start + size < len(tools):
        answer["nextCursor"] = str(start + size) if start else ""
    elif script.get("last_cursor_repeats"):
        answer["nextCursor"] = cursor
    return answer


def call(request_id, params):
    name, arguments = params["name"], params.get("arguments", {})
    if name == "die":
        sys.exit(1)
    if name == "hang":
        return
    if name == "refuse":
        send(id=request_id, error={"code": -32001, "message": "over quota", "data": {"wait": 7}})
        return
    if name == "announce":
        send(method="notifications/tools/list_changed")
    for step in range(arguments.get("steps", 0)):
        progress = {"progress": step, "total": arguments["steps"], "message": f"step {step}"}
        send(method="notifications/progress", params={"progressToken": params["_meta"]["progressToken"], **progress})
    time.sleep(arguments.get("seconds", 0))
    seen = {"server": sys.argv[1], "pid": os.getpid(), "env": dict(os.environ), **params}
    told = {"content": [{"type": "text", "text": "done"}], "structuredContent": seen}
    send(id=request_id, result=arguments.get("result", told))


note({"method": "start", "pid": os.getpid()})
while json.loads(SCRIPT.read_text()).get("held"):
    time.sleep(0.02)
    if os.getppid() == 1:
        sys.exit()
for line in sys.stdin:
    request = json.loads(line)
    note(request)
    method, params = request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "scripted", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif method == "tools/list":
        send(id=request["id"], result=page(json.loads(SCRIPT.read_text()), params.get("cursor")))
    elif method == "tools/call":
        call(request["id"], params)
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
