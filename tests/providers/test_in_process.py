"""`@vcr.llm`: a model that is a Python function."""

import pytest

MODEL = """
def count():
    with open("ledger.txt", "a") as ledger:
        ledger.write("generated\\n")

@vcr.llm(name="tiny")
def generate(messages, temperature=0.0, seed=None):
    count()
    return f"{messages[0]['content']} at {temperature}, {seed}"

@vcr.llm
def spell(prompt):
    count()
    yield from prompt.upper()

@vcr.llm
async def choose(messages):
    count()
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 5}'}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}

ASKED = [{"role": "user", "content": "Hi"}]
"""


@pytest.fixture(autouse=True)
def model(shell):
    shell.run(MODEL)


def test_it_is_a_model_step_that_is_served_in_a_replay_and_live_in_a_fork(shell, ledger):
    trace = shell.record("generate(ASKED)")
    [step] = trace
    assert (step.kind, step.name, step.text) == ("llm_call", "tiny", "Hi at 0.0, None")
    assert step.messages == shell["ASKED"]
    assert (trace.replay().result, len(ledger.lines)) == (trace.result, 1)
    assert (trace.fork(0, output="Bye").result, len(ledger.lines)) == ("Bye", 1)
    branch = trace.fork(0, system="Be brief", params={"temperature": 1.0}, seed=7)
    assert (branch.result, len(ledger.lines)) == ("Be brief at 1.0, 7", 2)
    assert shell["ASKED"] == [{"role": "user", "content": "Hi"}]


def test_a_generator_is_a_stream(shell, ledger):
    trace = shell.record("list(spell('abc'))")
    assert (trace[0].text, trace[0].messages) == ("ABC", [{"role": "user", "content": "abc"}])
    assert (trace.replay().result, len(ledger.lines)) == (["A", "B", "C"], 1)
    assert "".join(trace.fork(0, output="Bye").result) == "Bye"


def test_a_chat_message_shows_its_tool_calls_and_output_is_returned_as_given(shell, ledger):
    trace = shell.record("await choose(ASKED)")
    assert trace[0].tool_calls == [{"id": "1", "name": "pay", "arguments": {"amount": 5}}]
    branch = trace.fork(0, output={"role": "assistant", "content": "No"})
    assert (branch.result, branch[0].text) == ({"role": "assistant", "content": "No"}, "No")
    assert len(ledger.lines) == 1


def test_an_override_that_the_function_cannot_take_is_reported(shell):
    branch = shell.record("list(spell('abc'))").fork(0, params={"temperature": 1.0})
    assert "changed nothing" in branch.warnings[0]
