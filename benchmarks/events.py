"""A million events: `trace.df` beside `pandas.read_json(lines=True)`, and the queries that follow.

    python benchmarks/events.py [--events N] [--rounds N] [--json]

Each reader runs in a process of its own, after pandas is imported. Times are CPU seconds. Memory is
what reading adds to the process's peak resident size. The readers take turns, and each figure is
the best of the rounds.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

WORDS = "order refund parcel invoice customer address delay carrier stock policy limit ticket".split()  # noqa: SIM905
TOOLS = ["search", "lookup_order", "issue_refund", "send_mail"]


def flat(count: int) -> Iterator[dict[str, Any]]:
    """One event a step, with few fields: the kindest case for pandas."""
    chance = random.Random(1)
    for index in range(count):
        yield {
            "ts": 1_767_225_600 + index / 100,
            "kind": chance.choice(["tool_call", "message", "memory_call"]),
            "name": chance.choice(TOOLS),
            "duration_ms": chance.randrange(1, 10),
            "user": f"u{chance.randrange(1000)}",
        }


def paired(count: int) -> Iterator[dict[str, Any]]:
    """Starts and ends of model and tool calls, with prose, nested arguments and tokens."""
    chance, start = random.Random(1), datetime(2026, 1, 1, tzinfo=UTC)
    for call in range(count // 2):
        prose = " ".join(chance.choices(WORDS, k=8)) + f" {call}"
        if call % 2:
            kind, asked = "tool_call", {"name": chance.choice(TOOLS), "args": {"order": call, "note": prose}}
            answered = {"result": {"ok": True, "rows": call % 7}}
        else:
            kind, asked = "llm_call", {"model": "gpt-4o-mini", "prompt": prose}
            usage = {"input_tokens": chance.randrange(100, 9000), "output_tokens": chance.randrange(10, 500)}
            answered = {"response": prose[::-1], "usage": usage}
        for phase, fields, offset in (("start", asked, 0), ("end", answered, chance.randrange(1, 20))):
            when = start + timedelta(milliseconds=20 * call + offset)
            head = {"timestamp": when.isoformat(timespec="milliseconds"), "kind": f"{kind}_{phase}"}
            yield {**head, "correlation_id": f"c{call}", "user": f"u{call % 1000}", **fields}


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1024
    )


def timed(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(reader: str, path: str) -> dict[str, float]:
    import pandas as pd

    import agentvcr_nb as vcr

    before, start = peak_mb(), time.process_time()
    frame = pd.read_json(path, lines=True) if reader == "pandas" else (trace := vcr.load(path)).df
    found = {"seconds": time.process_time() - start, "mb": peak_mb() - before, "rows": len(frame)}
    if reader == "pandas":
        return found
    queries: dict[str, Callable[[], Any]] = {
        "where(kind=)": lambda: trace.where(kind="tool_call").df,
        "where(user=), a field of data": lambda: trace.where(user="u7").df,
        "summary()": lambda: repr(trace.summary()),
        "search, a common word": lambda: trace.where().search("refund").df,
        "search, a rare one": lambda: trace.where().search("u777").df,
        "flame()": lambda: trace.flame(),
    }
    return found | {name: timed(query) for name, query in queries.items()}


def compare(events: Iterator[dict[str, Any]], rounds: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in events)
        found: dict[str, Any] = {"file_mb": path.stat().st_size / (1 << 20)}
        for reader in ("pandas", "agentvcr") * rounds:
            command = [sys.executable, __file__, "--measure", reader, str(path)]
            now = json.loads(subprocess.check_output(command))
            found[reader] = {key: min(value, found.get(reader, now)[key]) for key, value in now.items()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return print(json.dumps(measure(*options.measure)))
    results = {log.__name__: compare(log(options.events), options.rounds) for log in (flat, paired)}
    if options.json:
        return print(json.dumps(results))
    print("| | " + " | ".join(f"{name} ({r['file_mb']:.0f} MB)" for name, r in results.items()) + " |")
    print("|---" * (len(results) + 1) + "|")
    pairs = [(result["agentvcr"], result["pandas"]) for result in results.values()]
    for label, key, unit in (
        ("Time to `trace.df`", "seconds", "{:.1f} s"),
        ("Peak memory", "mb", "{:.0f} MB"),
    ):
        cells = (f"{unit.format(a[key])} / {unit.format(b[key])} = {a[key] / b[key]:.2f}" for a, b in pairs)
        print(f"| {label}, ours / pandas | " + " | ".join(cells) + " |")
    for query in list(pairs[0][0])[3:]:
        print(f"| {query} | " + " | ".join(f"{ours[query]:.2f} s" for ours, _ in pairs) + " |")


if __name__ == "__main__":
    main()
