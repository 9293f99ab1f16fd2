"""An identity provider that publishes its keys, and a login proxy that adds its tokens."""

import time
import uuid

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness import LoopbackServer
from harness.user import http_client

ISSUER = "https://login.example.com/"
AUDIENCE = "concierge"


class SigningKey:
    def __init__(self, algorithm="ES256"):
        self.id = uuid.uuid4().hex
        self.algorithm = algorithm
        if algorithm.startswith("ES"):
            self.private = ec.generate_private_key(ec.SECP256R1() if algorithm == "ES256" else ec.SECP521R1())
        else:
            self.private = rsa.generate_private_key(65537, 2048)

    def jwk(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.private.public_key(), as_dict=True)
        return {**public, "kid": self.id, "alg": self.algorithm, "use": "sig"}


def claims(user, **changes):
    """A change to None leaves the claim out."""
    now = int(time.time())
    values = {"sub": user, "iss": ISSUER, "aud": AUDIENCE, "iat": now, "exp": now + 3600, **changes}
    return {name: value for name, value in values.items() if value is not None}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Issuer(LoopbackServer):
    def __init__(self):
        self.keys = [SigningKey()]
        self.fetches = 0

    @property
    def env(self):
        return {"AUTH_JWKS_URL": f"{self.url}/jwks.json", "AUTH_ISSUER": ISSUER, "AUTH_AUDIENCE": AUDIENCE}

    def token(self, user, key=None, **changes):
        key = key or self.keys[0]
        return jwt.encode(claims(user, **changes), key.private, key.algorithm, {"kid": key.id})

    def handle(self, request):
        self.fetches += 1
        request.send_json({"keys": [key.jwk() for key in self.keys]})


class LoginProxy(LoopbackServer):
    """Forwards everything, the public `Host` included, with one user's token."""

    def __init__(self, upstream, token):
        self.http = http_client(upstream, bearer(token))

    def handle(self, request):
        answer = self.http.request(request.command, request.path, content=request.body, headers=dict(request.headers))
        request.send(answer.content, answer.status_code, {"Content-Type": answer.headers["Content-Type"]})
