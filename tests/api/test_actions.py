"""The buttons, on real recordings. The ledger proves what was paid."""

import json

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
    view.ask("act", "approve", 3, [], False, run=blocked)
    assert "approved already" in view.reply("act", "approve", 3, [], False, run=blocked)["error"]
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


pytestmark = pytest.mark.filterwarnings("ignore:.*(changed nothing in the next|after an effect differed)")


ACCEPTED = {"ticket": "t", "answer": None}


def press(view, action, index, drafts=(), run=None, **more):
    question = {"type": "act", "action": action, "index": index, "drafts": list(drafts), "force": False}
    return view.send({"ticket": "t", "run": run or view.head["id"], "question": {**question, **more}})


def amount(view, value):
    return view.draft(3, "input", lambda given: given.update(amount=value))


def shown_python(view):
    return json.loads(view.widget._scene_json).get("code") or view.ask("recipe")


@pytest.mark.parametrize("by", ["the model", "an edit of the input"])
def test_an_approval_pays_the_amount_as_it_was_edited(record, folder, by):
    view = record()
    if by == "the model":
        lower_the_limit(view)
    else:
        press(view, "fork", 3, [amount(view, 53)])
    drafts = [amount(view, 30)]
    assert view.ask("check", 3, drafts, False)["call"] == "issue_refund(order_id='992', amount=30)"
    press(view, "approve", 3, drafts)
    assert (view.head["result"], paid(folder)) == ("'Refunded 30'", ["120", "30"])


def test_an_approval_is_refused_beside_an_edit_that_it_cannot_apply(record, folder):
    view = record()
    lower_the_limit(view)
    refusals = {
        "Invalid JSON": {"target": "input", "path": "", "text": '{"amount": 30'},
        "A result has been typed": view.draft(3, "output", lambda result: result.update(refunded=1)),
        "Apply the edits first": view.draft(3, "state", lambda state: state["policy"].update(limit=30)),
    }
    for said, draft in refusals.items():
        assert said in press(view, "approve", 3, [draft])["error"]
    assert (view.head["status"], paid(folder)) == ("blocked", ["120"])


def test_a_second_view_learns_of_an_approval_and_cannot_pay_another_amount(record, folder):
    view = record()
    lower_the_limit(view)
    second = View(Timeline(view.widget.run))
    press(view, "approve", 3)
    assert (second.head["held"]["isSettled"], second.head["held"]["sequel"]) == (True, view.head["id"])
    assert "approved already" in press(second, "approve", 3, [amount(second, 30)])["error"]
    assert paid(folder) == ["120", "50"]


def test_an_approval_is_refused_if_another_call_has_run_since_the_list_was_drawn(record, folder, shell):
    view = record()
    lower_the_limit(view)
    seen = view.ask("effects")["total"]
    shell.run("trace.fork(3, input={'amount': 7}, allow=['issue_refund'])")
    assert "Look at the list again" in press(view, "approve", 3, effectsSeen=seen)["error"]
    assert paid(folder) == ["120", "7"]
    press(view, "approve", 3, effectsSeen=view.ask("effects")["total"])
    assert paid(folder) == ["120", "7", "50"]


def test_a_pause_that_has_gone_on_as_another_run_does_not_go_on_again(record, folder, shell):
    view = record("--break llm_call")
    paused = view.head["id"]
    shell.run("""branch = trace.resume(state={"policy['limit']": 50})""")
    calls = shell["demo"].server().calls
    assert (view.head["status"], view.head["held"]["isSettled"]) == ("paused", True)
    assert shell["branch"].id in press(view, "continue", 0, run=paused)["error"]
    assert shell["demo"].server().calls == calls


BUILT_IN = """
PROMPT = "You handle refunds, up to a limit of 500."
def run_agent(task, limit=500):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": task}]
    for _ in range(2):
        client.chat.completions.create(model=model, tools=TOOLS, messages=messages)
    return issue_refund("992", limit)
"""


@pytest.mark.parametrize(("name", "value"), [("PROMPT", "Refund nothing."), ("task", "Refund order 1")])
def test_a_state_edit_that_comes_too_late_pays_for_nothing_unless_the_user_insists(
    shell, folder, name, value
):
    shell.run(REFUND + BUILT_IN)
    view, server = View(Timeline(shell.record('run_agent("Refund order 992")'))), shell["demo"].server()
    calls, drafts = server.calls, [view.draft(1, "state", lambda state: state.update({name: value}))]
    assert f"{name} comes too late for step 1" in press(view, "fork", 1, drafts)["answer"]
    assert (server.calls, len(view.ask("relatives")), shell["PROMPT"][:3]) == (calls, 1, "You")
    assert press(view, "fork", 1, drafts, anyway=True)["answer"] is None
    assert server.calls == calls + 1


def test_a_state_edit_whose_path_never_comes_is_refused(shell, folder):
    shell.run(REFUND)
    shell.run(
        "import time\ndef ask():\n    began = time.perf_counter_ns()\n"
        "    client.chat.completions.create(model=model, messages=[{'role': 'user', 'content': 'Hi'}])"
    )
    view, server = View(Timeline(shell.record("ask()"))), shell["demo"].server()
    calls, drafts = server.calls, [view.draft(0, "state", lambda state: state.update(began=0))]
    assert "began cannot land" in press(view, "fork", 0, drafts, anyway=True)["error"]
    assert server.calls == calls


def test_a_variable_that_a_paused_call_was_given_is_not_taken_for_its_amount(shell, folder):
    shell.run(REFUND + BUILT_IN)
    shell.run(
        '%%record trace --quiet --tools issue_refund --break issue_refund\nrun_agent("Refund order 992")'
    )
    view = View(Timeline(shell["trace"]))
    drafts = [view.draft(2, "state", lambda state: state.update(limit=30))]
    assert "still has 500" in press(view, "continue", 2, drafts)["answer"]
    assert (view.head["status"], paid(folder)) == ("paused", [])


def test_a_given_result_starts_from_the_recorded_one(record):
    view = record()
    lower_the_limit(view)
    assert json.loads(view.ask("document", 3, "output", "")["text"]) == {"refunded": 120}


def test_the_python_is_whole_and_stays_with_its_run_when_the_name_is_recorded_again(record, shell):
    view, prompt = record(), "The limit is 50. " + "Be kind. " * 3000
    first = shell["trace"].id
    press(view, "fork", 4, [view.draft(4, "options", lambda options: options.update(system=prompt))])
    shell.run("del vcr")
    code = shown_python(view)
    shell.run('%%record trace --quiet\nrun_agent("Refund order 7")\n')
    for python in (code, view.ask("check", 4, [], False, run=first)["code"]):
        shell.run(python)
        assert shell["branch"].parent == first
    shell.run(code)
    assert shell["branch"][4].messages[0]["content"] == prompt


TWO_REFUNDS = 'run_agent("Refund order 992"), run_agent("Refund order 7")'


def test_the_python_of_an_approval_does_not_approve_the_next_call(shell, folder):
    shell.run(REFUND)
    view = View(Timeline(shell.record(TWO_REFUNDS)))
    press(
        view, "fork", 0, [view.draft(0, "options", lambda options: options.update(system="The limit is 50."))]
    )
    press(view, "approve", 3)
    shell.run(shown_python(view))
    assert (shell["branch"].blocked.step, paid(folder)) == (8, ["120", "120", "50"])


def test_a_chain_of_approvals_is_one_branch_under_the_name_that_it_was_given(shell, folder):
    shell.run(REFUND)
    trace = shell.record(TWO_REFUNDS)
    view = View(Timeline(trace))
    press(
        view, "fork", 0, [view.draft(0, "options", lambda options: options.update(system="The limit is 50."))]
    )
    view.ask("rename", "strict")
    press(view, "approve", 3)
    press(view, "approve", 8)
    _, branch = view.ask("relatives")
    assert (branch["name"], branch["parent"], branch["forkedAt"], branch["approvals"]) == (
        "strict",
        trace.id,
        0,
        2,
    )
    assert (view.head["title"], view.head["origin"]["id"]) == ("strict", trace.id)
    compared = view.ask("compare", trace.id, None)
    assert [(each["name"], each["calls"]) for each in compared["totals"]] == [("trace", 6), ("strict", 6)]
    assert ["Refunded 120", "Refunded 50"] in [pair.get("replies") for pair in compared["pairs"]]


def test_the_header_has_the_runs_own_notes_and_scores(record, shell):
    view = record()
    view.ask("add_note", "Too much.", None)
    view.ask("add_note", "Here.", 3)
    shell.run("trace.score('reward', 0.5); trace.score('risk', 1, step=3)")
    assert [(each["score"], each["text"]) for each in view.head["remarks"]] == [
        ("reward", "0.5"),
        (None, "Too much."),
    ]
    assert [(note.text, note.step) for note in shell["trace"].notes] == [("Too much.", None), ("Here.", 3)]


TYPED = """
import collections, dataclasses, datetime, decimal, enum, pydantic
class Tier(enum.Enum): FREE, GOLD = 1, 2
@dataclasses.dataclass(frozen=True)
class Order: amount: decimal.Decimal; tier: Tier
class Customer(pydantic.BaseModel): since: datetime.date; tier: Tier
customer = Customer(since="2020-01-02", tier=Tier.FREE)
@vcr.tool(safe=True)
def quote(order, rate): return Order(order.amount * rate, order.tier)
"""


@pytest.mark.parametrize(
    ("target", "path", "typed", "result"),
    [
        ("state", "customer", {"since": "2021-03-04", "tier": "GOLD"}, "10 FREE 2021 GOLD"),
        ("state", "customer.tier", "GOLD", "10 FREE 2020 GOLD"),
        ("input", "", {"order": {"amount": "7", "tier": "GOLD"}, "rate": "3"}, "21 GOLD 2020 FREE"),
        ("input", "order.amount", 1.5, "3.0 FREE 2020 FREE"),
        ("output", "", {"amount": "1", "tier": "GOLD"}, "1 GOLD 2020 FREE"),
    ],
)
def test_typed_fields_of_objects_are_edited_and_the_python_does_the_same(shell, target, path, typed, result):
    shell.run("import agentvcr_nb as vcr" + TYPED)
    trace = shell.record(
        "got = quote(Order(decimal.Decimal(5), Tier.FREE), decimal.Decimal(2))\n"
        "f'{got.amount} {got.tier.name} {customer.since.year} {customer.tier.name}'"
    )
    view = View(Timeline(trace))
    assert press(view, "fork", 0, [{"target": target, "path": path, "text": json.dumps(typed)}]) == ACCEPTED
    shell.run(shown_python(view))
    assert view.widget.run.result == shell["branch"].result == result
