"""A user who keeps booking tables, through any replica and in every way that the API offers."""

import itertools
import random
import threading
import time

from harness import Concierge

from .exchange import Exchange
from .ledger import Conversation, Json, Ledger
from .system import ROUTES, table_in

BOOKINGS_IN_A_SESSION = 12


class Guest(threading.Thread):
    def __init__(self, number: int, seed: int, replicas: list[Concierge], ledger: Ledger, stop: threading.Event):
        super().__init__(daemon=True)
        self._number = number
        self._random = random.Random(f"{seed}/{number}")
        self._replicas = replicas
        self._ledger = ledger
        self._stopping = stop
        self._tables = (f"table-{number}-{count}" for count in itertools.count())

    def run(self) -> None:
        try:
            for session in itertools.count():
                self._conversation = Conversation(f"guest-{self._number // 2}", f"s{self._number % 2}-{session}")
                self._ledger.conversations.append(self._conversation)
                for table in itertools.islice(self._tables, BOOKINGS_IN_A_SESSION):
                    self._book(table)
                    if self._stopping.is_set():
                        return
                # Nobody follows this turn, so only recovery can finish it.
                last = {"message": f"Reserve {next(self._tables)} by book", "detach": True}
                self._exchange(last).run(follow=False)
        except Exception as error:
            self._ledger.unexpected.append(f"guest {self._number} stopped: {error!r}")

    def _book(self, table: str) -> None:
        reply = self._send({"message": f"Reserve {table} by {self._random.choice(ROUTES)}"})
        asked = [approval["id"] for approval in reply.get("approvals", []) if table_in(approval["action"]) == table]
        if not asked:
            return
        answers: list[tuple[Json, bool]] = [
            ({"decisions": [{"id": asked[0], "approve": True}]}, True),
            ({"message": self._random.choice(["Yes, book it.", "ok", "dong y"])}, True),
            ({"decisions": [{"id": asked[0], "approve": False}]}, False),
            ({"message": self._random.choice(["No.", "yes but for 6"])}, False),
        ]
        body, is_yes = self._random.choices(answers, weights=[5, 3, 1, 1])[0]
        if is_yes:
            self._ledger.approved[table] = asked[0]
        self._send(body)
        if "decisions" in body and self._random.random() < 0.3:
            self._send(body)

    def _send(self, body: Json) -> Json:
        time.sleep(self._random.uniform(0.05, 0.4))
        reply = self._exchange(body | {"detach": True} if self._random.random() < 0.4 else body).run()
        self._ledger.receipts_shown.extend(reply.get("receipts", []))
        return reply

    def _exchange(self, body: Json) -> Exchange:
        return Exchange(self._conversation, body, self._replicas, self._ledger, self._random)
