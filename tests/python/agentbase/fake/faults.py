"""What can go wrong with a request, and patterns that choose which."""

import itertools
import re
import sys
import threading
from dataclasses import dataclass, field

# Patterns for `Platform.inject` and `Platform.seen`, searched in "METHOD path body".
TOKEN = r"^POST /iam/"
MEMORY = r"^\w+ /memory/"
EVENT_LISTING = r"^GET \S+/events "
EVENT_WRITE = r"^POST \S+/events "
JOURNAL_WRITE = EVENT_WRITE + '.*"binary"'
RECORDS = r"^\w+ \S+/memory-records"
TOOL_LISTING = r"^POST /gateway/.*tools/list"
TOOL_CALL = r"^POST /gateway/.*tools/call"

REPEATABLE = rf"^GET |^DELETE |^POST \S+:search |{JOURNAL_WRITE}"

ALWAYS = sys.maxsize
AT_ONCE = {"Retry-After": "0"}


def matches(pattern, request):
    line = f"{request.method} {request.path} {request.body[:2000].decode(errors='replace')}"
    return re.search(pattern, line, re.DOTALL)


@dataclass
class Fault:
    """Answers with `status`, or with none stalls until `end`, or for `seconds`."""

    pattern: str
    status: int | None
    times: int = 1
    after_effect: bool = False
    headers: dict = field(default_factory=dict)
    seconds: float | None = None
    hits: int = 0
    ended: threading.Event = field(default_factory=threading.Event)

    def end(self):
        self.times = 0
        self.ended.set()


class Turbulence:
    """Spoils about every fifth request to the Memory, but never the retry of one, so a sound client gets through."""

    FAULTS = (
        Fault(MEMORY, 401),
        Fault(MEMORY, 429, headers=AT_ONCE),
        Fault(REPEATABLE, 500, headers=AT_ONCE),
        Fault(REPEATABLE, 504, after_effect=True, headers=AT_ONCE),
        Fault(MEMORY, None, seconds=0.05),
    )

    def __init__(self):
        self._spoilt = set()
        self._turns = itertools.cycle(turn for fault in self.FAULTS for turn in (None, None, None, None, fault))

    def fault_for(self, request):
        identity = (request.method, request.path, str(request.query), request.body)
        if not matches(MEMORY, request) or identity in self._spoilt:
            return None
        fault = next(self._turns)
        if not fault or not matches(fault.pattern, request):
            return None
        self._spoilt.add(identity)
        return fault
