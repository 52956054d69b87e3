"""The clock, chance and `input()` come from the tape, however they were imported."""

import pytest

IMPORTS = """
import dataclasses, datetime as dt, random, uuid
import numpy as np, pydantic
from datetime import datetime, date, timezone
from random import choice, random as rand
from time import time as now, strftime
from uuid import uuid4
from numpy.random import normal
class Ticket(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid4)
def shuffled(shuffle):
    cards = list(range(50)); shuffle(cards); return cards
"""
RANDOM = [
    *("random.random()", "rand()", "choice(range(10**9))", "random.gauss(0, 1)", "shuffled(random.shuffle)"),
    *("random.Random().random()", "uuid.uuid4()", "uuid4()", "Ticket()", "np.random.rand(2)", "normal()"),
    *("np.random.default_rng().random()", "shuffled(np.random.shuffle)"),
]
CLOCKS = [
    "time.time()",
    "now()",
    "time.time_ns()",
    "datetime.now()",
    "dt.datetime.now(timezone.utc)",
    "datetime.today()",
]


@pytest.mark.parametrize("draw", [*RANDOM, *CLOCKS, "uuid.uuid1()"])
def test_a_draw_is_the_same_in_a_replay_and_a_fork(bank, draw):
    bank.run(IMPORTS)
    trace = bank.record(f"[ask(repr({draw})) for _ in range(3)]")
    assert len(set(trace.result)) == 3
    assert trace.replay().result == trace.fork(1).result == trace.fork(1).fork(2).result == trace.result


def test_what_is_formatted_from_the_clock_is_taped(bank):
    bank.run(IMPORTS)
    trace = bank.record("ask(repr([strftime('%X'), time.ctime(), time.gmtime().tm_sec]))")
    bank.run("time.sleep(1.1)")
    assert trace.replay().status == "ok"


def test_a_seed_locks_what_the_agent_draws(bank):
    bank.run(IMPORTS)
    body = f"ask(repr([{', '.join(RANDOM)}]))"
    first, same, other = (bank.record(body, f"--seed {seed}") for seed in (1, 1, 2))
    assert first.result == same.result == first.replay().result != other.result
    assert first.fork(0, seed=2).result == other.result
    assert first.edits == []


def test_nothing_stays_patched(bank):
    bank.run(IMPORTS)
    look = (
        "[now, rand, normal, time.time, time.sleep, random.random, uuid4.__code__, asyncio.sleep.__code__, "
        "vars(datetime)['now'], np.random.rand, threading.Thread.start, input]"
    )
    bank.run(f"import sys\nbefore, finders = {look}, list(sys.meta_path)")
    bank.record("from time import time as copied\ncopied(), datetime.now(), pay(1)").fork(0)
    assert bank.value(f"before == {look}, copied is now, finders == sys.meta_path, sys.gettrace()") == (
        True,
        True,
        True,
        None,
    )


def test_a_recorded_wait_is_not_waited_for_again(bank, monkeypatch):
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)
    trace = bank.record("ask('a'); time.sleep(30); ask('b'); time.sleep(40)")
    trace.replay()
    assert slept == [30, 40]
    trace.fork(1)
    assert slept == [30, 40, 40]


def test_an_answer_is_served_before_the_fork_point_and_asked_again_after_a_change(kernel):
    from tests.notebooks import BANK

    kernel.run(BANK)
    kernel.run("%%record\nname = input('Who?')\nask(name), input('Pay?')", answers=["ann", "yes"])
    assert kernel.value("trace.replay().result") == ("ANN", "yes")
    assert kernel.run("trace.fork(0, output='BOB').result", answers=["no"]).result == "('BOB', 'no')"


HOLDERS = {
    "a dataclass": (
        "@dataclasses.dataclass\nclass A:\n    at: object = dataclasses.field(default_factory=CLOCK)\n"
        "read = lambda: A().at"
    ),
    "attrs": (
        "import attrs\n@attrs.define\nclass A:\n    at: object = attrs.Factory(CLOCK)\nread = lambda: A().at"
    ),
    "a nested model": (
        "class A(pydantic.BaseModel):\n    at: object = pydantic.Field(default_factory=CLOCK)\n"
        "class B(pydantic.BaseModel):\n    inner: list[A]\nread = lambda: B(inner=[{}]).inner[0].at"
    ),
    "a model's partial": (
        "import functools\nclass A(pydantic.BaseModel):\n"
        "    at: object = pydantic.Field(default_factory=functools.partial(CLOCK))\nread = lambda: A().at"
    ),
    "a default": "def read(clock=CLOCK):\n    return clock()",
    "a keyword's default": "def read(*, clock=CLOCK):\n    return clock()",
    "a closure": "read = (lambda clock: lambda: clock())(CLOCK)",
    "a class": "class A:\n    clock = CLOCK\nread = lambda: A().clock()",
    "a static method": "class A:\n    clock = staticmethod(CLOCK)\nread = lambda: A().clock()",
    "an object": "class A: pass\na = A(); a.b = A(); a.b.clock = CLOCK\nread = lambda: a.b.clock()",
    "a partial": "import functools\nclock = functools.partial(CLOCK)\nread = lambda: clock()",
    "a dict": "settings = {'clock': CLOCK}\nread = lambda: settings['clock']()",
    "a defaultdict": (
        "import collections\nseen = collections.defaultdict(CLOCK)\nread = lambda: seen[len(seen)]"
    ),
}


@pytest.mark.parametrize("clock", ["time.time_ns", "datetime.now", "random.random"])
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("where", ["before", "within"])
def test_a_clock_is_taped_however_it_is_held(bank, holder, clock, where):
    held = HOLDERS[holder].replace("CLOCK", clock)
    bank.run(IMPORTS + held * (where == "before"))
    trace = bank.record(f"{held * (where == 'within')}\n[ask(repr(read())) for _ in range(3)]")
    assert len(set(trace.result)) == 3
    for again in (trace.replay(), trace.fork(1)):
        assert (again.status, again.result, again.warnings) == ("ok", trace.result, [])
    assert trace.check().ok


def test_no_stand_in_is_left_after_a_run(bank):
    bank.run(IMPORTS + HOLDERS["a nested model"].replace("CLOCK", "time.time"))
    bank.run("def first(clock=time.time): pass\nvalidator = A.__pydantic_validator__")
    bank.record("class Late:\n    clock = time.time\nask('a')")
    assert bank.value(
        "first.__defaults__[0] is Late.clock is time.time and A.__pydantic_validator__ is validator"
    )


def test_a_clock_can_be_copied_and_pickled_in_a_run(bank):
    trace = bank.record(
        "import copy, pickle\ncopy.deepcopy(time.time) is pickle.loads(pickle.dumps(time.time)) is time.time"
    )
    assert trace.result is True
