"""Record, edit, fork, block, allow, compare and break, without leaving the cell's output."""

import re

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
    expect(widget.root.get_by_role("list", name="Tree of forks").get_by_role("listitem")).to_have_count(2)
    expect(widget.button("Compare with trace")).to_have_attribute("aria-pressed", "true")
    comparison = widget.root.get_by_role("region", name="Comparison")
    expect(comparison).to_contain_text("They part at step 2")
    expect(comparison.locator("del").first).to_have_text("500")
    expect(comparison.locator("ins").first).to_have_text("50")
    expect(comparison.locator(".whole")).to_contain_text(["Refunded 120", "Refunded 50"])
    expect(comparison.get_by_role("table", name="Totals").get_by_role("row")).to_contain_text(
        ["Tokens", "$", "$"]
    )


def test_an_edit_of_the_held_call_is_what_gets_paid(jupyter, record):
    widget = record()
    fork_with_a_lower_limit(widget)
    widget.button("Edit the call").click()
    widget.type("Input", '{"order_id": "992", "amount": 3')
    widget.button("Run it once").click()
    expect(widget.root).to_contain_text("Nothing has run. Invalid JSON")
    widget.type("Input", {"order_id": "992", "amount": 30})
    expect(widget.held).to_contain_text("With your 1 edit: issue_refund(order_id='992', amount=30)")
    widget.button("Run it once").click()
    expect(widget.root).to_contain_text("Result 'Refunded 30'")
    assert ledger(jupyter) == ["120", "30"]


def test_a_fork_does_not_leave_out_the_edits_of_another_step(jupyter, record):
    widget = record()
    calls = jupyter.value("demo.server().calls")
    widget.scrub(2)
    widget.edit_variable("policy", {"limit": 50})
    widget.scrub(0)
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Nothing has run. Step 2 has edits")
    assert jupyter.value("demo.server().calls") == calls
    widget.button("Go to step 2").click()
    widget.button("Fork").click()
    expect(widget.held).to_contain_text("amount=50")
    assert jupyter.value("demo.server().calls") == calls + 1


def test_a_state_edit_that_comes_too_late_is_not_paid_for(jupyter, record):
    widget = record()
    calls = jupyter.value("demo.server().calls")
    widget.scrub(2)
    widget.edit_variable("task", '"Refund order 1"')
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Nothing has run. The edit of task comes too late for step 2")
    expect(widget.button("Run it anyway")).to_be_visible()
    assert jupyter.value("demo.server().calls") == calls


def test_a_double_click_approves_one_call_and_a_second_view_learns_of_it(jupyter):
    jupyter.run(REFUND)
    jupyter.run('%%record trace --quiet\nrun_agent("Refund order 992"), run_agent("Refund order 7")')
    first = Widget(jupyter.run("(held := trace.fork(0, system='The limit is 50.'))"))
    second = Widget(jupyter.run("vcr.load(held.id)"))
    refunds = second.held.get_by_role("listitem").filter(has_text="issue_refund")
    expect(refunds).to_have_count(2)
    first.button("Run it once").click()
    expect(first.held).to_contain_text("Blocked at step 8")
    expect(first.held).to_contain_text("The recording has amount=120")
    # However late it comes, the browser counts the second click of a double click as such.
    expect(first.button("Run it once")).to_be_enabled()
    first.button("Run it once").dispatch_event("click", {"detail": 2})
    expect(refunds).to_have_count(3)
    expect(second.held).to_contain_text("It has been approved")
    expect(second.button("Run it once")).to_have_count(0)
    assert (jupyter.value("len(vcr.runs(parent=held.id))"), ledger(jupyter)) == (1, ["120", "120", "50"])
    expect(first.held).to_contain_text("Blocked at step 8")

    first.button("Rename").click()
    first.root.get_by_role("textbox", name="Name").fill("strict")
    first.button("Save the name").click()
    first.button("Run it once").dblclick()
    expect(first.root).to_contain_text("Forked from trace at step 0, with 2 approvals")
    first.tab("Branches")
    branches = first.root.get_by_role("list", name="Tree of forks").get_by_role("listitem")
    expect(branches).to_have_text([re.compile("^trace"), re.compile("strict.*2 approvals")])
    assert ledger(jupyter) == ["120", "120", "50", "50"]


def test_a_pause_that_has_gone_on_offers_no_continue(jupyter, record):
    widget = record("--break llm_call")
    expect(widget.button("Continue")).to_be_visible()
    jupyter.run("""trace.resume(state={"policy['limit']": 50}).abort();""")
    expect(widget.held).to_contain_text("It has gone on as branch")
    expect(widget.button("Continue")).to_have_count(0)


def test_long_python_is_whole_and_forks_its_own_run_after_a_new_recording(jupyter, record):
    widget, prompt = record(), "Be kind. " * 3000
    first = jupyter.value("trace.id")
    widget.scrub(4)
    widget.tab("Edit")
    widget.tab("Options")
    widget.type("Options", {"system": prompt})
    widget.button("Fork").click()
    python = widget.root.locator(".outcome .python code")
    expect(python).to_contain_text("Be kind. ')")
    record("--quiet")
    jupyter.run(python.text_content())
    assert jupyter.value("[branch.parent, branch[4].messages[0]['content']]") == [first, prompt]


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
    expect(widget.editor("Result")).to_contain_text('"refunded": 120')
    widget.type("Result", {"refunded": 7})
    widget.button("Run it once").click()
    expect(widget.root).to_contain_text("Nothing has run. A result has been typed")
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
