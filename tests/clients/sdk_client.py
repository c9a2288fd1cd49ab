"""Drives skillroute with the official Python SDK, and prints what it saw.

sdk_client.py MODE COMMAND ARG...    over stdio
sdk_client.py MODE URL TOKEN         over Streamable HTTP
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def server(target, *rest):
    if not target.startswith("http://"):
        return StdioServerParameters(command=target, args=list(rest), env=dict(os.environ))
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=120, trust_env=False)
    return streamable_http_client(target, http_client=http)


async def main(mode, *target):
    steps = []

    async def on_progress(progress, _total, _message):
        steps.append(int(progress))

    async with Client(server(*target), mode=mode) as client:
        listed = await client.list_tools()
        found = await client.call_tool("search_tools", {"query": "will it rain tomorrow?"})
        name = found.structured_content["tools"][0]["name"]
        call = {"name": name, "arguments": {"steps": 3, "seconds": 0.5}}
        result = await client.call_tool("call_read_only_tool", call, progress_callback=on_progress)
        refused = await client.call_tool("call_read_only_tool", {"name": "a__send_mail"})
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "found": name,
            "text": result.content[0].text,
            "progressed": bool(steps),
            "refused": refused.is_error,
        }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
