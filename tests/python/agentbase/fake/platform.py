"""Serves the three services on one loopback port, logs each request and injects faults."""

import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl

from harness import LoopbackServer

from .faults import EVENT_LISTING, Fault, Turbulence, matches
from .gateway import Gateway
from .iam import CLIENT_ID, CLIENT_SECRET, Iam
from .memory import FACTS, MEMORY_ID, PREFERENCES, Memory
from .wire import Refusal, Reply, Request

TOKEN_PATH = "/iam/accounts-api/v2/auth/token"
MAX_LISTINGS = 10


class Platform(LoopbackServer):
    def __init__(self):
        self.iam, self.memory, self.gateway = Iam(), Memory(), Gateway()
        self.requests = []
        self.broken_limits = []
        self.turbulence = None
        self.listing_seconds = 0
        self.peak_listings = 0
        self._listings = 0
        self._faults = []
        self._lock = threading.Lock()

    @property
    def token_url(self):
        return self.url + TOKEN_PATH

    @property
    def memory_url(self):
        return f"{self.url}/memory"

    def connector(self, name):
        return f"{self.url}/gateway/{name}"

    def overrides(self):
        return {"GREENNODE_IAM_URL": self.token_url, "AGENTBASE_MEMORY_URL": self.memory_url}

    def settings(self):
        """What makes the binary keep conversations and long-term memory here."""
        return {
            **self.overrides(),
            "GREENNODE_CLIENT_ID": CLIENT_ID,
            "GREENNODE_CLIENT_SECRET": CLIENT_SECRET,
            "AGENTBASE_MEMORY_ID": MEMORY_ID,
            "MEMORY_STRATEGY_PREF_ID": PREFERENCES,
            "MEMORY_STRATEGY_FACTS_ID": FACTS,
        }

    def inject(self, pattern, status=None, times=1, after_effect=False, headers=None):
        """With `after_effect` the request is carried out and only its answer is spoilt."""
        fault = Fault(pattern, status, times, after_effect, headers or {})
        self._faults.append(fault)
        return fault

    def make_turbulent(self):
        self.turbulence = Turbulence()

    def seen(self, pattern):
        return [request for request in list(self.requests) if matches(pattern, request)]

    def stop(self):
        for fault in self._faults:
            fault.end()
        super().stop()

    def handle(self, exchange):
        path, _, query = exchange.path.partition("?")
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        if len(exchange.body) < int(headers.get("content-length", 0)):
            return  # The caller was killed in mid-request.
        reply = self._respond(Request(exchange.command, path, dict(parse_qsl(query)), headers, exchange.body))
        exchange.send(reply.body, reply.status, reply.headers)

    def _respond(self, request):
        self.requests.append(request)
        try:
            with self._listing_slot(request):
                reply = self._with_faults(request)
        except Refusal as refusal:
            reply = refusal.reply()
            if refusal.status in (400, 429):
                self.broken_limits.append(f"{request.method} {request.path}: {refusal}")
        request.status = reply.status
        return reply

    @contextmanager
    def _listing_slot(self, request):
        if not matches(EVENT_LISTING, request):
            yield
            return
        with self._lock:
            if self._listings == MAX_LISTINGS:
                raise Refusal(429, "too many concurrent listings")
            self._listings += 1
            self.peak_listings = max(self.peak_listings, self._listings)
        try:
            time.sleep(self.listing_seconds)
            yield
        finally:
            with self._lock:
                self._listings -= 1

    def _with_faults(self, request):
        with self._lock:
            due = (f for f in self._faults if f.hits < f.times and matches(f.pattern, request))
            if fault := next(due, None):
                fault.hits += 1
            elif self.turbulence:
                fault = self.turbulence.fault_for(request)
        if not fault:
            return self._route(request)
        reply = self._route(request) if fault.after_effect else None
        if fault.status:
            return Reply(fault.status, b'{"message": "injected fault"}', fault.headers)
        fault.ended.wait(fault.seconds)
        return reply or self._route(request)

    def _route(self, request):
        if request.path == TOKEN_PATH:
            return self.iam.handle(request)
        self.iam.authorise(request)
        service = self.memory if request.path.startswith("/memory/") else self.gateway
        return service.handle(request)
