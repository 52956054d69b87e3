"""Which prompt a model call belongs to, and edits that are for one of them."""

import warnings

import anthropic
import openai
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.data.roles import Roles, Voice
from agentvcr_nb.demo import ScriptedServer

POLICY = "# Policy\nRefund at most 50. Ask for the order first."
RULES = "Rules: say one line at a time. Do not give away all of the instruction at once. End with STOP."
TOOLS = [{"type": "function", "function": {"name": "wire", "parameters": {"type": "object"}}}]


def voice(system="", opening="hi", tools=(), site="chat+1", agent=None):
    return Voice(system, opening, tools, site, agent)


def customer(instruction):
    return f"You are a user interacting with an agent.\nInstruction: {instruction}\n{RULES}"


CASES = {
    "two short prompts through one helper": (
        [voice("You are the AGENT."), voice("You are the CUSTOMER."), voice("You are the AGENT.", "more")],
        ["agent", "customer", "agent"],
    ),
    "a template that is filled in anew": (
        [voice(customer("Cancel order 7.")), voice(POLICY, tools=("wire",)), voice(customer("Fly to Oslo."))],
        ["user", "agent", "user"],
    ),
    "a prompt with the time in it": (
        [voice("It is 12:01. Be brief.", "a"), voice("It is 12:02. Be brief.", "b")],
        ["assistant", "assistant"],
    ),
    "two sides that share their rules": (
        [voice(f"You are Player 1. {RULES}"), voice(f"You are Player 2. {RULES}")],
        ["player 1", "player 2"],
    ),
    "two sides that do not say who they are": (
        [voice(f"Argue for it. {RULES}"), voice(f"Argue against it. {RULES}")],
        ["assistant", "assistant (2)"],
    ),
    "a stock prompt in two parts of a program": (
        [
            voice("You are a helpful assistant.", "task", ("wire",), "act+3"),
            voice("You are a helpful assistant.", "summary", (), "summarise+1"),
        ],
        ["agent", "assistant"],
    ),
    "a last call without the tools": (
        [voice(POLICY, tools=("wire",)), voice(POLICY, site="chat+9")],
        ["agent", "agent"],
    ),
    "no system prompt at all": (
        [voice(opening="one"), voice(opening="two"), voice(opening="Grade this answer.", site="grade+1")],
        ["assistant", "assistant", "judge"],
    ),
    "a conversation that the provider keeps": (
        [voice(POLICY, tools=("wire",)), voice(opening="{}", tools=("wire",), site="chat+8")],
        ["agent", "agent"],
    ),
    "a handoff, with the same history": (
        [voice("Route it.", tools=("to_billing",), agent="Triage"), voice("Bill it.", agent="Billing")],
        ["Triage", "Billing"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_roles_are_told_from_prompts_tools_and_sites(case):
    voices, expected = CASES[case]
    roles = Roles()
    assert [roles.of(each) for each in voices] == expected


@pytest.fixture
def talk(folder):
    """A recorded conversation of customer, agent, embedding, customer and agent, and its server."""
    with ScriptedServer(lambda messages: f"line {len(messages)}") as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")

        def chat(system, said, **more):
            messages = [
                {"role": "system", "content": system},
                *({"role": "user", "content": s} for s in said),
            ]
            return client.chat.completions.create(model="small", messages=messages, **more).choices[0].message

        @vcr.track
        def episode():
            said = ["Hi!"]
            for turn in range(2):
                said.append(chat(customer("Get 120 back."), said).content)
                said.append(chat(POLICY, said[1:], tools=TOOLS).content)
                if turn == 0:
                    client.embeddings.create(model="vectors", input="x")
            return said

        with warnings.catch_warnings(action="ignore"):
            episode()
        server.requests.clear()
        yield vcr.last(), server
        client.close()


def sent(server):
    return [(r["model"], r["messages"][0]["content"]) for r in server.requests if "messages" in r]


def about_roles(branch):
    return [warning for warning in branch.warnings if "role" in warning]


pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


def test_each_model_turn_has_its_role(talk):
    assert [step.role for step in vcr.load(talk[0].id)] == ["user", "agent", None, "user", "agent"]


def test_roles_are_told_in_other_views_of_a_run_and_in_another_tools_file(talk, folder):
    trace = talk[0]
    trace.export(folder / "spans.otlp.json")
    assert trace.joined().df.role.fillna("").tolist() == ["user", "agent", "", "user", "agent"]
    user, agent, _, *again = (step.role for step in vcr.load(folder / "spans.otlp.json"))
    assert user == "user" and agent not in (None, user) and again == [user, agent]


def test_an_edit_for_one_role_is_judged_by_that_roles_next_request(talk):
    def idle(**edit):
        return [each for each in talk[0].fork(0, role="agent", **edit).warnings if "changed nothing" in each]

    assert not idle(system="Be kind.")
    assert len(idle(system=POLICY)) == 1


@pytest.mark.parametrize("given", ["name", "step", "index"])
def test_an_edit_for_one_role_leaves_the_other_alone(talk, given):
    trace, server = talk
    branch = trace.fork(
        0, system="Be kind.", model="big", role={"name": "agent", "step": trace[1], "index": -1}[given]
    )
    assert sent(server) == [("small", customer("Get 120 back.")), ("big", "Be kind.")] * 2
    assert not about_roles(branch)
    assert [(edit.kind, edit.path) for edit in branch.edits] == [("model", "agent"), ("system", "agent")]


def test_an_edit_that_reaches_two_roles_warns(talk):
    (warning,) = about_roles(talk[0].fork(0, system="Be kind."))
    assert "role='user' or role='agent'" in warning
    assert not about_roles(talk[0].fork(4, system="Be kind."))


def test_a_branch_keeps_the_roles_and_hands_the_edit_on(talk):
    trace, server = talk
    branch = trace.fork(0, system="You are a pirate.", role="agent")
    assert [step.role for step in branch] == [step.role for step in trace]
    assert branch.replay().status == "ok"
    server.requests.clear()
    branch.fork(3, system_append="Be rude.", role="user")
    assert sent(server) == [
        ("small", customer("Get 120 back.") + "\n\nBe rude."),
        ("small", "You are a pirate."),
    ]


def test_an_edit_waits_for_a_role_that_its_branch_has_not_heard_yet(talk):
    trace, server = talk
    stopped = trace.fork(0, system_append="Be kind.", role="agent", max_calls=0)
    assert stopped.status == "blocked" and stopped.resume().status == "ok"
    assert [prompt for _, prompt in sent(server)] == [customer("Get 120 back."), f"{POLICY}\n\nBe kind."] * 2


@pytest.mark.parametrize(
    ("role", "message"),
    [("agnet", "Did you mean 'agent'"), (2, "no call of a model"), (99, "no call"), (1.5, "takes a role")],
)
def test_an_unknown_role_is_refused_before_any_call(talk, role, message):
    with pytest.raises(vcr.EditError, match=message):
        talk[0].fork(0, system="Be kind.", role=role)
    assert talk[1].calls == 0


def test_adding_to_a_prompt_in_blocks_keeps_its_cache_mark(folder):
    block = {"type": "text", "text": POLICY, "cache_control": {"type": "ephemeral"}}
    with (
        ScriptedServer(lambda messages: "fine") as server,
        anthropic.Anthropic(base_url=server.url, api_key="unused") as client,
    ):

        @vcr.track
        def ask():
            client.messages.create(
                model="m", max_tokens=9, system=[block], messages=[{"role": "user", "content": "x"}]
            )

        ask()
        vcr.last().fork(0, system_append="Be kind.")
        assert server.requests[-1]["system"] == [block, {"type": "text", "text": "Be kind."}]


def test_adding_to_the_prompt_of_a_model_in_this_process(folder):
    @vcr.llm
    def generate(prompt, system="Be brief."):
        return system

    vcr.track(lambda: generate("x"))()
    assert vcr.last().fork(0, system_append="Be kind.").result == "Be brief.\n\nBe kind."
