"""Kills a paying agent with SIGKILL at seeded points, goes on, and checks the ledger.

    python benchmarks/crashes.py [--points 200] [--seed 0] [--store URL]

Even points count the calls that Python makes, the recorder's own included, and kill at the n-th.
Odd points kill after a delay, which can also land inside the database's own code.
At every third point the first attempt to go on is killed too.
"""

import argparse
import json
import os
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import agentvcr_nb as vcr

ORDERS = 5


@vcr.tool(safe=True)
def look_up(order: int) -> str:
    return f"Order {order}: " + "a parcel that never came. " * 20


@vcr.tool
def pay(order: int) -> str:
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order}\n")
    return f"paid {order}"


@vcr.track
def refund_all() -> list[str]:
    history = []
    for order in range(ORDERS):
        for tool in (look_up, pay):
            history.append(tool(order))
            os.write(1, b".")  # the witness that a step has finished
    return history


def _ledger() -> list[int]:
    return [int(line) for line in Path("ledger.txt").read_text().split()]


def _in_a_child(work: Callable[[], Any], *, calls: int = -1, delay: float | None = None) -> str:
    """What it printed. It is killed at that call or after that delay."""

    def count(*event: Any) -> None:
        nonlocal calls
        calls -= 1
        if calls == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    source, sink = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.dup2(sink, 1)
            warnings.simplefilter("ignore")
            sys.setprofile(count if calls > 0 else None)
            work()
            sys.setprofile(None)
            os.write(1, b"\n%d" % calls if calls > 0 else b"")
        except BaseException:
            os.write(1, f"\nFAILED {traceback.format_exc()}".encode())
        finally:
            os._exit(0)
    os.close(sink)
    if delay is not None:
        time.sleep(delay)
        os.kill(pid, signal.SIGKILL)
    with open(source) as output:
        printed = output.read()
    os.waitpid(pid, 0)
    assert "FAILED" not in printed, printed
    return printed


def _recorded(since: float) -> vcr.Trace | None:
    try:
        found = vcr.load("refund_all")
    except vcr.VCRError as error:
        assert "no run" in str(error), error
        return None
    return found if found.started.timestamp() > since else None


def _go_on(trace: vcr.Trace) -> bool:
    """As a user would: a payment that was in flight is settled by a look at the ledger."""
    run, asked = trace.resume(allow=["pay"]), False
    for _ in range(2):
        if run.blocked:
            order, asked = run.blocked.input["order"], True
            settled: dict[str, Any] = {"output": f"paid {order}"} if order in _ledger() else {"approve": True}
            run = run.resume(allow=["pay"], **settled)
    assert run.status == "ok" and len(run.result) == 2 * ORDERS, (run.status, run.error, run.blocked)
    return asked


def _check(since: float, finished: int) -> None:
    trace = _recorded(since)
    if trace is None:
        assert (finished, _ledger()) == (0, []), "the run is lost"
        outcome = "before the run began"
    else:
        assert trace.status in ("interrupted", "ok"), trace.status
        assert sum(step.output is not None for step in trace) >= finished, "a finished step is lost"
        asked = _go_on(trace)
        assert _ledger() == list(range(ORDERS)), f"the ledger is {_ledger()}"
        outcome = "with a payment in flight" if asked else "in the run"
        outcome = "after the last event" if trace.status == "ok" else outcome
    os.write(1, f"\n{outcome}".encode())


def run(points: int, seed: int = 0) -> Counter[str]:
    """In the working directory, on the default store. Raises at the first point that goes wrong."""
    from agentvcr_nb.capture import install

    def resume() -> None:
        if trace := _recorded(since):
            _go_on(trace)

    install.prepare()
    chance, outcomes, plenty = random.Random(seed), Counter[str](), 10**9
    since, seconds = time.time(), float("inf")
    for _ in range(5):
        started = time.time()
        _in_a_child(refund_all)
        seconds = min(seconds, time.time() - started)
    calls = plenty - int(_in_a_child(refund_all, calls=plenty).split()[-1])
    for point in range(points):
        Path("ledger.txt").write_text("")
        since, share, second_share = time.time(), chance.random(), chance.random()
        kill: dict[str, Any] = {"delay": share * seconds} if point % 2 else {"calls": 1 + int(share * calls)}
        try:
            finished = _in_a_child(refund_all, **kill).count(".")
            if point % 3 == 0:
                _in_a_child(resume, calls=1 + int(second_share * calls * 1.5))
            outcomes[_in_a_child(lambda s=since, n=finished: _check(s, n)).splitlines()[-1]] += 1
        except AssertionError as failure:
            raise AssertionError(f"Point {point} of seed {seed}, {kill}: {failure}") from None
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", help="a postgresql:// URL; by default a temporary SQLite store")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        vcr.configure(store=given.store or folder)
        outcomes = run(given.points, given.seed)
    print(f"{given.points} kills: no finished step lost, and each order paid exactly once. They landed:")
    print(json.dumps(dict(outcomes.most_common()), indent=2))


if __name__ == "__main__":
    main()
