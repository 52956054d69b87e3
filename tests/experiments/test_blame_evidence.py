"""Blame compares each fork's replies with the recording's, and can be limited to a role."""

import json
import uuid

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.experiments.parting import Recording
from tests.analysis.scripted import Run

DIALOGUE = """
    import itertools, uuid

    @vcr.llm
    def chat(messages):
        return ANSWER(messages[0]["content"], int(messages[1]["content"]))

    def talk():
        said = []
        for turn in range(8):
            system = "You are a customer." if turn % 2 else "You are a support agent."
            said.append(chat([{"role": "system", "content": system}, {"role": "user", "content": str(turn)}]))
        return said
"""


def is_good(trace):
    return "bad" not in json.dumps(trace.result)


@pytest.fixture
def spoiled(shell):
    """Records a dialogue that goes wrong at one turn. The agent has the even turns."""

    def make(turn, again="'good'", first="'bad' if turn == {turn} else 'good'"):
        shell.run(DIALOGUE)
        shell.run(f"ANSWER = lambda system, turn: {first.format(turn=turn)}")
        trace = shell.record("talk()")
        shell.run(f"ANSWER = lambda system, turn: {again}")
        return trace

    return make


def test_a_mistake_that_is_repeated_only_in_forks_from_its_own_step_is_still_found(
    spoiled, shell, monkeypatch
):
    asked = []

    def answer(turn):
        is_first_of_a_fork = asked[-1:] != [turn - 1]
        asked.append(turn)
        return "bad" if turn == 5 and is_first_of_a_fork and asked.count(5) < 6 else "good"

    monkeypatch.setattr(uuid, "answer", answer, raising=False)  # a module is not rewound by a fork
    trace = spoiled(5, "uuid.answer(turn)")
    found = trace.blame(is_good, progress=False)
    assert found.step.index == trace.diff(found.recovered).first == 5
    assert set(found.forks.query("passed").parted) == {5}
    assert found.df.set_index("step").mended.to_dict() == {
        at: (at == 5) * found.forks.passed.sum() for at in range(8)
    }


def test_a_fresh_id_in_a_reply_is_no_difference(spoiled):
    ticket = " + ' ticket ' + str(uuid.uuid4())"
    trace = spoiled(6, "'good'" + ticket, "('bad' if turn == {turn} else 'good')" + ticket)
    found = trace.blame(is_good, progress=False)
    assert found.step.index == 6 and set(found.forks.parted.dropna()) == {6}


def test_a_field_beside_a_local_models_text_is_a_difference_but_its_timing_is_not(spoiled):
    reply = "dict(content='ok', eval_duration=id(object()) + turn * len(system), mood={})"
    trace = spoiled(3, reply.format("'good'"), reply.format("'bad' if turn == {turn} else 'good'"))
    found = trace.blame(is_good, system_append="Be brief.", progress=False)
    assert found.step.index == 3 and set(found.forks.parted.dropna()) == {3}


def test_forks_that_pass_with_the_recorded_replies_blame_no_step(spoiled):
    trace = spoiled(None)
    found = trace.blame(lambda run: run.id != trace.id, progress=False)
    assert (found.verdict, found.step) == ("undecided", None)
    assert "no reply had made them differ" in found.stopped and "likeliest" not in repr(found)


@pytest.mark.parametrize("role", ["customer", 1])
def test_a_role_limits_the_suspects_and_the_forks(spoiled, role):
    found = spoiled(3).blame(is_good, role=role, progress=False)
    assert (found.step.index, found.df.step.tolist()) == (3, [1, 3, 5, 7])
    assert set(found.forks["at"]) <= {1, 3, 5, 7}


def test_the_mistake_of_another_role_is_not_put_on_the_call_before_it(spoiled):
    found = spoiled(3).blame(is_good, role="agent", progress=False)
    assert (found.verdict, found.step) == ("undecided", None)
    assert "step 3, whose role is 'customer'" in found.stopped and "likeliest" not in repr(found)


def test_an_edit_reaches_only_the_role_that_is_blamed(spoiled):
    trace = spoiled(4, "'bad' if turn == 4 and 'twice' not in system else 'good'")
    found = trace.blame(is_good, role=trace[0], system_append="Check twice.", progress=False)
    assert found.step.index == 4
    edited = {step.role for step in found.recovered if "twice" in step.messages[0]["content"]}
    assert edited == {"agent"}


def test_an_unknown_role_is_refused(spoiled):
    with pytest.raises(vcr.VCRError, match="no role 'custmer'"):
        spoiled(3).blame(is_good, role="custmer")


def test_a_request_that_was_sent_again_after_a_rate_limit_is_no_difference():
    run, fork = Run(), Run()
    fork.model("a", error="HTTP 429", data={"url": "http://127.0.0.1/v1"})
    for each, last in ((run, "bad"), (fork, "good")):
        each.model("a", "fine")
        each.model("b", last)
    assert Recording(run).parting(fork, 0) == (1, True)


def test_calls_side_by_side_are_paired_by_what_they_ask():
    run, fork = Run(), Run()
    for each, order, last in ((run, "ab", "bad"), (fork, "ba", "good")):
        for lane, question in enumerate(order):
            each.model(question, f"about {question}", at=0, lane=f"worker {lane}")
        each.model("c", last)
    assert Recording(run).parting(fork, 0) == (2, True)


def test_a_tool_that_holds_a_model_call_is_not_taken_for_the_difference():
    run, fork = Run(), Run()
    for each, said in ((run, "bad"), (fork, "good")):
        each.tool("delegate", said)
        each.model("a", said, parent=0)
    assert Recording(run).parting(fork, 0) == (1, True)


def test_a_fork_that_makes_another_call_or_none_parts_by_no_reply():
    run, other, short = Run(), Run(), Run()
    for each in (run, other, short):
        each.model("a", "fine")
    run.tool("pay")
    other.tool("ask")
    assert [Recording(run).parting(fork, 0) for fork in (other, short, run)] == [
        (1, False),
        (1, False),
        (2, False),
    ]
