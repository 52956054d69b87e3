"""Any generated agent replays to its own result, and an unedited fork equals its parent."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.values import quick

SETUP = """
import random
@vcr.tool
def note(notes, text):
    log(text); notes.append(text); COUNT["notes"] += 1
    return notes[0]
@vcr.tool
def fail(text):
    log(text); raise ValueError(text)
@vcr.tool
def deep(notes):
    return note(notes, ask(str(len(notes))))
@vcr.track
def helper(notes):
    return [pay(len(notes)), ask("help")]
def attempt(notes):
    try: fail(str(len(notes)))
    except ValueError as error: return str(error)
"""
STATEMENTS = [
    "seen.append(ask(str(seen[-1])))",
    "seen.append(pay(len(seen)))",
    "pay(1)",
    "seen.append(note(seen, 'n'))",
    "seen.append(attempt(seen))",
    "seen.append(deep(seen))",
    "seen.append(helper(seen))",
    "seen.append(random.random())",
    "seen = seen[-2:]",
    "KEPT.append(seen[-1])",
    "for _ in range(2): pay(COUNT['notes'])",
]


def test_any_agent_replays_and_forks_to_its_own_result(bank, ledger):
    bank.run(SETUP)

    @settings(quick, max_examples=25)
    @given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=6))
    def check(statements):
        body = "\n    ".join(["seen = ['start']", *statements, "return seen, KEPT, COUNT"])
        bank.run(f"KEPT, COUNT = [], {{'notes': 0}}\ndef agent():\n    {body}")
        trace = bank.record("agent()")
        effects = ledger.lines
        for again in [trace.replay(), *(trace.fork(at) for at in range(len(trace) + 1))]:
            assert (again.status, again.result, again.warnings) == ("ok", trace.result, [])
            assert [(s.name, s.input, s.output) for s in again] == [
                (s.name, s.input, s.output) for s in trace
            ]
        assert ledger.lines == effects

    check()
