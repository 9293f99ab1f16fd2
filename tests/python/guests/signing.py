"""The provider of `provider.js`, and a browser that signs in there."""

import os
import subprocess
import time
from pathlib import Path

from harness import User, wait_until
from harness.user import http_client
from oauth.world import SECRET, World

SESSION_COOKIE = "concierge.desk.session"
SHORT_LIFETIME = 1


class Provider(World):
    def __init__(self):
        command = ["node", Path(__file__).with_name("provider.js"), SECRET]
        self.process = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, stdout=subprocess.PIPE, text=True)
        self.issuer = self.process.stdout.readline().strip()
        self.http = http_client(self.issuer, {})

    @property
    def env(self):
        return {"OIDC_ISSUER": self.issuer, "OIDC_CLIENT_ID": "desk", "OIDC_CLIENT_SECRET": SECRET}

    def callback(self, desk, account, place=""):
        """Gives the address that the browser comes back to, and the cookie that it then holds."""
        begun = visit(desk, "/auth/login", params={"next": place})
        assert begun.status_code == 303, begun.text
        return self.authorize(begun.headers["Location"], account), begun.headers["Set-Cookie"].split(";")[0]

    def come_back(self, desk, account, place=""):
        address, cookie = self.callback(desk, account, place)
        ended = finish(desk, address, cookie)
        # With no refresh token, the agent asks once more, for the consent.
        if "prompt=consent" in ended.headers.get("Location", ""):
            address = self.authorize(ended.headers["Location"], account)
            return finish(desk, address, ended.headers["Set-Cookie"].split(";")[0])
        return ended

    def cookie(self, desk, account):
        return session_of(self.come_back(desk, account)).split(";")[0]

    def due_cookie(self, desk, account):
        """That of a session whose tokens have run out."""
        self.state(lifetime=SHORT_LIFETIME)
        cookie = self.cookie(desk, account)
        end = time.time() + SHORT_LIFETIME
        self.state(lifetime=600)
        wait_until(lambda: time.time() > end, "the tokens to run out")
        return cookie


def visit(desk, path, cookie=None, params=None):
    with http_client(desk.url, {"Cookie": cookie} if cookie else {}) as browser:
        return browser.get(path, params=params)


def finish(desk, address, cookie):
    """Only the query is used, so the public address may be one that does not exist."""
    return visit(desk, "/auth/callback?" + address.split("?", 1)[1], cookie)


def session_of(response):
    """Its `Set-Cookie` line for the session, if it has one."""
    return next((line for line in response.headers.get_list("Set-Cookie") if SESSION_COOKIE in line), None)


def holder(desk, cookie, headers=None):
    return User(desk.url, "someone-else", headers={"Cookie": cookie, **(headers or {})})


def status(desk, cookie, headers=None):
    return holder(desk, cookie, headers).http.get("/api/sessions").status_code
