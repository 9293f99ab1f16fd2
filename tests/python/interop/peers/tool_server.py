"""A puppet tool server on the official MCP SDK: at /NAME/mcp, or on stdio when a name is the second argument.

Under the name `older` it refuses the revision that has no sessions.
"""

import asyncio
import os
import sys

from common import ask_test_once, serve
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from starlette.responses import Response

PAGE_SIZE = 2


def server_name(context):
    return context.request.scope["server_name"] if context.request else sys.argv[2]


async def list_tools(context, params):
    tools = await ask_test_once("tools", {"server": server_name(context)})
    start = int(params.cursor) if params and params.cursor else 0
    end = start + PAGE_SIZE
    page = [types.Tool.model_validate(tool) for tool in tools[start:end]]
    return types.ListToolsResult(tools=page, next_cursor=str(end) if end < len(tools) else None)


async def call_tool(context, params):
    call = {
        "server": server_name(context),
        "tool": params.name,
        "arguments": params.arguments or {},
        "headers": dict(context.request.headers) if context.request else {},
        "variables": list(os.environ),
    }
    result = await ask_test_once("call", call)
    if result == "exit":
        os._exit(1)
    return types.CallToolResult.model_validate(result)


server = Server("puppet", on_list_tools=list_tools, on_call_tool=call_tool)


def under_any_name(_url):
    app = server.streamable_http_app()

    async def route(scope, receive, send):
        if scope["type"] == "http":
            scope = {**scope, "server_name": scope["path"].split("/")[1], "path": "/mcp"}
        is_new = (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", [])
        refuses = is_new and scope["server_name"] == "older"
        await (Response(status_code=400) if refuses else app)(scope, receive, send)

    return route


async def on_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if len(sys.argv) > 2:
    asyncio.run(on_stdio())
else:
    serve(under_any_name)
