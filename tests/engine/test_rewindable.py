"""The engine knows variables only as one rewindable resource among others."""

import os

import pytest

from agentvcr_nb.engine import operation
from agentvcr_nb.engine.rewind.resource import Rewindable


class Counter(Rewindable):
    """A number in a file, which tools add to through a descriptor that the guard does not see."""

    def __init__(self, descriptor):
        self._descriptor, self._before, self._at_start = descriptor, None, {}

    def read(self):
        return os.fstat(self._descriptor).st_size

    def restore(self, tape):
        self._before = self.read()
        with tape.lock:
            os.ftruncate(self._descriptor, int(tape.texts(tape.nodes(0), "counter")["size"]))
        return []

    def snapshot(self, root, frames):
        root.setdefault("counter", {})["size"] = self.read()

    def step_starts(self, call, lane):
        self._at_start[id(call)] = self.read()

    def step_ends(self, call, draft):
        draft.body.data["_added"] = self.read() - self._at_start.pop(id(call))

    def apply(self, recorded):
        os.ftruncate(self._descriptor, self.read() + recorded.outcome.data["_added"])
        return []

    def roll_back(self):
        os.ftruncate(self._descriptor, self._before)


@pytest.fixture
def counter(bank, monkeypatch):
    descriptor, built_in = os.open("counter", os.O_RDWR | os.O_CREAT | os.O_APPEND), operation.resources
    monkeypatch.setattr(operation, "resources", lambda variables: [*built_in(variables), Counter(descriptor)])
    bank.run(f"""
        import os
        def size():
            return os.fstat({descriptor}).st_size
        @vcr.tool
        def add(count):
            log(count)
            os.write({descriptor}, b"x" * count)
    """)
    yield Counter(descriptor)
    os.close(descriptor)


def test_another_resource_is_rewound_served_and_rolled_back(bank, counter, ledger):
    trace = bank.record("add(2)\nhalfway = size()\nadd(3)\nhalfway, size()")
    bank.run("add(10)")
    again = trace.replay()
    assert (again.status, again.result, counter.read()) == ("ok", (2, 5), 15)
    assert trace.resume(1, input={"count": 4}, allow=["add"]).result == (2, 6)
    assert (counter.read(), ledger.lines) == (6, ["2", "3", "10", "4"])
