"""Rules 2 and 7: edits are checked, land where they should, and stay with their branch."""

import sys

import pytest

import agentvcr_nb as vcr
from tests.notebooks import refund_agent

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


@pytest.mark.parametrize(
    ("at", "options", "message"),
    [
        (2, {"state": {"policy['limti']": 1}}, """Did you mean "policy['limit']"?"""),
        (2, {"state": {"polcy": {}}}, 'Did you mean "policy"?'),
        (2, {"state": {"policy['limit']": "50"}}, "force=True to change its type"),
        (2, {"state": {"messages[9]": {}}}, "messages has 3 items"),
        (2, {"state": {"client": None}}, "is a live OpenAI"),
        (2, {"state": {"client.timeout": 1}}, "is a live OpenAI"),
        (2, {"state": {"exit()": 1}}, "is not a path"),
        (2, {"state": {"policy['limit']": sys.stdin}, "force": True}, "cannot be stored"),
        (3, {"input": {"amont": 1}}, 'Did you mean "amount"?'),
        (3, {"input": {"note": 1}, "force": True}, "takes no argument 'note'"),
        (2, {"output": 7}, "not a model's reply"),
        (5, {"output": 7}, "end of the run"),
        (2, {"alow": ["x"]}, "Did you mean allow=?"),
        (2, {"state": "policy"}, "takes a dict"),
        (2, {"max_calls": "1"}, "takes a whole number"),
    ],
)
def test_a_bad_edit_is_refused_before_anything_runs(shell, server, at, options, message):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    with pytest.raises(vcr.EditError) as refused:
        trace.fork(at, **options)
    assert message in str(refused.value)
    assert (server.calls, len(vcr.runs())) == (3, 1)


def test_a_step_that_is_not_there_is_named(bank):
    with pytest.raises(vcr.VCRError, match="no step 7"):
        bank.record("ask('a')").fork(7)


AGENT = """
from collections import namedtuple
Pair = namedtuple("Pair", "a b")
class Agent:
    def __init__(self): self.limit = 1
    def run(self):
        word, pair, table, none = "w", Pair(1, 2), {7: "a", "7": "b"}, None
        def inner():
            return ask(f"{word} {tuple(pair)} {table} {none} {self.limit} {TOP}")
        ask("first")
        return inner()
TOP = 1
"""


@pytest.mark.parametrize("at", [0, 1])
@pytest.mark.parametrize(
    ("path", "new", "seen"),
    [
        ("word", "x", "X ("),
        ("pair.b", 9, "(1, 9)"),
        ("table[7]", "z", "{7: 'Z', '7': 'B'}"),
        ("table['7']", "z", "{7: 'A', '7': 'Z'}"),
        ("none", [1], "} [1] "),
        ("self.limit", 2.5, " 2.5 1"),
        ("TOP", 3, " 1 3"),
    ],
)
def test_a_state_edit_lands_and_stays_with_its_branch(bank, at, path, new, seen):
    bank.run(AGENT)
    trace = bank.record("Agent().run()")
    branch = trace.fork(at, state={path: new})
    assert seen in branch.result and seen not in trace.result
    assert branch.replay().result == branch.fork(1).result == branch.fork(0).result == branch.result
    assert (bank["TOP"], sys.gettrace()) == (1, None)


def test_force_adds_a_key_or_changes_a_type(bank):
    trace = bank.record("d = {'a': 1}\nask(str(d))")
    assert trace.fork(0, state={"d['b']": 2, "d['a']": "x"}, force=True).result == "{'A': 'X', 'B': 2}"


def test_an_edit_that_changes_nothing_or_does_not_land_is_reported(bank):
    bank.run("def agent():\n    limit = 5\n    prompt = f'{limit}'\n    ask('a')\n    return ask(prompt)")
    trace = bank.record("agent()")
    assert "changed nothing in the next request" in trace.fork(1, state={"limit": 6}).warnings[0]
    bank.run("def agent():\n    limit = 4\n    ask('a')\n    return ask('5')")
    assert "did not land" in trace.fork(1, state={"limit": 6}).warnings[0]


def test_an_input_edit_leaves_the_agents_own_objects_alone(bank):
    bank.run(
        "@vcr.tool(safe=True)\ndef total(order, *extra, scale=1, **rest): return order['n'] * scale, rest"
    )
    trace = bank.record("order = {'n': 1}\ntotal(order, note='a'), order")
    assert trace[0].input == {"order": {"n": 1}, "scale": 1, "note": "a"}
    branch = trace.fork(0, input={"order['n']": 2, "scale": 10, "note": "b"})
    assert branch.result == branch.replay().result == ((20, {"note": "b"}), {"n": 1})


def test_model_options_hold_from_the_fork_point_on_and_in_later_branches(shell, server):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    branch = trace.fork(2, model="other", system="limit 500", params={"temperature": 0.5}, seed=3)
    branch.fork(4)
    for request in server.requests[3:]:
        sent = (request["model"], request["messages"][0]["content"], request["temperature"], request["seed"])
        assert sent == ("other", "limit 500", 0.5, 3)
    assert (server.calls, branch.replay().status) == (6, "ok")
    assert [step.model for step in branch if step.model] == ["gpt-4o-mini", "other", "other"]


def test_a_models_reply_can_be_written_by_hand(shell, server, ledger):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    assert trace.fork(0, output="No.").result == "No."
    call = {"name": "issue_refund", "arguments": {"order_id": "1", "amount": 3}}
    assert trace.fork(0, output={"tool_calls": [call]}).blocked.input == call["arguments"]
    assert (server.calls, ledger.lines) == (3, ["992 120"])


def test_a_finished_trace_never_changes(bank):
    trace = bank.record("kept = [pay(1)]\nask('a')\nkept")
    trace[0].output["paid"] = trace.state_at(1)["kept"][0]["paid"] = trace.result[0]["paid"] = 9
    bank.run("kept.clear()")
    branch = trace.fork(0, output={"paid": 2})
    assert trace[0].output == trace.state_at(1)["kept"][0] == trace.result[0] == {"paid": 1}
    (edit,) = vcr.load(branch.id).edits
    assert (edit.kind, edit.before, edit.after, trace.edits) == ("output", {"paid": 1}, {"paid": 2}, [])
    assert edit.who and edit.when >= trace.started


def test_a_value_that_holds_a_handle_can_be_replaced(bank):
    trace = bank.record("box = {'lock': threading.Lock()}\nask(str(len(box)))")
    assert trace.fork(0, state={"box": {}}).result == "0"


def test_an_index_from_the_end_means_the_list_as_it_is_at_that_step(bank):
    trace = bank.record("said = ['b']\nask('x')\nsaid.append('b')\nask(''.join(said))")
    assert trace.fork(1, state={"said[-1]": "z"}).result == "BZ"
