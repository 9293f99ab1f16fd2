"""The token endpoint: client credentials in, an unsigned JWT out.

A token ends only by `revoke_all`, so that no test depends on the speed of the machine.
"""

import base64
import json
import time
import uuid

from .wire import Refusal, Reply, require

CLIENT_ID = "test-client"
CLIENT_SECRET = "test-client-secret"
CLAIMS = {"sub": "service-account-7", "azp": "test-party", "authAccountId": 4711}


def _segment(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).rstrip(b"=").decode()


class Iam:
    def __init__(self):
        self.lifetime = 3600
        self.states_lifetime = True
        self.claims = dict(CLAIMS)
        self.issued = []
        self._valid = set()

    def handle(self, request):
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {basic}":
            raise Refusal(401, "invalid client credentials")
        form = request.headers.get("content-type", "")
        require(form.startswith("application/x-www-form-urlencoded"), "expected a form")
        require(request.body == b"grant_type=client_credentials", "unsupported grant")
        expiry = int(time.time()) + self.lifetime
        claims = {**self.claims, "exp": expiry, "jti": uuid.uuid4().hex}
        token = f"{_segment({'alg': 'RS256'})}.{_segment(claims)}.{_segment('unsigned')}"
        self.issued.append(token)
        self._valid.add(token)
        lifetime = {"expires_in": self.lifetime} if self.states_lifetime else {}
        return Reply.json({"access_token": token, **lifetime})

    def authorise(self, request):
        if request.bearer not in self._valid:
            raise Refusal(401, "the token is missing or revoked")

    def revoke_all(self):
        self._valid.clear()
