from datetime import date

import numpy as np
import pytest

from agentvcr_nb.analysis.provenance import Provenance
from agentvcr_nb.errors import VCRError
from tests.analysis.scripted import Run, refund


@pytest.mark.parametrize(
    ("value", "source", "steps"),
    [
        (120, "tool", [1, 2, 3, 4]),
        ("992", "prompt", [0, 1, 2, 3, 4]),
        (500, "prompt", [0]),
        ("Refunded", "model", [4]),
        ({"refunded": 120}, "tool", [3, 4]),
        (12, None, []),
    ],
)
def test_a_value_is_followed_from_its_source(value, source, steps):
    found = provenance(refund(), value)
    assert (found.source, [step.index for step in found]) == (source, steps)


def provenance(run, value):
    return Provenance(run, value, show=None)


def test_the_variables_that_held_it_are_named():
    found = provenance(refund(), 500)
    assert found.variables == ["policy['limit']", "messages[0]['content']"]
    assert found.df.part.tolist() == ["state", "state", "input"]


def test_many_variables_do_not_hide_the_steps():
    run = Run(variables={"orders": [{"amount": 120} for _ in range(100)]})
    assert "lookup_order" in repr(provenance(refund(run), 120)).splitlines()[1]


@pytest.mark.parametrize(
    ("value", "holder", "held"),
    [
        (120, "Pay $120.00.", True),
        (1200, "1,200 in all", True),
        (120.0, {"a": [120]}, True),
        (np.int64(7), "[1,7]", True),
        ("992", {"id": 992}, True),
        ("é\n", '{"a": "\\u00e9\\n"}', True),
        (date(2025, 1, 2), "due 2025-01-02", True),
        (120, "1120 or 120.5 or a120 or -120", False),
        (1, True, False),
        (12, "2025-12-01 at 12:30", False),
        ("ann", "planned", False),
    ],
)
def test_a_value_is_recognised_however_it_is_written_but_not_as_a_fragment(value, holder, held):
    run = Run()
    run.tool("get", holder)
    assert bool(provenance(run, value)) == held


def test_the_source_is_the_inner_step_not_the_agent_that_returned_it():
    run = Run()
    run.add("agent", "clerk", "go", "code 4711", took=5)
    run.add("memory_call", "recall", "code", 4711, parent=0, at=1)
    found = provenance(run, 4711)
    assert (found.source, found.step.index, [step.index for step in found]) == ("memory", 1, [1, 0])


def test_an_argument_from_nowhere_came_from_the_code():
    run = Run()
    run.tool("<b>pay", input={"fee": 35})
    found = provenance(run, 35)
    assert found.source == "code"
    assert "<b>pay" not in found._repr_html_()


def test_token_counts_are_not_mistaken_for_the_value():
    run = Run()
    run.add(
        "llm_call", "m", {"max_tokens": 120}, {"usage": 120}, messages=[{"role": "user", "content": "hi"}]
    )
    assert provenance(run, 120).source is None


@pytest.mark.parametrize("value", [None, True, " "])
def test_a_value_that_is_everywhere_is_refused(value):
    with pytest.raises(VCRError, match="too common"):
        provenance(refund(), value)
