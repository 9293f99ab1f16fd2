"""Tool servers and agents that work, and the ways in which real ones do not."""

import threading

from harness import LoopbackServer, RecordingAgent, free_port

LONGEST_STALL_SECONDS = 60


def nowhere():
    """A loopback URL that refuses connections."""
    return f"http://127.0.0.1:{free_port()}"


def _tool(name, read_only):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"name": name, "description": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


class NotesServer(LoopbackServer):
    """A stateless MCP server with `read_note` and the write `save_note`."""

    def __init__(self):
        self.calls = []
        self.result = {"content": [{"type": "text", "text": "The note says lantern."}]}

    def toml(self, extra=""):
        return f'[mcp.notes]\nurl = "{self.url}/mcp"\n{extra}\n'

    @property
    def called(self):
        return [request.json()["params"]["name"] for request in self.calls]

    def handle(self, request):
        if request.command != "POST":
            return request.send(b"", 405)
        rpc = request.json()
        if "id" not in rpc:
            return request.send(b"", 202)
        match rpc["method"]:
            case "initialize":
                info = {"serverInfo": {"name": "notes", "version": "1"}, "capabilities": {"tools": {}}}
                answer = {"result": {"protocolVersion": "2025-06-18", **info}}
            case "tools/list":
                answer = {"result": {"tools": [_tool("read_note", True), _tool("save_note", False)]}}
            case "tools/call":
                self.calls.append(request)
                answer = {"result": self.result}
            case "ping":
                answer = {"result": {}}
            case _:
                answer = {"error": {"code": -32601, "message": "Method not found"}}
        return request.send_json({"jsonrpc": "2.0", "id": rpc["id"], **answer})


class Refusing(LoopbackServer):
    """Answers everything with one status, and quotes the credentials it was sent, as some providers do."""

    def __init__(self, status):
        self.status = status
        self.requests = []

    def handle(self, request):
        self.requests.append(request)
        sent = request.headers.get("Authorization") or request.headers.get("X-API-Key")
        request.send_json({"error": {"message": f"Refused: {sent}"}}, self.status)


class Silent(LoopbackServer):
    """Reads requests and never answers."""

    def __init__(self):
        self.requests = []
        self._stopped = threading.Event()

    def handle(self, request):
        self.requests.append(request)
        self._stopped.wait(LONGEST_STALL_SECONDS)

    def stop(self):
        self._stopped.set()
        super().stop()


class AgentBehind(RecordingAgent):
    """Its card is public, and `front` receives everything else."""

    def __init__(self, front):
        super().__init__()
        self.front = front

    def handle(self, request):
        (super().handle if request.path.startswith("/.well-known/") else self.front.handle)(request)
