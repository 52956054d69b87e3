import numpy as np
import pytest

from agentvcr_nb.analysis.query import Query
from agentvcr_nb.errors import VCRError, VCRWarning
from tests.analysis.scripted import ColumnRun, Run, refund


def indexes(query):
    return [step.index for step in query]


def test_filters_chain_and_leave_the_first_query_alone():
    tools = Query(refund()).where(kind="tool_call")
    large = tools.by(lambda step: step.input.get("amount", 0) > 100)
    assert (len(tools), tools.first().index, tools.last().index) == (2, 1, 3)
    assert [step.name for step in large.all()] == large.df.name.tolist() == ["issue_refund"]
    assert large.df.index.tolist() == [3]


def test_no_match_is_empty_not_an_error():
    none = Query(refund()).where(name="send_mail").by(lambda step: True).where(kind="agent")
    assert (none.first(), none.last(), none.all(), len(none.df), bool(none)) == (None, None, [], 0, False)


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"name": {"a", "c"}}, [0, 2]),
        ({"name": ["a", "c"]}, [0, 2]),
        ({"parent": None}, [0]),
        ({"parent": 0}, [1, 2]),
        ({"error": None}, [0, 2]),
        ({"error": True}, [1]),
        ({"error": lambda text: "Key" in text}, [1]),
        ({"duration_s": lambda s: s > 2}, [0]),
        ({"index": 1}, [1]),
        ({"status": 500}, [1]),
        ({"status": None}, [0]),
        ({"status": {200, 500}, "name": "c"}, [2]),
        ({"output": [1, 2]}, [0]),
        ({"output": np.arange(3)}, [2]),
        ({"input": {"q": 1}}, [1]),
        ({"name": 7}, []),
    ],
)
def test_where_matches_fields_payloads_and_data(fields, found):
    run = Run()
    run.tool("a", [1, 2], took=5)
    run.tool("b", None, {"q": 1}, parent=0, error="KeyError: 1", data={"status": 500})
    run.tool("c", np.arange(3), parent=0, data={"status": 200})
    assert indexes(Query(run).where(**fields)) == found


def test_a_run_with_columns_is_filtered_without_steps():
    run = ColumnRun({"user": ["ann", "bo", "ann"]}, kind=["x", "x", "y"])
    assert Query(run).where(user="ann", kind="x").df.index.tolist() == [0]


def test_search_finds_new_text_in_any_case():
    assert indexes(Query(refund()).search("REFUND ORDER")) == [0]
    assert indexes(Query(refund()).where(kind="tool_call").search("refunded")) == [3]


def test_mistakes_are_named():
    with pytest.warns(VCRWarning, match="Did you mean 'kind'"):
        Query(refund()).where(knd="tool_call")
    with pytest.raises(VCRError, match="use where"):
        Query(refund()).by("tool_call")


def test_model_calls_are_picked_by_their_role():
    run = Run()
    for role in ("user", "agent", "user"):
        run.model("hi", role=role)
    run.tool("pay")
    assert [step.index for step in Query(run).where(role="user")] == [0, 2]
    assert Query(run).df.role.fillna("").tolist() == ["user", "agent", "user", ""]


def test_a_logs_own_role_is_still_matched():
    run = Run()
    for role in ("admin", "guest"):
        run.add("login", "", data={"role": role})
    assert [step.index for step in Query(run).where(role="guest")] == [1]
