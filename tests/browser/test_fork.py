"""Record, edit, fork, block, allow, compare and break, without leaving the cell's output."""

import pytest
from playwright.sync_api import expect

from tests.browser.agents import REFUND
from tests.browser.widget import Widget


@pytest.fixture
def record(jupyter):
    jupyter.run(REFUND)
    return lambda flags="": Widget(jupyter.run(f'%%record trace {flags}\nrun_agent("Refund order 992")'))


def ledger(jupyter):
    return (jupyter.folder / "ledger.txt").read_text().split()


def fork_with_a_lower_limit(widget):
    widget.scrub(2)
    widget.edit_variable("policy", {"limit": 50})
    expect(widget.root.get_by_role("list", name="Edits", exact=True)).to_contain_text("500 → 50")
    widget.button("Fork").click()
    expect(widget.held).to_contain_text("issue_refund(order_id='992', amount=50)")


def test_a_fork_blocks_at_the_refund_and_pays_only_when_told(jupyter, record):
    widget = record()
    calls = jupyter.value("demo.server().calls")
    fork_with_a_lower_limit(widget)
    expect(widget.held.get_by_role("list")).to_contain_text("issue_refund(order_id='992', amount=120)")
    expect(widget.root).to_contain_text("calling issue_refund")
    assert (ledger(jupyter), jupyter.value("demo.server().calls")) == (["120"], calls + 1)

    widget.button("Run it once").click()
    expect(widget.root).to_contain_text("Result 'Refunded 50'")
    assert ledger(jupyter) == ["120", "50"]

    widget.tab("Branches")
    expect(widget.root.get_by_role("list", name="Tree of forks").get_by_role("listitem")).to_have_count(3)
    widget.button("Compare with trace").click()
    comparison = widget.root.get_by_role("region", name="Comparison")
    expect(comparison).to_contain_text("They part at step 2")
    expect(comparison.locator("del").first).to_have_text("500")
    expect(comparison.locator("ins").first).to_have_text("50")


def test_a_refund_whose_code_has_changed_is_not_paid_again(jupyter, record):
    widget = record()
    widget.scrub(3)
    touched = widget.root.get_by_role("list", name="Touched")
    expect(touched).to_have_text(f"wrote {jupyter.folder / 'ledger.txt'}")
    jupyter.run("def issue_refund(order_id, amount): 1 / 0\nFUNCTIONS['issue_refund'] = issue_refund")
    widget.scrub(2)
    widget.button("Fork").click()
    expect(widget.held).to_contain_text("its code has changed")
    expect(widget.button("Run it a second time")).to_be_visible()
    widget.button("Use the old result").click()
    expect(widget.root).to_contain_text("Result 'Refunded 120'")
    assert ledger(jupyter) == ["120"]


def test_a_given_result_pays_nothing_and_the_python_shown_does_the_same(jupyter, record):
    widget = record()
    fork_with_a_lower_limit(widget)
    widget.button("Give a result").click()
    widget.type("Result", {"refunded": 7})
    widget.button("Go on with this result").click()
    expect(widget.root).to_contain_text("Result 'Refunded 7'")
    jupyter.run(widget.root.locator(".outcome .python code").inner_text())
    assert (jupyter.value("branch.result"), ledger(jupyter)) == ("Refunded 7", ["120"])


def test_a_refused_edit_runs_nothing_and_keeps_what_was_typed(jupyter, record):
    widget = record()
    calls = jupyter.value("demo.server().calls")
    widget.scrub(2)
    widget.edit_variable("policy", '{"limit": 5,')
    expect(widget.inspector.get_by_role("alert")).to_contain_text("Invalid JSON at line 1")
    widget.type("State", '{"limit": "low"}')
    expect(widget.inspector.get_by_role("alert")).to_contain_text("is an int")
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Nothing has run")
    widget.scrub(0)
    widget.scrub(2)
    expect(widget.editor("State")).to_have_text('{"limit": "low"}')
    assert jupyter.value("demo.server().calls") == calls


def test_a_breakpoint_holds_the_call_for_an_edit_a_step_and_the_rest(jupyter, record):
    widget = record("--break issue_refund")
    expect(widget.held).to_contain_text("Paused at step 3")
    assert ledger(jupyter) == []
    widget.button("Edit the call").click()
    widget.type("Input", {"order_id": "992", "amount": 60})
    expect(widget.inspector).to_contain_text("trace.resume(input={'amount': 60})")
    widget.button("Step once").click()
    expect(widget.held).to_contain_text("Paused at step 4")
    widget.button("Continue").click()
    expect(widget.root).to_contain_text("Result 'Refunded 60'")
    assert (ledger(jupyter), jupyter.value("trace.status")) == (["60"], "ok")


def test_a_paused_run_can_be_aborted(jupyter, record):
    widget = record("--break issue_refund")
    widget.button("Abort").click()
    expect(widget.status).to_have_text("interrupted")
    assert ledger(jupyter) == []


def test_a_run_that_python_resumes_goes_on_in_the_view(jupyter, record):
    widget = record("--break issue_refund")
    expect(widget.status).to_have_text("paused")
    jupyter.run("trace.resume();")
    expect(widget.status).to_have_text("ok")


def test_the_editor_works_alone(jupyter, record):
    record("--quiet")
    widget = Widget(jupyter.run("(editor := trace.editor(3))"))
    widget.tab("Output")
    widget.type("Output", {"refunded": 7})
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Result 'Refunded 7'")
    assert jupyter.value("editor.run.forked_at") == 3


def test_the_list_of_runs_opens_one(jupyter, record):
    record("--quiet")
    widget = Widget(jupyter.run("vcr.runs()"))
    widget.root.get_by_role("searchbox", name="Find a run").fill(jupyter.value("trace.id"))
    expect(widget.root.get_by_role("row")).to_have_count(2)
    widget.button("trace").click()
    widget.scrub(3)
    expect(widget.inspector).to_contain_text("issue_refund")
