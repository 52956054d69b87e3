"""The buttons, on real recordings. The ledger proves what was paid."""

import pytest

from agentvcr_nb.views.timeline import Timeline
from tests.api.asking import View
from tests.browser.agents import REFUND


@pytest.fixture
def record(shell, folder):
    def recorded(flags=""):
        shell.run(REFUND)
        shell.run(f'%%record trace --quiet {flags}\nrun_agent("Refund order 992")')
        return View(Timeline(shell["trace"]))

    return recorded


def paid(folder):
    return (folder / "ledger.txt").read_text().split()


def lower_the_limit(view):
    view.ask(
        "act", "fork", 2, [view.draft(2, "state", lambda state: state["policy"].update(limit=50))], False
    )


def test_a_second_click_on_run_it_once_pays_nothing(record, folder):
    view = record()
    lower_the_limit(view)
    blocked = view.head["id"]
    assert view.head["held"]["why"] == "The recording has amount=120."
    for _ in range(2):
        view.ask("act", "approve", 3, [], False, run=blocked)
    assert (view.head["status"], paid(folder)) == ("ok", ["120", "50"])


def test_an_action_of_an_unknown_name_is_refused_and_pays_nothing(record, folder):
    view = record("--break issue_refund")
    assert "malformed" in view.reply("act", "carry on", 3, [], False)["error"]
    assert (view.head["status"], paid(folder)) == ("paused", [])


def test_a_blocked_branch_lists_its_relatives_what_really_ran_and_the_ways_on(record, shell):
    view = record()
    lower_the_limit(view)
    assert [run["status"] for run in view.ask("relatives")] == ["ok", "blocked"]
    assert view.ask("effects")["calls"][0]["call"] == "issue_refund(order_id='992', amount=120)"
    assert view.head["held"]["ways"].split()[0] == "branch.resume(output=...)"
    assert view.ask("stack", 1)[0]["function"] == "run_agent"


def test_a_late_click_does_not_pass_the_next_breakpoint(record, folder):
    view = record("--break tool_call")
    view.ask("act", "continue", 1, [], False)
    assert "no longer paused at step 1" in view.reply("act", "continue", 1, [], False)["error"]
    assert (view.head["held"]["step"], paid(folder)) == (3, [])


def test_a_state_edit_at_a_paused_model_call_is_checked_and_lands(record, folder):
    view = record("--break llm_call")
    drafts = [view.draft(0, "state", lambda state: state["policy"].update(limit=50))]
    assert view.ask("check", 0, drafts, False)["problems"] == []
    view.ask("act", "continue", 0, drafts, False)
    while view.head["status"] == "paused":
        view.ask("act", "continue", view.head["held"]["step"], [], False)
    assert (view.head["result"], paid(folder)) == ("'Refunded 50'", ["50"])


def test_a_comparison_puts_the_held_call_beside_the_one_that_ran(record):
    view = record()
    lower_the_limit(view)
    pair = view.ask("compare", view.head["parent"], None)["pairs"][1]
    assert (pair["a"]["index"], pair["b"]["look"]) == (3, "held")
    assert [(change["before"], change["after"]) for change in pair["changes"]] == [("120", "50")]


def test_a_model_reply_can_be_replaced(record):
    view = record()
    view.ask("act", "fork", 4, [view.draft(4, "output", lambda reply: reply.update(text="Done"))], False)
    assert view.head["result"] == "'Done'"


def test_a_capped_fork_goes_on(record):
    view = record()
    view.ask("act", "fork", 2, [view.draft(2, "options", lambda options: options.update(max_calls=0))], False)
    assert view.head["held"]["reason"] == "cap" and view.head["held"]["why"]
    assert view.ask("step", 2)["look"] == "held"
    view.ask("act", "retry", 2, [], False)
    assert view.head["status"] == "ok"


def test_showing_a_timeline_again_shows_its_own_run(record, shell):
    view = record()
    lower_the_limit(view)
    assert view.widget.run.parent == shell["trace"].id
    view.widget._repr_mimebundle_()
    assert view.widget.run is shell["trace"]
