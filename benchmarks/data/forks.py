"""One recording of ten steps, forked 300 times.

Each fork pays a new amount, so all have effects to look out for.
"""

from statistics import median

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


def measure(scale: int) -> dict[str, float]:
    notebook, found = Notebook(AGENT), {}
    for kind, leave in (("Payment stubbed", {"stubs": {"pay": 1}}), ("Payment allowed", {"allow": ["pay"]})):
        notebook.record("agent()")
        trace, took = notebook.variables["trace"], []
        for number in range(1, 300 * scale + 1):

            def fork(number: int = number) -> None:
                assert trace.fork(8, state={"amount": number}, **leave).status == "ok"  # noqa: B023

            if _SAMPLE < number <= 300 * scale - _SAMPLE:
                fork()
            else:
                took.append(timed(fork))
        found[f"{kind}: first forks, ms"] = median(took[:_SAMPLE])
        found[f"{kind}: last to first"] = median(took[_SAMPLE:]) / median(took[:_SAMPLE])
    return found
