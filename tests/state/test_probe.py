"""A probe that remembers its refusals answers as a fresh walk would."""

import threading

from hypothesis import given, settings
from hypothesis import strategies as st

from agentvcr_nb.state.values.probe import Probe

SIZE = 12
places = st.integers(0, SIZE - 1)


def reached_from(value):
    found, todo = {}, [value]
    while todo:
        if id(held := todo.pop()) not in found:
            found[id(held)] = held
            todo += held if type(held) is list else ()
    return list(found.values())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.tuples(places, places), max_size=20),
    st.sets(places, max_size=2),
    st.lists(places, min_size=1, max_size=SIZE),
    st.none() | st.integers(2, SIZE),
)
def test_on_any_graph_and_in_any_order(links, locked, asked, limit):
    lists = [[threading.Lock()] if at in locked else [] for at in range(SIZE)]
    for holder, held in links:
        lists[holder].append(lists[held])
    probe = Probe(limit)
    for at in asked:
        reached = reached_from(lists[at])
        is_data = all(type(each) is list for each in reached) and (limit is None or len(reached) < limit)
        assert probe.holds_only_data(lists[at]) == is_data
