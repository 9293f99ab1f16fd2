"""Requests, replies and refusals, as the three fake services see them."""

import json
from dataclasses import dataclass, field


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    status: int | None = None

    @property
    def bearer(self):
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token if scheme == "Bearer" else None

    def json(self):
        require("json" in self.headers.get("content-type", ""), "the body must be JSON")
        try:
            return json.loads(self.body)
        except ValueError:
            raise Refusal(400, "the body is not JSON") from None

    def number(self, name, default, lowest, highest):
        text = self.query.get(name, str(default))
        require(text.isdigit() and lowest <= int(text) <= highest, f"{name} is out of range")
        return int(text)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @classmethod
    def json(cls, value, status=200):
        return cls(status, json.dumps(value).encode(), {"Content-Type": "application/json"})


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status

    def reply(self):
        return Reply.json({"message": str(self)}, self.status)


def require(condition, message):
    if not condition:
        raise Refusal(400, message)
