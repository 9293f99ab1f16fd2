"""Where notifications arrive."""

import base64
from dataclasses import dataclass

from harness import LoopbackServer, Request, wait_until

SECRET = "whsec_" + base64.b64encode(b"a secret for the tests, 32 bytes").decode()
SIGNING = {"HOOK_SECRET": SECRET}


def hook(receiver, path, more=""):
    return f'[[webhooks]]\nurl = "{receiver.url}{path}"\nsecret_env = "HOOK_SECRET"\n{more}\n'


@dataclass(frozen=True)
class Delivery:
    path: str
    headers: dict[str, str]
    body: bytes


class Receiver(LoopbackServer):
    """`statuses` holds the first answers of each path; after them it is 204. A redirect points at `/moved`."""

    def __init__(self):
        self.deliveries = []
        self.statuses = {}

    def at(self, path):
        return [delivery for delivery in self.deliveries if delivery.path == path]

    def wait(self, path, count=1):
        wait_until(lambda: len(self.at(path)) >= count, f"{count} deliveries to {path}")
        return self.at(path)

    def handle(self, request: Request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.deliveries.append(Delivery(request.path, headers, request.body))
        planned = self.statuses.get(request.path)
        request.send(b"", planned.pop(0) if planned else 204, {"Location": f"{self.url}/moved"})
