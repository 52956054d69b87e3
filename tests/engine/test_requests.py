"""A request that is stored as a difference comes back exactly, and has the key that it has alone."""

import json
from collections import OrderedDict

import pytest

from agentvcr_nb.tape.requests import RequestEncoder, resolve

OLD = [{"role": "user", "n": 1}, {"role": "assistant", "n": 2}]


@pytest.mark.parametrize(
    ("messages", "kept"),
    [
        ([*OLD, {"n": 3}], 2),
        (OLD[:1], 1),
        ([OLD[0], {"n": 3}], 1),
        ([{"role": "user", "n": True}, OLD[1]], 0),
        ([{"n": 1, "role": "user"}, OLD[1]], 0),
        ([OrderedDict(OLD[0]), OLD[1]], 0),
    ],
)
def test_only_what_is_exactly_the_same_is_shared(messages, kept):
    requests, first, second = RequestEncoder(), {"messages": OLD}, {"messages": messages}
    requests.keep(requests.prepare(first), 0)
    prepared = requests.prepare(second)
    stored = prepared.stored
    assert stored.fields[0].value == kept
    assert json.dumps(resolve(stored, first)) == json.dumps(second)
    assert prepared.key == RequestEncoder().prepare(second).key
