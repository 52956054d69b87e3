"""One recording of ten steps, forked 300 times.

Each fork pays a new amount, so all have effects to look out for.
"""

from functools import partial
from statistics import median
from typing import Any

from shell import Notebook, timed

AGENT = """
import uuid

@vcr.llm
def ask(prompt):
    return prompt.upper()

@vcr.tool
def pay(amount, ticket):
    return {"paid": amount}

def agent():
    ticket = uuid.uuid4().hex
    said = [ask(f"turn {turn}") for turn in range(8)]
    return pay(amount, ticket), ask(str(said))

amount = 0
"""
_SAMPLE = 15


def _fork(trace: Any, amount: int, leave: dict[str, Any]) -> None:
    assert trace.fork(8, state={"amount": amount}, **leave).status == "ok"


def measure(scale: int) -> dict[str, float]:
    """The last forks take turns with the first of another recording."""
    notebook, found = Notebook(AGENT), {}
    for kind, leave in (("Payment stubbed", {"stubs": {"pay": 1}}), ("Payment allowed", {"allow": ["pay"]})):
        notebook.record("agent()")
        old, amounts = notebook.variables["trace"], range(1, 300 * scale + 1)
        for amount in amounts[:-_SAMPLE]:
            _fork(old, amount, leave)
        notebook.record("agent()")
        new = notebook.variables["trace"]
        took = [
            [timed(partial(_fork, each, amount, leave)) for each in (new, old)]
            for amount in amounts[-_SAMPLE:]
        ]
        first, last = map(median, zip(*took, strict=True))
        found |= {f"{kind}: first forks, ms": first, f"{kind}: last to first": last / first}
    return found
