"""A value that has stood still for long is checked in a block, and its next change is still seen."""

from dataclasses import dataclass

import pytest

from agentvcr_nb.state import dict_versions
from agentvcr_nb.state.tracker import Tracker


@dataclass
class Plain:
    n: int = 1


class Slotted:
    __slots__ = ("a", "b")

    def __init__(self, **fields):
        for name, value in fields.items():
            setattr(self, name, value)


def counter():
    n = 0

    def count(*, seen=[]):  # noqa: B006
        nonlocal n
        n += 1

    return count


def move_slot(value):
    value.b = value.a
    del value.a


def replace_table(value):
    value.__dict__ = {"n": 2}


def move_entry(pair):
    pair[1].update([pair[0].popitem()])


@pytest.mark.parametrize(
    ("make", "alter"),
    [
        (Plain, lambda value: setattr(value, "n", True)),
        (Plain, lambda value: setattr(value, "more", None)),
        (Plain, replace_table),
        (lambda: Slotted(a=1, b=2), lambda value: setattr(value, "b", 3)),
        (lambda: Slotted(a=1, b=2), lambda value: delattr(value, "a")),
        (lambda: Slotted(a=1), move_slot),
        (lambda: {1}, lambda value: value.add(2)),
        (lambda: {"a": None, "b": None}, lambda value: value.update(a=value.pop("a"))),
        (lambda: [{"a": 1}, {}], move_entry),
        (lambda: [1] * 500, lambda value: value.__setitem__(250, True)),
        (counter, lambda count: count()),
        (counter, lambda count: setattr(count, "calls", 1)),
        (counter, lambda count: count.__kwdefaults__.update(seen=[])),
        (lambda: type("Made", (), {"__module__": "__main__", "n": 1}), lambda cls: setattr(cls, "n", 2)),
    ],
)
@pytest.mark.parametrize("versions", [True, False])
def test_a_change_in_a_settled_value_is_seen_once(make, alter, versions, monkeypatch):
    if not versions:
        monkeypatch.setattr(dict_versions, "_is_kept", lambda: False)
    tracker = Tracker()
    values = tracker.root["it"] = [make() for _ in range(150)]
    for at in (0, 70, 149):
        assert [tracker.scan() for _ in range(40)][-1] == []
        alter(values[at])
        assert tracker.scan() != []
        assert tracker.scan() == []


def test_a_settled_object_is_followed_to_its_new_table():
    tracker = Tracker()
    value = tracker.root["it"] = Plain()
    for _ in range(40):
        tracker.scan()
    value.__dict__ = dict(vars(value))
    assert [tracker.scan() for _ in range(40)] == [[]] * 40
    value.n = 2
    assert tracker.scan() != []


@pytest.mark.parametrize("own_table", [True, False])
def test_an_attribute_set_by_specialised_bytecode_is_seen(own_table):
    def bump(value):
        value.n += 1

    tracker, value = Tracker(), Plain()
    if own_table:
        value.__dict__ = {"n": 1}
    tracker.root["it"] = vars(value)
    for _ in range(100):
        assert [tracker.scan() for _ in range(20)][-1] == []
        bump(value)
        assert tracker.scan() != []
