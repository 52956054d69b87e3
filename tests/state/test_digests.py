"""A large argument is known from the state, and its call has the very key that reading it whole gives."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings

from agentvcr_nb.state.codec.content_keys import key_of
from agentvcr_nb.state.codec.encode import document
from agentvcr_nb.state.tracking import digests
from agentvcr_nb.state.tracking.digests import Digests
from agentvcr_nb.state.tracking.tracker import Tracker
from tests.state.values import Box, change, changes, quick, values


def nobody(handle):
    return ""


class Argument:
    def __init__(self, value):
        self.given, self.tracker = {"data": value, "n": 1}, Tracker()
        self.tracker.root["data"], self.digests = value, Digests(self.tracker)

    def key(self):
        """Also whether any of it was known from the state."""
        self.tracker.scan()
        stored, _, known = self.digests.referring(self.given)
        key = key_of(self.given, stored, nobody, known)
        assert key == key_of(self.given, document(self.given), nobody)
        return key, bool(known)


@settings(quick, phases=[Phase.generate])
@given(values, changes)
def test_the_key_is_the_same_after_any_changes(value, made):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(digests, "_LARGE", 1)
        patch.setattr(digests, "_WIDE", 2)
        argument = Argument(root := [value, {"shared": value}])
        argument.key()
        for where, how, new in made:
            change(root, where, how, new)
            argument.key()


def table(**more):
    return (
        json.loads(json.dumps({f"k{n}": {"n": n, "tags": ["a", "é"], "x": n / 2} for n in range(400)})) | more
    )


@pytest.mark.parametrize(
    "more",
    [
        {"password": "hunter2hunter2", "next_token": "abc"},
        {"header": {"name": "api_key", "value": "k-1234567890abcdef"}},
        {"password": {"old": "hunter2hunter2"}, "4OPW": [1]},
        {"box": Box([1, 2]), "numbers": {1: (2, 3.0)}, "big": 2**5000},
        {"frame": pd.DataFrame({"a": np.arange(50_000.0), "b": "x"}), "small": np.arange(3)},
        {"floats": [n / 7 for n in range(100)], "bytes": b"x" * 999},
    ],
    ids=["secret", "named secret", "a record under such a name", "objects", "arrays", "floats"],
)
def test_a_change_deep_inside_gives_another_key_and_its_undoing_the_first(more):
    argument = Argument(data := table(**more))
    first, is_known = argument.key()
    data["k7"]["tags"].append("b")
    assert is_known and argument.key()[0] != first
    data["k7"]["tags"].pop()
    assert argument.key()[0] == first


def test_a_change_in_an_array_inside_it_is_seen():
    argument = Argument(data := table(array=np.zeros(50_000)))
    first = argument.key()
    data["array"][40_000] = 1
    assert argument.key() != first


def test_data_beside_a_live_object_is_still_known():
    assert Argument(Box([open, table()])).key()[1]
