"""The servers of `servers.js`, and a user's browser."""

import json
import os
import subprocess
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from harness import call, consult
from harness.user import http_client

# With characters that Basic authentication has to escape.
SECRET = "s3cret+of/the:desk%20"
_KEY = ec.generate_private_key(ec.SECP256R1())
PRIVATE_KEY = _KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()

_MACHINE = {"grant_types": ["client_credentials"], "response_types": []}
CLIENTS = [
    {"client_id": "desk", "client_secret": SECRET, **_MACHINE},
    {
        "client_id": "keyed",
        "token_endpoint_auth_method": "private_key_jwt",
        "jwks": {"keys": [ECAlgorithm.to_jwk(_KEY.public_key(), as_dict=True)]},
        **_MACHINE,
    },
    {
        "client_id": "portal",
        "client_secret": SECRET,
        # A native client may come back to any port on loopback.
        "application_type": "native",
        "redirect_uris": ["http://127.0.0.1/oauth/callback"],
        "grant_types": ["authorization_code", "refresh_token"],
    },
]


class World:
    def __init__(self):
        command = ["node", Path(__file__).with_name("servers.js"), json.dumps(CLIENTS)]
        self.process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, stdout=subprocess.PIPE, text=True)
        self.issuer, self.url = self.process.stdout.readline().split()
        self.http = http_client(self.issuer, {})

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def notes(self, oauth='"user"'):
        return f'[mcp.notes]\nurl = "{self.url}/mcp"\n' + (f"oauth = {oauth}\n" if oauth else "")

    def do(self, action):
        """`reset`; `drop-tokens`, which leaves refresh tokens good; or `revoke`, which does not."""
        self.http.post(f"/test/{action}").raise_for_status()

    def state(self, **changes):
        """`lifetime` is that of new access tokens and `delay` that of the token endpoint, both in seconds."""
        return self.http.post("/test/state", json=changes).json()

    @property
    def calls(self):
        return [tuple(made) for made in self.state()["calls"]]

    @property
    def exchanges(self):
        """For each request to the token endpoint, its error or else its grant type."""
        return [exchange.get("error") or exchange["grant_type"] for exchange in self.state()["exchanges"]]

    @property
    def tokens(self):
        exchanges = self.state()["exchanges"]
        return [exchange[kind] for exchange in exchanges for kind in exchange if kind.endswith("_token")]

    def authorize(self, link, account):
        """Signs in, or declines if `account` is None. Returns the address that the browser is sent back to."""
        with http_client(self.issuer, {"X-Account": account} if account else {}) as browser:
            while link.startswith(f"{self.issuer}/"):
                response = browser.get(link)
                assert response.next_request, response.text
                link = str(response.next_request.url)
        return link

    def sign_in(self, card, account):
        page = visit(self.authorize(link_of(card), account))
        assert page.status_code == 200, page.text


def visit(address):
    assert address.startswith("http://127.0.0.1:")
    with http_client("", {}) as browser:
        return browser.get(address)


def link_of(card):
    return card["form"]["url"]


def card_of(reply):
    [card] = reply["approvals"]
    return card


def obey(request):
    """A model that calls the tool that the message names, unlocking it first if need be, and repeats the result."""
    # The other texts are the engine's words for a decision.
    wanted = [text for text in request.user_texts if text.isalpha() and text.islower()][-1]
    if request.results and "tools are ready" not in request.results[-1]:
        return request.results[-1]
    if wanted == "helper":
        return consult("helper", "Hello")
    return call(next((name for name in request.tools if name.endswith(wanted)), "notes__sign_in"))
