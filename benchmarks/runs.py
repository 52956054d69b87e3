"""Times `vcr.runs(...)` over a large store, beside a bare SQL query for the same rows.

    python benchmarks/runs.py [--runs 100000] [--store postgresql://...] [--encrypted]

The store is filled through the code that ends a real run, with four fields and a score for each. Its runs
have no events, so a listing cannot open one. The bare query goes through the database's own driver, and uses
the same index. "rows" only fetches the tuples, whose fields and results are still bytes. "frame" is the least
that makes a table of them: `pandas.DataFrame` over those tuples, with `json.loads` for the cells.
"""

import argparse
import json
import os
import random
import sqlite3
import tempfile
import time
from collections.abc import Callable
from typing import Any

import pandas as pd

import agentvcr_nb as vcr
from agentvcr_nb.store import locate, summaries
from agentvcr_nb.store.annotations import Annotation, Change
from agentvcr_nb.store.fields import Field, Fields
from agentvcr_nb.store.store import Store
from agentvcr_nb.tape.row import RunRow

COLUMNS = (
    "r.id, r.name, r.status, r.parent, r.forked_at, r.started, r.duration_s, r.steps, r.pinned, "
    "s.input_tokens, s.output_tokens, s.cost_usd, s.data"
)
FILTERS: list[dict[str, Any]] = [
    {"ticket": 77},
    {"user": "user 17"},
    {"user": [f"user {number}" for number in range(10)]},
    {"status": "error"},
    {"plan": "team", "solved": False},
    {"plan": "team"},
    {},
]


def fill(store: Store, count: int) -> None:
    chance = random.Random(0)
    for start in range(0, count, 1000):
        with store.writable.alone():
            for number in range(start, min(start + 1000, count)):
                add_run(store, number, chance)
    store.database.query("ANALYZE" if store.database.remote else "SELECT 1")


def add_run(store: Store, number: int, chance: random.Random) -> None:
    run, failed = f"{chance.getrandbits(48):012x}", chance.random() < 0.02
    row = RunRow(run, "handle", "error" if failed else "ok", None, run, None, 1.8e9 + number, 2.5, 7)
    given = {
        "user": f"user {chance.randrange(1000)}",
        "plan": chance.choice(["free"] * 7 + ["pro"] * 2 + ["team"]),
        "ticket": number,
        "text": f"Where is my order {chance.randrange(10**6)}?",
    }
    fields = Fields()
    fields.set({name: Field(value) for name, value in given.items()})
    score = Annotation(id="s", kind="computed", name="solved", value=chance.random() < 0.8)
    result, error = (None, "TimeoutError") if failed else (f"Refunded {chance.randrange(500)}", None)
    store.write(run, [], {}, row)
    summaries.update(
        store, run, Change([*fields.annotations(), score]), summaries.Ending(result, error, 900, 80, [])
    )


def bare_query(store: Store, url: str, where: dict[str, Any]) -> Callable[[], list[Any]]:
    prefix, mark, lock = "", "?", store.cipher_to_read()
    if store.database.remote:
        import psycopg

        prefix, mark = "agentvcr_", "%s"
        cursor: Any = psycopg.connect(url, autocommit=True).cursor(binary=True)
    else:
        cursor = sqlite3.connect(store.location).cursor()
    conditions, values = ["r.pruned = 0"], []
    for column, wanted in where.items():
        if column == "status":
            conditions.append(f"r.status = {mark}")
            values.append(wanted)
            continue
        wanted = wanted if isinstance(wanted, list) else [wanted]
        marks = ", ".join([mark] * len(wanted))
        conditions.append(
            f"r.id IN (SELECT run FROM {prefix}fields WHERE name = {mark} AND value IN ({marks}))"
        )
        values += [
            summaries.index_name(column, lock),
            *(summaries.index_value(column, v, lock) for v in wanted),
        ]
    statement = (
        f"SELECT {COLUMNS} FROM {prefix}runs r JOIN {prefix}summaries s ON s.run = r.id "
        f"WHERE {' AND '.join(conditions)} ORDER BY r.started"
    )
    return lambda: cursor.execute(statement, values).fetchall()


def as_frame(store: Store, rows: list[Any]) -> pd.DataFrame:
    cells = [json.loads(store.opened(row[-1], summaries.place(row[0]))) for row in rows]
    return pd.DataFrame(
        [(*row[:-1], *c[0].values(), c[1], c[2], *c[3].values()) for row, c in zip(rows, cells, strict=True)]
    )


def quickest(
    ways: list[Callable[[], object]], clock: Callable[[], float], seconds: float = 3.0
) -> list[float]:
    """The best time of each, in milliseconds. They take turns, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in ways]
    until = time.perf_counter() + seconds
    while len(times[0]) < 5 or time.perf_counter() < until:
        for way, taken in zip(ways, times, strict=True):
            start = clock()
            way()
            taken.append(clock() - start)
    return [min(taken) * 1000 for taken in times]


def compare(store: Store, url: str, where: dict[str, Any]) -> None:
    bare = bare_query(store, url, where)
    found = vcr.runs(url, **where)
    assert list(found.id) == [row[0] for row in bare()]
    # SQLite works in this process, so its CPU time is all, and other processes do not add to that.
    clock = time.perf_counter if store.database.remote else time.process_time
    ours, rows, frame = quickest(
        [lambda: vcr.runs(url, **where), bare, lambda: as_frame(store, bare())], clock
    )
    shown = ", ".join(
        f"{k}={v!r}" if not isinstance(v, list) else f"{k}=[{len(v)} values]" for k, v in where.items()
    )
    beside = "".join(f"{bare_ms:10.2f}{ours / bare_ms:7.1f}" for bare_ms in (rows, frame))
    print(f"{shown or 'no filter':28}{len(found):8,}{ours:10.2f}{beside}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times vcr.runs beside bare SQL.")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--store", help="an empty store, or one that this has filled before")
    parser.add_argument("--encrypted", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        if given.encrypted:
            vcr.configure(key="the key of the benchmark")
        url = given.store or folder
        store = locate.open_store(url)
        if not store.checked.query("SELECT 1 FROM {runs} LIMIT 1"):
            fill(store, given.runs)
        print("filter                          runs   ours ms   rows ms  ratio  frame ms  ratio")
        for where in FILTERS:
            compare(store, url, where)


if __name__ == "__main__":
    main()
