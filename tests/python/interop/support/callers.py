"""A2A clients with one interface: an official SDK in another process, or plain HTTP."""

import json
import uuid

from harness import USER_HEADER, sse_events, wait_until
from harness.user import http_client

from .events import Event

METHODS = {
    "send": ("message/send", "SendMessage", "POST", "/message:send"),
    "stream": ("message/stream", "SendStreamingMessage", "POST", "/message:stream"),
    "get": ("tasks/get", "GetTask", "GET", "/tasks/{id}"),
    "cancel": ("tasks/cancel", "CancelTask", "POST", "/tasks/{id}:cancel"),
    "subscribe": ("tasks/resubscribe", "SubscribeToTask", "POST", "/tasks/{id}:subscribe"),
    "list": (None, "ListTasks", "GET", "/tasks"),
}
REASONS = {
    "TASK_NOT_FOUND": -32001,
    "TASK_NOT_CANCELABLE": -32002,
    "PUSH_NOTIFICATION_NOT_SUPPORTED": -32003,
    "UNSUPPORTED_OPERATION": -32004,
    "CONTENT_TYPE_NOT_SUPPORTED": -32005,
    "VERSION_NOT_SUPPORTED": -32009,
}
DIALECTS = ["0.3", "1.0", "http+json"]


class Refused(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code


def refusal(action):
    """The JSON-RPC code with which the action is refused."""
    try:
        result = action()
    except Refused as refused:
        return refused.code
    raise AssertionError(f"not refused: {result}")


class Caller:
    def __init__(self, url, dialect, user="alice", headers=None):
        self.url = url
        self.dialect = dialect
        self.headers = {USER_HEADER: user, **(headers or {})}

    def perform(self, operation, params):
        raise NotImplementedError

    def message(self, content, **fields):
        """`content` is text, or a dictionary to send as a data part."""
        kind = "text" if isinstance(content, str) else "data"
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{kind: content}]}
        if self.dialect == "0.3":
            message |= {"kind": "message", "role": "user", "parts": [{"kind": kind, kind: content}]}
        return message | fields

    def send(self, content, **fields):
        return self._one("send", {"message": self.message(content, **fields)})

    def start(self, content, **fields):
        """Sends without waiting for the answer."""
        configuration = {"blocking": False} if self.dialect == "0.3" else {"returnImmediately": True}
        return self._one("send", {"message": self.message(content, **fields), "configuration": configuration})

    def decide(self, paused, approve=True):
        decisions = [{"id": approval["id"], "approve": approve} for approval in paused.data["approvals"]]
        return self.send({"decisions": decisions}, **paused.ids)

    def stream(self, content, **fields):
        return map(Event.read, self.perform("stream", {"message": self.message(content, **fields)}))

    def subscribe(self, task_id):
        return map(Event.read, self.perform("subscribe", {"id": task_id}))

    def get(self, task_id, **params):
        return self._one("get", {"id": task_id, **params})

    def cancel(self, task_id):
        return self._one("cancel", {"id": task_id})

    def list(self, **params):
        [page] = self.perform("list", params)
        return page

    def wait_for(self, task_id, state):
        return wait_until(lambda: (task := self.get(task_id)).state == state and task, f"the task to be {state}")

    def _one(self, operation, params):
        [result] = self.perform(operation, params)
        return Event.read(result)


class SdkCaller(Caller):
    def __init__(self, peer, url, dialect, **options):
        super().__init__(url, dialect, **options)
        self.peer = peer

    def perform(self, operation, params):
        binding = "HTTP+JSON" if self.dialect == "http+json" else "JSONRPC"
        command = {"url": self.url, "binding": binding, "headers": self.headers}
        self.peer.write_line(json.dumps({**command, "operation": operation, "params": params}))
        self.peer.busy = True
        while "event" in (line := json.loads(self.peer.read_line())):
            yield line["event"]
        self.peer.busy = False
        if "error" in line:
            raise Refused(**line["error"])


class WireCaller(Caller):
    @property
    def http(self):
        return http_client(self.url, ({} if self.dialect == "0.3" else {"A2A-Version": "1.0"}) | self.headers)

    def perform(self, operation, params):
        old_name, new_name, verb, path = METHODS[operation]
        if self.dialect == "http+json":
            rest = {key: value for key, value in params.items() if key != "id"}
            placed = {"params" if verb == "GET" else "json": rest}
            exchange = self.http.stream(verb, "/a2a/v1" + path.format(**params), **placed)
        else:
            exchange = self.http.stream(
                "POST", "/a2a", json=rpc(old_name if self.dialect == "0.3" else new_name, params)
            )
        with exchange as response:
            streamed = response.headers["Content-Type"].startswith("text/event-stream")
            for body in sse_events(response) if streamed else [json.loads(response.read())]:
                if "error" in body:
                    raise Refused(self._code(body["error"]), body["error"]["message"])
                yield body if self.dialect == "http+json" else body["result"]

    def _code(self, error):
        if self.dialect != "http+json":
            return error["code"]
        reasons = [detail.get("reason") for detail in error.get("details", [])]
        fallback = -32602 if error["status"] == "INVALID_ARGUMENT" else error["code"]
        return next((REASONS[reason] for reason in reasons if reason in REASONS), fallback)


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": "1", "method": method, "params": params}
