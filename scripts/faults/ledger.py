"""What the guests and the receivers saw, kept outside the processes under test."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    user: str
    session: str


@dataclass
class Acknowledged:
    """A turn whose id reached the guest."""

    conversation: Conversation
    request_id: str
    body: Json
    response: str | None = None


@dataclass
class Ledger:
    """A booking is known by its table, whose name is used once in a run."""

    conversations: list[Conversation] = field(default_factory=list)
    acknowledged: list[Acknowledged] = field(default_factory=list)
    keyed_turns: dict[str, set[str]] = field(default_factory=dict)
    approved: dict[str, str] = field(default_factory=dict)
    sends: list[str] = field(default_factory=list)
    sends_without_a_yes: list[str] = field(default_factory=list)
    receipts_shown: list[Json] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    unanswered_sends: list[str] = field(default_factory=list)
    send_arrived: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def receiving(self, table: str) -> Iterator[None]:
        """From a booking's arrival at a receiver until its answer."""
        self.sends.append(table)
        if table not in self.approved:
            self.sends_without_a_yes.append(table)
        self.unanswered_sends.append(table)
        self.send_arrived.set()
        yield
        self.unanswered_sends.remove(table)
