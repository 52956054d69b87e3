"""A call's key tells where each reference of a cycle leads."""

from hypothesis import given
from hypothesis import strategies as st

from agentvcr_nb.state.codec.content_keys import key_of
from agentvcr_nb.state.codec.table_contents import Rule
from tests.state.values import quick

links = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=3, max_size=3)


def key_of_a_chain(links, first="next"):
    stages = [{first: None, "name": name} for name in "abc"]
    for stage, following, (left, right) in zip(stages, [*stages[1:], None], links, strict=True):
        stage.update(next=following, left=stages[left], right=stages[right])
    return key_of(stages[0], None, str, rule=Rule.EXACT)


@quick
@given(links, st.integers(0, 2), st.integers(0, 2), st.integers(0, 2))
def test_two_chains_have_one_key_only_if_they_are_linked_alike(these, where, left, right):
    those = [*these[:where], (left, right), *these[where + 1 :]]
    assert (key_of_a_chain(these) == key_of_a_chain(those)) == (these == those)


def test_the_order_of_a_nodes_references_back_does_not_count():
    back = [(0, 0), (0, 1), (1, 0)]
    assert key_of_a_chain(back, first="left") == key_of_a_chain(back, first="right")


def test_a_run_in_format_1_keeps_its_key():
    first = {"name": "a"}
    first["next"] = {"name": "b", "up": first}
    assert key_of(first, None, str, rule=Rule.FORMAT_1) == "35cfd24f0f42cae17791"
