"""A snapshot sees every change, and a restore equals the original."""

import csv
import io
import json
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given

import agentvcr_nb as vcr
from agentvcr_nb.state import paths
from agentvcr_nb.state.codec.decode import Builder, viewed
from agentvcr_nb.state.codec.encode import document
from agentvcr_nb.state.codec.fingerprint import fingerprint
from agentvcr_nb.state.codec.heap import ROOT, Heap, entries
from agentvcr_nb.state.codec.incremental import Rebuilder
from agentvcr_nb.state.codec.nodes import Document
from agentvcr_nb.state.restoring.restorer import LiveObjects, Restorer
from agentvcr_nb.state.restoring.undo import Undo
from agentvcr_nb.state.tracking.tracker import Tracker
from agentvcr_nb.tape.encoder import EventEncoder
from agentvcr_nb.tape.event_lines import EventLines
from agentvcr_nb.tape.events import StateEvent
from tests.state.values import Tag, change, changes, picture, quick, values


def copied(value):
    stored = json.dumps(document(value).as_json(), ensure_ascii=False)
    return viewed(Document.from_json(json.loads(stored)), lambda: True)


class Followed:
    def __init__(self, value):
        self.tracker, self.deltas = Tracker(), []
        self.tracker.root["it"] = value
        self.heap = Heap(self.deltas.__getitem__)

    def scan(self):
        """By way of the lines that would be stored."""
        lines = EventLines("run", None)
        encoder = EventEncoder(lines)
        encoder.append(StateEvent(), encoder.lines(StateEvent(), None, self.tracker.scan()))
        self.deltas.append(lines.delta(0, with_texts=True))

    def at(self, position):
        nodes = self.heap.after(position)
        return Builder(nodes, str, lambda: True).build(entries(nodes, ROOT)["it"])


@quick
@given(values)
def test_a_copy_has_the_same_types_and_order(value):
    assert picture(copied(value)) == picture(value)
    assert fingerprint(copied(value)) == fingerprint(value)


@quick
@given(values, changes)
def test_every_snapshot_equals_the_state_at_its_time(value, steps):
    root = [value, {}]
    followed, pictures = Followed(root), []
    for step in [None, *steps]:
        if step:
            change(root, *step)
        followed.scan()
        pictures.append(picture(root))
    for position in reversed(range(len(pictures))):
        assert picture(followed.at(position)) == pictures[position]


@quick
@given(values, changes)
def test_states_that_are_made_one_from_another_each_equal_the_state_at_their_time(value, steps):
    root = [value, [1, [2]], {}]
    followed, builder, made = Followed(root), Rebuilder(str, lambda: True), []
    for position, step in enumerate([None, *steps]):
        if step:
            change(root, *step)
        followed.scan()
        builder.nodes = followed.heap.after(position)
        builder.forget(entry.number for entry in followed.deltas[position])
        made.append((builder.build(entries(builder.nodes, ROOT)["it"]), picture(root)))
    assert all(picture(copy) == then for copy, then in made)


@quick
@given(values, changes)
@example([{*map(Tag, range(0, 40, 4))}], [(3, 0, None), (7, 0, None), (11, 0, None)])
def test_a_restore_equals_the_original_and_can_be_undone(value, steps):
    root = [value, {}]
    followed, original = Followed(root), picture(root)
    followed.scan()
    for step in steps:
        change(root, *step)
    later, undo, nodes = picture(root), Undo(), followed.heap.after(0)
    restorer = Restorer(nodes, nodes, str, str, LiveObjects(), undo)
    assert restorer.restore(entries(nodes, ROOT)["it"], root, "root") is root
    assert picture(root) == original
    undo.roll_back()
    assert picture(root) == later


@quick
@given(values)
def test_the_path_of_each_child_parses_and_leads_to_it(value):
    for key, child in paths.children(value):
        if isinstance(key, paths.Attr) or (type(key.key) in (str, bytes, bool, int) and key.key != 2**5000):
            assert paths.follow({"x": value}, paths.in_mapping(paths.parse(paths.join("x", key)))) is child


@pytest.mark.parametrize(
    "alter",
    [
        lambda rows: rows[70].update(n=True),
        lambda rows: rows[70].update(m=rows[70].pop("k")),
        lambda rows: rows[70].update(n=rows[70].pop("n")),
        lambda rows: rows[71]["k"].insert(0, rows[70]["k"].pop()),
        lambda rows: rows[70].update(k=rows[71]["k"]),
    ],
)
def test_a_change_that_equality_would_miss_is_seen_in_an_old_value(alter):
    rows = [{"n": 1, "k": [0]} for _ in range(300)]
    followed = Followed(rows)
    for _ in range(3):
        followed.scan()
    alter(rows)
    followed.scan()
    assert followed.deltas[2] == [] and picture(followed.at(3)) == picture(rows) != picture(followed.at(2))


def test_what_is_dropped_is_let_go_of():
    state = {}
    followed = Followed(state)
    for turn in range(3000):
        state["last"] = [{"turn": turn}]
        followed.scan()
    assert len(followed.tracker.shadows) < 600 and len(followed.heap.after(2999)) < 600
    assert followed.at(1234) == {"last": [{"turn": 1234}]}


def test_arrays_and_tables_keep_their_dtypes_and_their_changes_are_seen():
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "b": pd.Categorical(["x", "y"]), "c": ["p", "q"]}
    )
    state = {"frame": frame, "array": np.zeros(3, "float32")}
    followed = Followed(state)
    followed.scan()
    pd.testing.assert_frame_equal(followed.at(0)["frame"], frame)
    frame.loc[0, "a"] = state["array"][0] = 5
    followed.scan()
    assert (followed.at(1)["frame"].a[0], followed.at(1)["array"][0], followed.at(0)["array"].dtype) == (
        5,
        5,
        "float32",
    )


class Hostile:
    def __init__(self):
        self.plain = 1

    def refuse(self, *args):
        raise AssertionError("a snapshot ran the value's own code")

    __repr__ = __eq__ = __getstate__ = __reduce_ex__ = __iter__ = __len__ = __getattr__ = refuse
    __hash__ = None
    lazy = property(refuse)


def test_a_snapshot_consumes_no_iterator_and_runs_no_code(bank):
    iterators = [(n for n in [1]), iter([1]), map(int, "1"), csv.reader(io.StringIO("1")), iter({1: 2})]
    bank.ip.user_ns.update(iterators=iterators, hostile=Hostile())
    bank.run("@vcr.tool\ndef keep(value): return value")
    trace = bank.record("iterators; keep(hostile); None")
    assert (trace.warnings, trace.state_at(0)["hostile"].plain, trace.replay().status) == ([], 1, "ok")
    assert all(next(iterator) for iterator in iterators)


def test_deep_nesting_is_no_problem():
    deep = inner = []
    for _ in range(20_000):
        inner.append(inner := [])
    copy = copied(deep)
    for _ in range(20_000):
        (copy,) = copy
    assert copy == []


def test_a_dict_that_another_thread_changes_is_read_safely():
    busy, stop = {}, threading.Event()

    def churn():
        while not stop.is_set():
            busy.update({n: [n] for n in range(200)})
            busy.clear()

    thread = threading.Thread(target=churn)
    thread.start()
    followed = Followed(busy)
    for _ in range(100):
        followed.scan()
    stop.set()
    thread.join()
    followed.scan()
    assert followed.at(100) == {}


def test_past_the_size_limit_a_value_is_a_handle_and_the_trace_says_so(bank):
    bank.run("import numpy as np\nhuge = np.zeros(2**27)")
    trace = bank.record("huge[0] += 1\nask('a')")
    assert "size limit" in repr(trace.state_at(0)["huge"])
    assert "huge" in trace.warnings[0] and "neither seen nor rolled back" in trace.warnings[0]
    with pytest.warns(vcr.VCRWarning):
        trace.replay()
    assert bank.value("float(huge[0])") == 2


def test_an_excluded_variable_is_not_recorded(bank):
    vcr.configure(exclude=["private", "inner"])
    bank.run("private = [1]\ndef agent():\n    inner = 2\n    return ask('a'), private")
    assert not {"private", "inner"} & set(bank.record("agent()").state_at(0))
