"""Times `GET /api/memory?q=` among one user's facts in a large store, by keywords and with vectors.

One user's facts go in through the API. SQL then copies them to every user, interleaved, as if all had written at once.
Vectors come from a stand-in that answers at once, so a real endpoint's time comes on top.
"""

import argparse
import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from memory_under_test import Memory, add_store_option, running_memory

from harness import LoopbackServer, Request

VOCABULARY = 5_000
WORDS_PER_FACT = 12
WORDS_PER_QUERY = 6
DIMENSIONS = 384
WARM_UP = 20
WRITERS = 8
FIRST_USER = "first"
COPIED = "text, strategy, source, relayed, created_at, expires_at, digest, terms, vector_model, vector"


class RandomEmbeddings(LoopbackServer):
    def handle(self, request: Request) -> None:
        vectors = (random.Random(text).randbytes(DIMENSIONS) for text in request.json()["input"])
        data = [{"index": index, "embedding": [byte - 128 for byte in vector]} for index, vector in enumerate(vectors)]
        request.send_json({"object": "list", "data": data})


def invent_facts(chance: random.Random, count: int) -> list[str]:
    """Made-up words whose frequencies follow Zipf's law, so that most queries match most facts."""
    syllables = [first + second for first in "bcdghklmnprstv" for second in "aeiou"]
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / place for place in range(1, VOCABULARY + 1)))
    return [" ".join(chance.choices(words, cum_weights=weights, k=WORDS_PER_FACT)) for _ in range(count)]


def fill(memory: Memory, store: str, facts: list[str], users: int) -> None:
    with ThreadPoolExecutor(WRITERS) as writers:
        list(writers.map(lambda fact: memory.add(FIRST_USER, fact), facts))
    memory.wait_for_vectors()
    memory.server.stop()
    memory.sql(f"""
        WITH RECURSIVE users(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM users WHERE n + 1 < {users})
        INSERT INTO facts (space, user_id, {COPIED})
        SELECT space, 'user-' || n, {COPIED} FROM facts CROSS JOIN users ORDER BY number, n""")
    memory.sql(f"DELETE FROM facts WHERE user_id = '{FIRST_USER}'")
    if store == "postgres":
        # What autovacuum would soon do, and in the middle of the timing.
        memory.sql("VACUUM ANALYZE facts")
        memory.sql("CHECKPOINT")


def time_searches(memory: Memory, queries: list[str], users: int) -> list[float]:
    """Milliseconds for each. Users take turns, so that no search finds its pages left by the one before."""
    times = []
    for number, query in enumerate(queries):
        start = time.perf_counter()
        found = memory.search(f"user-{number % users}", query)
        times.append(1000 * (time.perf_counter() - start))
        if not found:
            raise SystemExit(f"nothing was found for {query!r}")
    return times[WARM_UP:]


def report(label: str, times: list[float]) -> None:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    print(f"{label:<14} median {cuts[49]:5.1f} ms   p95 {cuts[94]:5.1f} ms   p99 {cuts[98]:5.1f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--facts", type=int, default=10_000, help="of each user")
    parser.add_argument("--users", type=int, default=100)
    parser.add_argument("--searches", type=int, default=300)
    add_store_option(parser)
    options = parser.parse_args()
    chance = random.Random(0)
    facts = invent_facts(chance, options.facts)
    asked_about = chance.choices(facts, k=WARM_UP + options.searches)
    queries = [" ".join(chance.sample(fact.split(), WORDS_PER_QUERY)) for fact in asked_about]
    with RandomEmbeddings() as embeddings:
        vectors = {"EMBEDDING_MODEL": "random", "EMBEDDING_BASE_URL": f"{embeddings.url}/v1"}
        with running_memory(options.store, vectors) as memory:
            fill(memory, options.store, facts, options.users)
            [total] = memory.sql("SELECT count(*) FROM facts")
            print(f"{options.store}: {int(total) // options.users:,} facts a user, {int(total):,} in all", flush=True)
            for label, settings in [("keywords", dict.fromkeys(vectors, "")), ("with vectors", vectors)]:
                memory.server.restart(settings)
                report(label, time_searches(memory, queries, options.users))


if __name__ == "__main__":
    main()
