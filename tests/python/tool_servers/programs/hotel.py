"""A hotel on the official Python SDK, at /older/mcp and /newer/mcp. Each address speaks one generation only."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.resolve import Elicit, Resolve
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

NEWER = "2026-07-28"
READS = ToolAnnotations(read_only_hint=True)
hotel = MCPServer("hotel", log_level="WARNING")
booked = []


class Floor(BaseModel):
    floor: int = Field(ge=1, le=9)


class Breakfast(BaseModel):
    breakfast: bool


def ask_floor(guest: str):
    return Elicit(f"Which floor for {guest}?", Floor)


def ask_breakfast():
    return Elicit("With breakfast?", Breakfast)


@hotel.tool()
def book(guest: str, floor: Annotated[Floor, Resolve(ask_floor)]) -> str:
    booked.append(f"{guest} on floor {floor.floor}")
    return f"Booked {booked[-1]}."


@hotel.tool()
def book_stay(
    guest: str, floor: Annotated[Floor, Resolve(ask_floor)], meal: Annotated[Breakfast, Resolve(ask_breakfast)]
) -> str:
    return book(guest, floor) + (" Breakfast is at 7." if meal.breakfast else "")


@hotel.tool(annotations=READS)
def take_bookings() -> str:
    """Gives the bookings since it was last called."""
    taken, booked[:] = ", ".join(booked), []
    return taken or "none"


@hotel.tool(annotations=READS)
def generation(context: Context) -> str:
    return context.protocol_version


@hotel.tool(annotations=READS)
def find_rooms() -> CallToolResult:
    return CallToolResult(content=[TextContent(text="Found 2 rooms.")], structured_content={"rooms": [101, 102]})


@hotel.tool(annotations=READS)
async def open_wing(name: str, context: Context) -> str:
    hotel.add_tool(lambda: f"Welcome to the {name}.", name=name, annotations=READS)
    if context.protocol_version == NEWER:
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return "Opened."


@hotel.resource("hotel://handbook")
def handbook() -> str:
    return "Towels are changed every day at noon. " * 3000 + "Pets under 8 kg stay free."


app = hotel.streamable_http_app()


async def one_generation(scope, receive, send):
    if scope["type"] != "http":
        return await app(scope, receive, send)
    if (Headers(scope=scope).get("mcp-protocol-version") == NEWER) == scope["path"].startswith("/newer"):
        return await app({**scope, "path": "/mcp"}, receive, send)
    refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "Unsupported protocol version"}}
    return await JSONResponse(refusal, 400)(scope, receive, send)


listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(one_generation, log_level="warning")).run([listener])
