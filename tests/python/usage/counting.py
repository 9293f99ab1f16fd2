"""A model whose every call has the same count, and that keeps each body as it came."""

from harness import ScriptedModel

INPUT, CACHED, OUTPUT = 900, 400, 100
CALL = INPUT + OUTPUT
PRICE = "price = { input = 2, cached = 0.5, output = 10 }\n"
COST = ((INPUT - CACHED) * 2 + CACHED * 0.5 + OUTPUT * 10) / 1e6


class CountingModel(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.bodies = []
        self.usage = {
            "prompt_tokens": INPUT,
            "completion_tokens": OUTPUT,
            "total_tokens": CALL,
            "prompt_tokens_details": {"cached_tokens": CACHED},
        }

    def handle(self, request):
        self.bodies.append(request.body)
        send = request.send_event
        request.send_event = lambda data: send(data | {"usage": self.usage} if "usage" in data else data)
        super().handle(request)


def usage_of(calls, priced=0):
    counts = {"input_tokens": INPUT, "cached_tokens": CACHED, "output_tokens": OUTPUT, "model_calls": 1}
    return {key: count * calls for key, count in counts.items()} | {"cost": round(priced * COST, 9) or None}


def shares(operator, grouping, **filters):
    return {share.pop("name"): share for share in operator.get("/api/usage", **filters)[grouping]}


def total(operator, **filters):
    return operator.get("/api/usage", **filters)["total"]


def budget(tokens):
    return f"[limits]\ntokens_per_user_per_day = {tokens}\n"


def post(user, message="Hello"):
    return user.http.post("/invocations", json={"message": message})
