"""Usage: multiply_store.py STORE TIMES. Grows a SQLite store by copying its conversations to new users."""

import os
import sqlite3
import sys

# A copy's user begins with a hash, like the users of the benchmark, so that later inserts land all over the indexes.
USER = "printf('%08x-copy', ({conversation} + :shift) * 2654435761 % 4294967296)"
REWRITES = {
    "conversations": {"id": "id + :shift", "user_id": USER.format(conversation="id")},
    "turns": {"conversation": "conversation + :shift", "user_id": USER.format(conversation="conversation")},
    "entries": {"conversation": "conversation + :shift"},
}


def multiply(path: str, times: int) -> None:
    store = sqlite3.connect(path)
    store.executescript("PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -500000")
    (originals,) = store.execute("SELECT max(id) FROM conversations").fetchone()
    shifts = [{"shift": copy * originals} for copy in range(1, times)]
    for table, rewrites in REWRITES.items():
        store.execute(f"CREATE TEMP TABLE original_{table} AS SELECT * FROM {table}")
        columns = [rewrites.get(name, name) for _, name, *_ in store.execute(f"PRAGMA table_info({table})")]
        store.executemany(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM original_{table}", shifts)
    store.commit()
    store.execute("PRAGMA journal_mode = WAL")
    (turns,) = store.execute("SELECT count(*) FROM turns").fetchone()
    store.close()
    with open(path, "rb") as file:
        os.fsync(file)
    print(turns)


if __name__ == "__main__":
    multiply(sys.argv[1], int(sys.argv[2]))
