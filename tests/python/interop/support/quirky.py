"""An A2A agent written by hand, for the cards and replies that no SDK produces."""

from harness import LoopbackServer

CARD_PATH = "/.well-known/agent-card.json"


def parts(*texts):
    return [{"kind": "text", "text": text} for text in texts]


def message(*texts, **fields):
    return {"kind": "message", "messageId": "m1", "role": "agent", "parts": parts(*texts), **fields}


def status(state, text=None):
    return {"state": state, **({"message": message(text)} if text else {})}


def task(state, answer=None, **fields):
    artifacts = [{"artifactId": "a", "parts": parts(answer)}] if answer else []
    return {"kind": "task", "id": "t1", "contextId": "c1", "status": status(state), "artifacts": artifacts, **fields}


def status_update(state, text=None):
    fields = {"status": status(state, text), "final": state != "working"}
    return {"kind": "status-update", "taskId": "t1", "contextId": "c1", **fields}


def chunk(artifact_id, *texts, append):
    artifact = {"artifactId": artifact_id, "parts": parts(*texts)}
    return {"kind": "artifact-update", "taskId": "t1", "contextId": "c1", "artifact": artifact, "append": append}


def _envelope(request, **fields):
    return {"jsonrpc": "2.0", "id": request.json()["id"], **fields}


def result(value):
    return lambda request: request.send_json(_envelope(request, result=value))


def events(*values, complete=True):
    def respond(request):
        request.start_stream()
        for value in values:
            request.send_event(_envelope(request, result=value))
        if complete:
            request.end_stream()

    return respond


def error(code, text="refused", http_status=200, streamed=False):
    def respond(request):
        body = _envelope(request, error={"code": code, "message": text})
        if not streamed:
            request.send_json(body, http_status)
            return
        request.start_stream(http_status)
        request.send_event(body)
        request.end_stream()

    return respond


def hang_up(request):
    pass


class QuirkyAgent(LoopbackServer):
    """Serves `cards` by path, and answers each method as `methods` says; any other method is unknown to it."""

    def __init__(self):
        self.cards = {}
        self.methods = {
            "message/send": result(message("answered in 0.3")),
            "SendMessage": result({"message": {"role": "ROLE_AGENT", "parts": [{"text": "answered in 1.0"}]}}),
        }
        self.requests = []

    def publish(self, path=CARD_PATH, streaming=False, **fields):
        """Without fields, a plain 0.3 card."""
        address = fields or {"url": f"{self.url}/a2a", "protocolVersion": "0.3.0"}
        self.cards[path] = {
            "name": "helper",
            "description": "Helps.",
            "capabilities": {"streaming": streaming},
        } | address
        return self

    @property
    def posts(self):
        return [request for request in self.requests if request.command == "POST"]

    @property
    def called(self):
        return [request.json()["method"] for request in self.posts]

    @property
    def sent(self):
        return [params["message"] for post in self.posts if "message" in (params := post.json()["params"])]

    def handle(self, request):
        self.requests.append(request)
        if request.command == "GET":
            request.send_json(self.cards.get(request.path, {}), 200 if request.path in self.cards else 404)
        else:
            self.methods.get(request.json()["method"], error(-32601))(request)
