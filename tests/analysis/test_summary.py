import pytest

from agentvcr_nb.analysis.summary import summarize
from agentvcr_nb.data.chat import Usage
from tests.analysis.scripted import ColumnRun, Run, refund

CALL_USD = 100 * 2.5e-6 + 10 * 10e-6


def test_a_summary_reads_as_attributes_and_as_a_mapping():
    summary = summarize(refund())
    assert summary.counts == dict(summary)["counts"] == {"llm_call": 3, "tool_call": 2}
    assert (summary.steps, summary["tokens"], summary.errors, summary.flags) == (5, 330, 0, [])
    assert (summary.cost_usd, summary.duration_s) == pytest.approx((3 * CALL_USD, 3.4))
    assert "keys" not in summary


def test_what_was_served_is_not_counted_as_paid():
    summary = summarize(refund(served=2))
    assert (summary.paid.calls, summary.served.calls, summary.served.tool_calls) == (2, 1, 1)
    assert (summary.paid.cost_usd, summary.served.cost_usd) == pytest.approx((2 * CALL_USD, CALL_USD))
    assert "served 1 model call, 110 tokens, $0.000350" in repr(summary)


def test_an_unknown_price_is_never_shown_as_free():
    run = Run()
    run.model("hi", model="home-made")
    assert summarize(run).cost_usd is None
    run.model("hello")
    assert "at least $0.000350 (1 call not fully priced)" in repr(summarize(run))


def test_a_span_that_repeats_its_childrens_tokens_is_not_counted_again():
    run = Run()
    run.add("agent", "all", usage=Usage(200, 20), model="gpt-4o")
    run.add("chain", "inner", parent=0)
    run.model("a", parent=1)
    run.model("b", parent=1)
    assert (summarize(run).tokens, summarize(run).cost_usd) == (220, pytest.approx(2 * CALL_USD))


def test_a_run_with_columns_is_summed_without_steps():
    summary = summarize(
        ColumnRun(kind=["x", "y", "y"], timestamp=["2025-01-01 00:00"] * 3, duration_s=[1, 9, 2])
    )
    assert (summary.counts, summary.duration_s) == ({"y": 2, "x": 1}, 9)


def test_an_empty_run_has_a_summary():
    assert "0 steps" in summarize(Run())._repr_html_()


def test_recorded_text_stays_text():
    run = Run()
    run.add("<i>", "x")
    run.tool("<script>", error="<img src=x>\ud800")
    html = summarize(run)._repr_html_()
    assert b"&lt;script&gt;" in html.encode()
    assert not any(tag in html for tag in ("<script", "<img", "<i>"))


def test_errors_that_tools_return_are_counted_and_shown():
    run = Run()
    run.tool("bash", {"stdout": "x" * 500, "stderr": "no such file", "exit_code": 2}, {"command": "cat a"})
    run.model("and now?", "Error: I am only a model")
    run.tool("bash", {"stdout": "3 errors fixed", "exit_code": 0}, {"command": "cat b"})
    summary = summarize(run)
    assert (summary.errors, summary.returned_errors, summary.flags) == (
        1,
        {0: "exit code 2: no such file"},
        [],
    )
    assert "errors step 0: bash returned exit code 2: no such file" in repr(summary)


def test_of_a_long_run_only_the_results_that_look_like_errors_are_loaded():
    run = Run()
    for page in range(2100):
        run.tool("fetch", "Error: gone" if page == 2090 else "fine", {"page": page})
    summary = summarize(run)
    assert summary.returned_errors == {2090: "Error: gone"} and run.loaded.count("output") == 1
    assert "not every result is read" in repr(summary)
