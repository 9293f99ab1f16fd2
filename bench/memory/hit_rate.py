"""Reports hit@10: the share of questions whose first ten results include a relevant fact.

The data file is a JSON list of {"conversation": name, "facts": [text], "questions": [{"question": text,
"relevant": [index into facts]}]}. With EMBEDDING_MODEL and EMBEDDING_BASE_URL set, vectors are used too.
"""

import argparse
import json
import time
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from memory_under_test import Memory, add_store_option, embedding_settings, running_memory

RESULTS = 10
# The binary waits this long for a query's vector, and then searches by keywords alone for a while.
EMBEDDING_WAIT_SECONDS = 2
EMBEDDER_REST_SECONDS = 5
TRIES = 5


def without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFD", text.lower().replace("đ", "d"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


TYPINGS: dict[str, Callable[[str], str]] = {
    "as-written": str,
    "unaccented": without_accents,
    "decomposed": partial(unicodedata.normalize, "NFD"),
}


class StoredConversation:
    """One conversation's facts, added in order as one user."""

    def __init__(self, memory: Memory, user: str, data: dict[str, Any]) -> None:
        self.name = data["conversation"]
        self._memory = memory
        self._user = user
        self._questions = data["questions"]
        self._ids = [memory.add(user, fact) for fact in data["facts"]]

    def hits(self, typed: Callable[[str], str]) -> list[bool]:
        return [self._is_hit(typed(asked["question"]), asked["relevant"]) for asked in self._questions]

    def _is_hit(self, question: str, relevant: list[int]) -> bool:
        found = {record["id"] for record in self._search(question)}
        return any(self._ids[index] in found for index in relevant)

    def _search(self, question: str) -> list[dict[str, Any]]:
        for _ in range(TRIES):
            start = time.monotonic()
            records = self._memory.search(self._user, question, RESULTS)
            if time.monotonic() - start < EMBEDDING_WAIT_SECONDS:
                return records
            time.sleep(EMBEDDER_REST_SECONDS)
        raise SystemExit("searches are too slow to be sure that they used vectors")


def report(label: str, hits: list[bool]) -> None:
    print(f"{label:<32} hit@{RESULTS} {100 * sum(hits) / max(len(hits), 1):5.1f} %  ({sum(hits)}/{len(hits)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--typed", nargs="+", choices=TYPINGS, default=["as-written"], help="forms of the questions")
    add_store_option(parser)
    options = parser.parse_args()
    data = json.loads(options.data.read_text(encoding="utf-8"))
    settings = embedding_settings()
    print(f"{options.store}, keywords" + (f" and {settings['EMBEDDING_MODEL']}" if settings else ""))
    with running_memory(options.store, settings) as memory:
        conversations = [StoredConversation(memory, f"user-{number}", entry) for number, entry in enumerate(data)]
        if settings:
            memory.wait_for_vectors()
        for typing in options.typed:
            every_hit = []
            for conversation in conversations:
                hits = conversation.hits(TYPINGS[typing])
                report(f"{typing}, {conversation.name}", hits)
                every_hit += hits
            report(f"{typing}, all", every_hit)


if __name__ == "__main__":
    main()
