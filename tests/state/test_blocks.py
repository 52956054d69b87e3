"""A value that has stood still for long is checked in a block, and its next change is still seen."""

import ctypes
import random
import sys
import threading
from dataclasses import dataclass

import pytest

from agentvcr_nb.state.codec.nodes import Drop
from agentvcr_nb.state.tracking import blocks, dict_versions
from agentvcr_nb.state.tracking.tracker import Tracker
from agentvcr_nb.state.values import addresses
from tests.state.test_snapshots import Followed
from tests.state.values import Box, Model, change, picture


@dataclass
class Plain:
    n: int = 1


@pytest.fixture(params=["reading memory", "with NumPy", "without dict versions", "without ctypes"])
def either_path(request, monkeypatch):
    """The plain paths are what a Python with another layout of its objects gets."""
    if request.param == "with NumPy":
        monkeypatch.setattr(blocks, "_MANY_DICTS", 1)
    elif request.param != "reading memory":
        monkeypatch.setattr(dict_versions, "_is_kept", lambda: False)
    if request.param == "without ctypes":
        monkeypatch.setattr(addresses, "addresses", addresses._from_ids)
        monkeypatch.setattr(addresses, "_READS_LISTS", False)
        for module in (blocks, sys.modules[Tracker.__module__]):
            monkeypatch.setattr(module, "addresses_in_own_list", addresses._of_a_list_by_a_tuple)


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
        (lambda: [0.0] * 500, lambda value: value.__setitem__(499, -0.0)),
        (lambda: [0.5] * 500, lambda value: value.append(0.5)),
        (lambda: [0.5] * 500, lambda value: value.pop()),
        (lambda: [0.5] * 500, list.clear),
        (lambda: [n / 7 for n in range(500)], list.reverse),
        (counter, lambda count: count()),
        (counter, lambda count: setattr(count, "calls", 1)),
        (counter, lambda count: count.__kwdefaults__.update(seen=[])),
        (lambda: type("Made", (), {"__module__": "__main__", "n": 1}), lambda cls: setattr(cls, "n", 2)),
    ],
)
@pytest.mark.usefixtures("either_path")
def test_a_change_in_a_settled_value_is_seen_once(
    make,
    alter,
):
    tracker = Tracker()
    values = tracker.root["it"] = [make() for _ in range(150)]
    for at in (0, 70, 149):
        assert [tracker.scan() for _ in range(40)][-1] == []
        alter(values[at])
        assert tracker.scan() != []
        assert tracker.scan() == []


def test_a_long_list_that_changes_as_it_settles_and_changes_back_is_seen_both_times():
    for calm in range(20):
        followed = Followed(value := [0.5] * 100)
        value.append(1)
        for _ in range(calm):
            followed.scan()
        for item in (2, 0.5):
            value[0] = item
            followed.scan()
            assert followed.at(len(followed.deltas) - 1) == value


def test_a_long_list_may_move_while_another_thread_checks_it():
    own, done, answers = [0.5] * 5_000_000, threading.Event(), set()
    live = own.copy()

    def churn():
        for _ in range(10):
            live.clear()  # at this size, the system takes the memory back
            done.wait(0.01)
            live.extend(own)
            done.wait(0.01)
        done.set()

    views = addresses.views_of_lists(live, own)
    answers.add(addresses.are_as_they_were(*views))
    threading.Thread(target=churn).start()
    while not done.is_set():
        answers.add(addresses.are_as_they_were(*views))
    assert answers == {True, False}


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


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("seed", range(2))
def test_every_snapshot_of_a_long_run_is_right(
    seed,
):
    """Long enough for blocks to fill, for values to leave and join them, and for sweeps."""
    chance = random.Random(seed)
    makers = [lambda: 1, lambda: True, dict, list, set, lambda: Box([]), lambda: Model(held={"a": [1]})]

    def fresh():
        return [chance.choice(makers)() for _ in range(chance.choice([1, 3, 40]))]

    root = [[{"n": [n]} for n in range(300)], {}]
    followed, dropped = Followed(root), []
    for turn in range(120):
        for _ in range(chance.choice([0, 1, 1, 5])):
            change(root[0], chance.randrange(10**4), chance.randrange(5), fresh())
        # What has left the state is changed too, and some of it comes back.
        dropped.append(root[1].pop("last", []))
        change(back := chance.choice(dropped), chance.randrange(100), chance.randrange(4), turn)
        root[1]["last"] = [fresh(), back if turn % 5 == 0 else None]
        followed.scan()
        assert picture(followed.at(turn)) == picture(root)
    assert any(isinstance(entry, Drop) for delta in followed.deltas for entry in delta)


def test_a_change_is_seen_while_a_neighbour_leaves_the_block():
    tracker, table, model = Tracker(), {"n": 1}, Model()
    tracker.root["it"] = [table, model]
    tracker.scan()
    table["n"], model.__dict__ = 2, {"held": 3}
    assert len(tracker.scan()) == 2


def test_a_variable_is_followed_in_a_large_module():
    tracker, variables = Tracker(), {"__name__": "agent", "limit": 1, "other": 1}
    tracker.roots.name(tracker.roots.space(variables), ["limit", "later"])
    for code, seen in [
        ("other = 2", False),
        ("limit = True", True),
        ("later = 1", True),
        ("del limit", True),
    ]:
        assert [tracker.scan() for _ in range(40)][-1] == []
        exec(code, variables)
        assert bool(tracker.scan()) == seen


def test_a_tuple_with_another_layout_fails_the_self_check(monkeypatch):
    assert addresses._memory_is_as_expected()
    one_word_early = ctypes.cast(tuple.__basicsize__ - 8, ctypes.POINTER(ctypes.c_char))
    monkeypatch.setattr(addresses, "_items_from", one_word_early)
    assert not addresses._memory_is_as_expected()


def test_a_dict_with_another_layout_fails_the_self_check(monkeypatch):
    check = dict_versions._is_kept.__wrapped__
    assert check() == (sys.version_info < (3, 14))
    # The word before the version is the dict's length, which changes too, but not with every change.
    monkeypatch.setattr(dict_versions, "_VERSION_AT", dict_versions._VERSION_AT - 8)
    assert not check()
