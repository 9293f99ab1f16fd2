"""An MCP server with the tasks extension, written from its specification, since the official SDK has none."""

import uuid
from datetime import UTC, datetime

from harness import LoopbackServer, Request

EXTENSION = "io.modelcontextprotocol/tasks"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
CACHING = {"ttlMs": 0, "cacheScope": "private"}
TOOL = {"name": "render", "description": "Renders a film.", "inputSchema": {"type": "object"}}


def content(text, is_error=False):
    return {"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": is_error}


class TaskServer(LoopbackServer):
    """Each call is a task that works until the test moves it on."""

    def __init__(self):
        self.tasks = {}
        self.cancelled = []
        self.answers = []

    def toml(self):
        return f'[mcp.studio]\nurl = "{self.url}/mcp"\n'

    def move(self, status, **fields):
        """The latest task."""
        latest = list(self.tasks)[-1]
        self.tasks[latest] = self.tasks[latest] | {"status": status, **fields}

    def handle(self, request: Request):
        if request.command != "POST":
            return request.send(b"", 405)
        rpc = request.json()
        if "id" not in rpc:
            return request.send(b"", 202)
        outcome = self._outcome(rpc["method"], rpc.get("params") or {}, request.headers)
        return request.send_json({"jsonrpc": "2.0", "id": rpc["id"], **outcome})

    def _outcome(self, method, params, headers):
        takes_tasks = EXTENSION in params.get("_meta", {}).get(CAPABILITIES, {}).get("extensions", {})
        match method:
            case "server/discover":
                capabilities = {"tools": {}, "extensions": {EXTENSION: {}}}
                return _complete(supportedVersions=["2026-07-28"], capabilities=capabilities, **CACHING)
            case "tools/list":
                return _complete(tools=[TOOL], **CACHING)
            case "tools/call":
                return {"result": self._begin() if takes_tasks else content("Rendered with no task")}
            case "tasks/get" | "tasks/update" | "tasks/cancel" if not takes_tasks:
                return _error(-32021, "Missing required client capability")
            case "tasks/get" | "tasks/update" | "tasks/cancel" if headers.get("Mcp-Name") != params["taskId"]:
                return _error(-32020, "Mcp-Name must be the task's id")
            case "tasks/get" | "tasks/update" | "tasks/cancel" if params["taskId"] not in self.tasks:
                return _error(-32602, "Task not found")
            case "tasks/get":
                return _complete(**self.tasks[params["taskId"]])
            case "tasks/update":
                self.answers.append(params["inputResponses"])
                return _complete()
            case "tasks/cancel":
                self.cancelled.append(params["taskId"])
                return _complete()
        return _error(-32601, "Method not found")

    def _begin(self):
        now = datetime.now(UTC).isoformat()
        times = {"createdAt": now, "lastUpdatedAt": now, "ttlMs": None, "pollIntervalMs": 100}
        task = {"taskId": str(uuid.uuid4()), "status": "working", **times}
        self.tasks[task["taskId"]] = task
        return {"resultType": "task", **task}


def _complete(**fields):
    return {"result": {"resultType": "complete", **fields}}


def _error(code, message):
    return {"error": {"code": code, "message": message}}
