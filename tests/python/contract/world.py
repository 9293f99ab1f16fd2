"""One agent on one store, shared by the tests of a module. Each test has users of its own."""

import threading

from agentbase.scripts import obey, use
from harness import say, wait_until

BOOKING = use("restaurant", request="A table for 2 at 19:00")


class World:
    def __init__(self, launch, model, restaurant, store_env):
        self.model, self.restaurant = model, restaurant
        self._launch = launch
        self._env = store_env | model.env | restaurant.env(approval="always") | {"TMPDIR": str(launch.folder)}
        self._gates = {}
        self.process = None
        model.script = self._answer
        self.restart()

    def restart(self, **env):
        """`kill -9`, then a start at the same address in an empty folder: only the store carries over."""
        if self.process:
            self.process.kill()
            self._env["PORT"] = self.process.url.rsplit(":", 1)[1]
        self.process = self._launch.agent("[memory]\n", env=self._env | env).wait_ready()

    def in_session(self, user, session):
        return self.process.user(user.name, session)

    def hold(self, message):
        """The model stays silent on this message until the returned event is set."""
        return self._gates.setdefault(message, threading.Event())

    def requests_for(self, message):
        return [request for request in self.model.requests if request.user_text == message]

    def wait_for_model(self, message):
        wait_until(lambda: self.requests_for(message), f"the model to be asked {message!r}")

    def reset(self):
        for gate in self._gates.values():
            gate.set()
        self._gates.clear()
        self.model.requests.clear()
        self.restaurant.received.clear()
        self.restaurant.answer = lambda _: "Booked as B-17"

    def _answer(self, request):
        gate = self._gates.get(request.user_text)
        return say(obey(request)).stalled(gate) if gate else obey(request)


def post(user, key=None, **body):
    return user.http.post("/invocations", json=body, headers={"Idempotency-Key": key} if key else None)


def session_ids(user):
    return [session["id"] for session in user.get("/api/sessions")["sessions"]]


def remember(user, text, **fields):
    response = user.http.post("/api/memory", json={"memory": text, **fields})
    assert response.is_success, response.text
    return response.json()


def facts(user):
    return [record["memory"] for group in user.get("/api/memory")["groups"] for record in group["records"]]
