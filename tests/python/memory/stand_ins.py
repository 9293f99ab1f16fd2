"""The services that memory depends on, besides the chat model."""

import json

from harness import LoopbackServer, wait_until

TOPICS = (("beach", "seaside", "coast"), ("peanut", "groundnut"), ("train", "railway"))


class WebSearch(LoopbackServer):
    """An MCP server with Tavily's search tool, which does not say that it only reads."""

    def __init__(self):
        self.page = "Da Nang is sunny in June. Source: https://weather.example/da-nang"
        self.queries = []

    @property
    def env(self):
        return {"MCP_TAVILY_URL": f"{self.url}/mcp"}

    def handle(self, request):
        if request.command != "POST":
            request.send(b"", 405)
        elif "id" not in (message := request.json()):
            request.send(b"", 202)
        else:
            request.send_json({"jsonrpc": "2.0", "id": message["id"], **self._outcome(message)})

    def _outcome(self, message):
        match message["method"]:
            case "initialize":
                server = {"name": "search", "version": "1"}
                return {
                    "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
                }
            case "tools/list":
                schema = {"type": "object", "properties": {"query": {"type": "string"}}}
                return {
                    "result": {"tools": [{"name": "tavily_search", "description": "Search", "inputSchema": schema}]}
                }
            case "tools/call":
                self.queries.append(message["params"]["arguments"]["query"])
                return {"result": {"content": [{"type": "text", "text": self.page}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}


class Embeddings(LoopbackServer):
    """Gives each of `TOPICS` an axis. The model `reversed` orders them the other way, and `wide` adds some."""

    def __init__(self):
        self.status = 200
        self.refuses = lambda texts: False
        self.asked = []
        self.authorizations = set()

    def env(self, model="plain"):
        return {"EMBEDDING_MODEL": model, "EMBEDDING_BASE_URL": f"{self.url}/v1"}

    def handle(self, request):
        body = request.json()
        texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
        status = 413 if self.refuses(texts) else self.status
        self.asked += texts
        self.authorizations.add(request.headers.get("Authorization"))
        if status != 200:
            request.send_json({"error": {"message": "out of order"}}, status)
            return
        data = [
            {"object": "embedding", "index": index, "embedding": _vector(text, body["model"])}
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        request.send_json({"object": "list", "model": body["model"], "data": data, "usage": usage})


def _vector(text, model):
    axes = [float(any(word in text.lower() for word in topic)) for topic in TOPICS]
    axes.append(float(not any(axes)))
    return {"plain": axes, "reversed": axes[::-1], "wide": [0.0] * 5 + axes}[model]


class Extractor:
    """Plays the model's part in extraction: `will` names the facts to find in a message."""

    def __init__(self, model):
        self._model = model
        self._facts = {}
        self._markers = 0
        model.extract = self.answer

    @property
    def inputs(self):
        return [json.loads(request.user_text) for request in self._model.extraction_requests]

    def will(self, message, text, *, quote=None, strategy="user-preferences", replaces=None):
        fact = {"text": text, "strategy": strategy, "quote": quote or message, "replaces": replaces}
        self._facts.setdefault(message, []).append(fact)
        return message

    def answer(self, request):
        given = json.loads(request.user_text)
        facts = [
            {**fact, "replaces": [known["id"] for known in given["known"] if known["text"] == fact["replaces"]]}
            for fact in self._facts.get(given["message"], [])
        ]
        return json.dumps({"facts": facts})

    def settle(self, user):
        """A user's messages are extracted in order, so once a later one is done, so are those before it."""
        self._markers += 1
        marker = f"I collect stamp number {self._markers}"
        user.say(self.will(marker, marker))

        def stored():
            return [r for r in user.get("/api/memory", q=marker)["records"] if r["memory"] == marker]

        user.http.delete(f"/api/memory/{wait_until(stored, 'extraction')[0]['id']}").raise_for_status()
