"""A server on the official Python SDK, over Streamable HTTP. It prints its address, and ends when its input does."""

import socket
import sys
import threading

import uvicorn
from mcp.server import MCPServer

server = MCPServer("sums")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
http = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning"))
threading.Thread(target=http.run, args=([listener],), daemon=True).start()
sys.stdin.read()
