"""Runs that have every kind of event between them. They use only what every release has."""

import signal
import subprocess
import sys
from pathlib import Path

import agentvcr_nb as vcr

LIBRARY = """
import threading

class Crew:
    def __init__(self, worker):
        self._lock, self._worker, self.done = threading.Lock(), worker, []

    def work(self, amount):
        return self._worker.charge(amount)
"""
SETUP = """
import asyncio, collections, enum, os, random, sys, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np
sys.path.insert(0, "site-packages")
import sample_crew

def log(line):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{line}\\n")

@vcr.tool
def pay(amount, api_key="sk-variety-0123456789abcdefghij"):
    log(f"pay {amount}")
    paid.append(amount)
    if amount == 13 and os.path.exists("closed"):
        raise ConnectionError("The bank is closed.")
    if amount == 666 and os.path.exists("fatal"):
        os.kill(os.getpid(), 9)
    return {"paid": amount}

@vcr.tool
def pages(count):
    yield from range(count)
    return "read"

@vcr.llm
def ask(prompt):
    return prompt.upper()

class Colour(enum.Enum):
    RED = 1

class Cashier:
    def __init__(self, till):
        self.till = till

    @vcr.tool
    def charge(self, amount):
        log(f"charge {amount}")
        return amount

paid, recent = [], collections.deque([Colour.RED, float("inf")], maxlen=3)
table = {"array": np.arange(3), "bytes": bytes(range(256)) * 2, "odd": frozenset(["\\ud800"]), "set": {1}}
crew = sample_crew.Crew(Cashier("north"))
"""
CELLS = {
    "threads": "with ThreadPoolExecutor(2) as pool:\n"
    "    done = list(pool.map(lambda n: (time.sleep(n / 100), pay(n))[1], [1, 2]))\ndone",
    "tasks": "async def one(n):\n    return await asyncio.to_thread(pay, n)\n"
    "asyncio.run(asyncio.wait_for(one(3), 60)), list(pages(2))",
    "values": "recent.append(random.random() < 2)\nask('hello'), len(table), len(recent)",
    "library": "ask('work')\ncrew.work(4)",
    "failed": "pay(5), pay(13)",
    "paused": "amount = 6\npay(amount)",
    "killed": "pay(7), pay(666)",
}
NAMES = [*CELLS, "imported"]


def install_library():
    Path("site-packages").mkdir(exist_ok=True)
    Path("site-packages", "sample_crew.py").write_text(LIBRARY)


def record(shell):
    install_library()
    shell.run(SETUP)
    for name in ("threads", "tasks", "values", "library"):
        shell.run(f"%%record {name} --quiet\n{CELLS[name]}")
    assert shell["threads"].fork(0, stubs={"pay": {"paid": 0}}, input={"amount": 9}).status == "ok"
    Path("closed").touch()
    # With a breakpoint the magic runs the cell itself, so the traceback has no frame of IPython's files.
    shell.run(f"%%record failed --quiet --break ask\n{CELLS['failed']}", fails=True)
    assert shell["failed"].fork(0, input={"amount": 8}).status == "blocked"
    shell.run(f"%%record paused --quiet --break pay\n{CELLS['paused']}")
    assert shell["paused"].resume(input={"amount": 60}).result == {"paid": 60}
    shell["threads"].export("threads.jsonl")
    shell.run("%%record imported --quiet --replay threads.jsonl\npay(1), pay(2)")
    Path("fatal").touch()
    assert subprocess.run([sys.executable, "-m", __name__]).returncode == -signal.SIGKILL


def everything(store):
    """All that can be read of each run, as text."""
    found = {}
    for run in vcr.runs(store).id:
        trace = vcr.load(run, trust=True, store=store)
        facts = [
            trace.name,
            trace.status,
            trace.result,
            trace.error,
            trace.parent,
            trace.forked_at,
            trace.edits,
        ]
        steps = [
            [s, s.parent, s.lane, s.effect, s.duration_s, s.timestamp, s.input, s.output, s.data]
            for s in trace
        ]
        states = [
            {name: value for name, value in trace.state_at(at).items() if name in ("paid", "table", "amount")}
            for at in range(len(trace) + 1)
        ]
        found[run] = [ascii(part) for part in (facts, trace.blocked, trace.warnings, *steps, *states)]
    return found


if __name__ == "__main__":
    from tests.notebooks import Shell

    dying = Shell()
    dying.run(SETUP)
    dying.run(f"%%record killed --quiet\n{CELLS['killed']}")
