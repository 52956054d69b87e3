"""Rewritten messages, tries, sweeps and blames, on real SDKs. The server's requests prove what was paid."""

import json

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.api.editing.message_places import SentRequest, parts_of
from agentvcr_nb.state import paths
from agentvcr_nb.views.timeline import Timeline
from tests.api.asking import View
from tests.api.test_actions import paid, press, shown_python
from tests.browser.agents import REFUND

STRICT = "You handle refunds, up to a limit of 50."


def rewritten(at, *parts, onward=False, **fields):
    return {"messages": [{"at": at, "parts": list(parts), "onward": onward}], **fields}


def trial(view, index, prompt=None, drafts=(), question="trial", **choice):
    asked = {"type": question, "choice": choice, "index": index, "drafts": list(drafts), "prompt": prompt}
    return view.send({"ticket": "t", "run": view.head["id"], "question": asked})


@pytest.fixture
def view(shell, folder):
    shell.run(REFUND)
    return View(Timeline(shell.record('run_agent("Refund order 992")')))


@pytest.fixture
def sent(view, shell):
    """The requests that the server has got since the recording."""
    server = shell["demo"].server()
    start = server.calls
    return lambda: server.requests[start:]


class TestMessages:
    @pytest.mark.parametrize(
        ("at", "text"), [(0, "Be brief. The limit is 500."), (1, "Refund order 992!\nNow.")]
    )
    @pytest.mark.parametrize("onward", [False, True])
    def test_an_edit_lasts_one_call_or_all_and_its_python_does_the_same(
        self, view, sent, shell, at, text, onward
    ):
        press(view, "fork", 2, prompt=rewritten(at, text, onward=onward))
        assert [request["messages"][at]["content"] == text for request in sent()] == [True, onward]
        shell.run(shown_python(view))
        assert [request["messages"][at] for request in sent()[2:]] == [r["messages"][at] for r in sent()[:2]]

    def test_an_earlier_tool_call_is_edited_inside_the_sdks_own_object(self, view, sent):
        assert "messages[1].tool_calls[0].function.arguments" in view.ask("editable_message", 4, 2)["reach"]
        press(view, "fork", 4, prompt=rewritten(2, "", '{"order_id": "1"}', onward=True))
        assert sent()[0]["messages"][2]["tool_calls"][0]["function"]["arguments"] == '{"order_id": "1"}'

    def test_an_edited_reply_asks_no_model_and_pays_nobody(self, view, sent, folder):
        press(view, "fork", 2, prompt=rewritten(4, "", '{"order_id": "992", "amount": 5}'))
        assert (view.head["held"]["call"], sent()) == ("issue_refund(order_id='992', amount=5)", [])
        assert paid(folder) == ["120"]

    CHAT = """
def say(system, messages):
    sent = [{"role": "system", "content": system}, *map(dict, messages)]
    return client.chat.completions.create(model=model, messages=sent).choices[0].message.content

def chat(topic):
    history, transcript = [], []
    for turn in range(3):
        say("You are a customer.", [{"role": "user", "content": f"Ask about {topic}."}])
        history.append({"role": "user", "content": "yes"})
        transcript.append({"role": "user", "content": "unsent" if turn else "yes"})
        history.append({"role": "assistant", "content": say("You are an agent.", history)})
"""

    @pytest.fixture
    def chat(self, shell, folder):
        shell.run(REFUND + self.CHAT)
        view, server = View(Timeline(shell.record('chat("hats")'))), shell["demo"].server()
        server.requests.clear()
        return view, server.requests

    def test_the_prompt_and_the_model_of_one_role_do_not_reach_another(self, chat):
        view, sent = chat
        fields = {"model": "gpt-4o", "params": [["temperature", ".5"]]}
        press(view, "fork", 1, prompt=rewritten(0, "Be curt.", onward=True, **fields))
        got = [(r["messages"][0]["content"], r["model"], r.get("temperature")) for r in sent]
        agent, customer = ("Be curt.", "gpt-4o", 0.5), ("You are a customer.", "gpt-4.1-mini", None)
        assert got == [agent, customer, agent, customer, agent]

    def test_of_equal_messages_only_the_edited_one_changes(self, chat):
        view, sent = chat
        press(view, "fork", 3, prompt=rewritten(1, "no", onward=True))
        assert [message["content"] for message in sent[-1]["messages"][1::2]] == ["no", "yes", "yes"]

    def test_a_message_that_is_built_for_each_call_cannot_be_edited_from_here_on(self, chat):
        view, sent = chat
        refused = press(view, "fork", 2, prompt=rewritten(1, "Hi", onward=True))
        assert ("step 4 would get the old one" in refused["error"], sent) == (True, [])

    def test_a_message_that_no_variable_holds_says_so_at_once(self, shell, folder):
        shell.run(REFUND)
        asking = "client.chat.completions.create(model=model, messages=[{'role': 'user', 'content': 'Hi'}])"
        view = View(Timeline(shell.record(asking)))
        assert "builds it anew" in view.ask("editable_message", 0, 0)["refusal"]

    def test_a_variable_that_only_looks_like_the_message_is_found_out(self, shell, folder):
        shell.run(REFUND)
        shell.run(
            "def ask():\n    log = ['Hi']\n"
            "    client.chat.completions.create(model=model, messages=[{'role': 'user', 'content': 'Hi'}])"
        )
        view, server = View(Timeline(shell.record("ask()"))), shell["demo"].server()
        calls = server.calls
        assert (
            "would not reach the model"
            in press(view, "fork", 0, prompt=rewritten(0, "Bye", onward=True))["error"]
        )
        assert server.calls == calls

    @pytest.mark.parametrize("value", ["hot", "NaN", "true"])
    def test_a_temperature_that_is_no_number_is_refused(self, view, sent, value):
        refused = press(view, "fork", 2, prompt={"messages": [], "params": [["temperature", value]]})
        assert ("takes a number" in refused["error"], sent()) == (True, [])


def text(words, **more):
    return {"type": "text", "text": words, **more}


BODIES = {
    "anthropic.messages": {
        "system": [text("One."), text("Two.", cache_control={"type": "ephemeral"})],
        "messages": [
            {"role": "user", "content": "user"},
            {
                "role": "assistant",
                "content": [text("ok"), {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}, text("ok")],
            },
        ],
    },
    "openai.responses": {
        "instructions": "ok",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "ok"}]},
            {"role": "assistant", "content": "ok"},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": '{"x": 1}'},
            {"type": "function_call_output", "call_id": "a", "output": ""},
        ],
    },
    "gemini.generate": {
        "systemInstruction": {"parts": [{"text": "One."}, {"text": "Two."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "model"}]},
            {"role": "model", "parts": [{"text": "ok"}, {"functionCall": {"name": "f", "args": {"x": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"x": 1}}}]},
        ],
    },
    "bedrock.converse": {
        "system": [{"text": "One."}],
        "messages": [
            {"role": "user", "content": [{"text": "ok"}]},
            {
                "role": "assistant",
                "content": [{"text": "ok"}, {"toolUse": {"toolUseId": "a", "name": "f", "input": {"x": 1}}}],
            },
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": "a", "content": [{"json": {"x": 1}}]}}],
            },
        ],
    },
}


@pytest.mark.parametrize("api", BODIES)
def test_each_part_of_each_message_is_written_where_its_api_has_it(api):
    (step,) = vcr.TraceLoader.from_list([{"kind": "llm_call", "ts": 0, "name": api, "input": BODIES[api]}])
    request = SentRequest(step)
    assert request.body == BODIES[api]
    before, new = list(map(parts_of, request.messages)), {"y": 2}
    for at, parts in enumerate(before):
        for position in range(len(parts)):
            typed = [
                *parts[:position],
                json.dumps(new, indent=2 if position else None),
                *parts[position + 1 :],
            ]
            ((path, value),) = request.edits(at, typed)
            written = request.read(paths.assign(request.body, path, value, in_place=False))
            assert list(map(parts_of, written)) == [*before[:at], typed, *before[at + 1 :]]


def test_an_edit_inside_one_block_leaves_the_others_and_their_cache_mark():
    api = "anthropic.messages"
    (step,) = vcr.TraceLoader.from_list([{"kind": "llm_call", "ts": 0, "name": api, "input": BODIES[api]}])
    request = SentRequest(step)
    ((path, value),) = request.edits(0, [request.messages[0]["content"].replace("One", "Uno")])
    assert (paths.render(path), value) == ("['system'][0]['text']", "Uno.")


class TestTry:
    def test_it_sends_one_call_n_times_and_a_fork_from_a_reply_does_not_pay_again(self, view, sent, folder):
        prompt = rewritten(0, STRICT, onward=True)
        estimate = trial(view, 2, prompt, question="estimate", kind="try", n=3)["answer"]
        assert (estimate["calls"], sent()) == (3, [])
        trial(view, 2, prompt, kind="try", n=3)
        (tried,) = view.ask("trials", 2)
        assert [json.loads(reply["calls"][0][1])["amount"] for reply in tried["replies"]] == [50] * 3
        assert tried["cost"] == pytest.approx(estimate["cost"], rel=0.1)
        assert (len(sent()), paid(folder), len(view.ask("relatives"))) == (3, ["120"], 1)

        press(view, "fork", 2, prompt=prompt, reply=[tried["number"], 1])
        assert (view.head["held"]["call"], len(sent())) == ("issue_refund(order_id='992', amount=50)", 3)
        press(view, "approve", 3)
        assert [request["messages"][0]["content"] for request in sent()] == [STRICT] * 4
        assert paid(folder) == ["120", "50"]

    def test_its_python_sends_the_same(self, view, sent, shell):
        trial(view, 2, rewritten(3, '{"amount": 9}', onward=True, model="gpt-4o"), kind="try", n=1)
        shell.run(view.ask("trials", 2)[0]["code"])
        first, second = sent()
        assert first == second and (first["model"], first["messages"][3]["content"]) == (
            "gpt-4o",
            '{"amount": 9}',
        )

    def test_a_reply_is_not_forked_from_beside_edits_that_it_did_not_see(self, view, sent):
        trial(view, 2, rewritten(0, STRICT), kind="try", n=1)
        reply = [view.ask("trials", 2)[0]["number"], 0]
        assert (
            "not to the edits" in press(view, "fork", 2, prompt=rewritten(0, "Other."), reply=reply)["error"]
        )
        assert len(sent()) == 1

    def test_it_refuses_an_edit_that_one_call_cannot_have(self, view, sent):
        drafts = [view.draft(2, "state", lambda state: state["policy"].update(limit=50))]
        assert "cannot apply the edit of the state" in trial(view, 2, None, drafts, kind="try", n=1)["error"]
        assert "up to 8" in trial(view, 2, kind="try", n=9)["error"]
        assert sent() == []

    def test_it_works_while_the_run_is_paused(self, shell, folder):
        shell.run(REFUND)
        shell.run('%%record trace --quiet --break issue_refund\nrun_agent("Refund order 992")')
        view = View(Timeline(shell["trace"]))
        trial(view, 2, rewritten(0, STRICT), kind="try", n=2)
        assert (view.ask("trials", 2)[0]["done"], len(shell["trace"]), paid(folder)) == (2, 3, [])


class TestExperiments:
    def test_a_sweep_costs_what_it_said_pays_nobody_and_its_python_does_the_same(
        self, view, sent, folder, shell
    ):
        arguments = {"kind": "sweep", "n": 2, "check": "calls", "text": "issue_refund", "stubbed": True}
        prompt = rewritten(0, STRICT, onward=True)
        estimate = trial(view, 2, prompt, question="estimate", **arguments)["answer"]
        assert (estimate["calls"], estimate["maxCalls"], estimate["unsafe"], sent()) == (
            8,
            16,
            ["issue_refund"],
            [],
        )
        trial(view, 2, prompt, **arguments)
        (swept,) = view.ask("trials", 2)
        assert [(rate["label"], rate["passed"]) for rate in swept["rates"]] == [("control", 2), ("edited", 2)]
        assert (swept["calls"], len(sent()), view.head["parent"]) == (8, 8, None)
        assert swept["cost"] == pytest.approx(estimate["cost"], rel=0.1)
        shell.run(estimate["code"])
        assert (shell["swept"]["passed"].tolist(), len(sent()), paid(folder)) == ([2, 2], 16, ["120"])

    @pytest.mark.parametrize("kind", ["sweep", "blame"])
    def test_it_stops_at_its_cap(self, view, sent, kind):
        trial(view, 2, kind=kind, n=20, check="has", text="Refunded 50", maxCalls=5)
        assert "max_calls=5" in " ".join(view.ask("trials", 2)[0]["notes"])
        assert len(sent()) == 5

    def test_a_blame_gives_its_verdict_and_its_python_the_same(self, view, sent, shell, folder):
        shell.run("def good(t): return t.result == 'Refunded 50'")
        trial(view, 2, kind="blame", n=30, check="function", text="good")
        (found,) = view.ask("trials", 2)
        assert "problem" not in found
        assert found["verdict"].startswith("The run fails from the start") and found["calls"] == len(sent())
        shell.run(found["code"])
        assert (shell["found"].verdict, paid(folder)) == ("start", ["120"])

    def test_it_refuses_leave_to_pay_and_a_check_that_is_not_there(self, view, sent):
        allowed = [view.draft(2, "options", lambda options: options.update(allow=["issue_refund"]))]
        assert "takes no allow=" in trial(view, 2, None, allowed, kind="sweep", n=2)["error"]
        assert (
            "no function named" in trial(view, 2, kind="sweep", n=2, check="function", text="1 + 1")["error"]
        )
        assert sent() == []
