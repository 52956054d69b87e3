"""A request that is parsed as a difference from earlier ones is what `json` makes of it."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentvcr_nb import providers
from agentvcr_nb.capture.http import wire
from agentvcr_nb.capture.http.parsing import RequestParser
from tests.state.values import quick

URL = "http://127.0.0.1/v1/chat/completions"
atoms = st.sampled_from([None, True, 1, 1.0, 12, "", "é", "日本", "\ud800", '"}],', "\\"])
messages = st.fixed_dictionaries({"role": st.sampled_from(["user", "user", "tool", ""]), "content": atoms})
edits = st.lists(
    st.tuples(
        st.sampled_from(["messages", "tools"]), st.integers(0, 9), st.lists(messages | atoms, max_size=2)
    ),
    max_size=10,
)
styles = st.sampled_from([{"separators": (",", ":")}, {"ensure_ascii": False}, {"indent": 1}])


def check(parser, data):
    is_json, body, provider = parser.parse(URL, data)
    expected = wire.parse_json(data)
    assert repr((is_json, body)) == repr(expected)
    assert provider is providers.find(providers.Request(URL, expected[1]))
    return body


@quick
@given(edits, styles, st.permutations(["model", "messages", "tools"]))
def test_each_request_of_a_changing_conversation_is_parsed_exactly(steps, style, order):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": [{"name": "pay"}]}
    parser = RequestParser()
    for name, keep, added in [("tools", 1, []), *steps]:
        body[name] = body[name][: keep + 1] + added
        check(parser, wire.as_bytes(json.dumps({field: body[field] for field in order}, **style)))


@pytest.mark.parametrize(
    "rest",
    [
        *(b"", b"]", b",]}", b"]}x", b"]} ", b"],}", b'{"role":"a"}]}', b',{"role":"\xff"}]}', b",NaN]}"),
        *(b'],"model":"other"}', b'],"messages":[]}', b'],"to":"ann@example.com"}', b",{}]}", b"],1:2}"),
    ],
)
def test_an_odd_end_after_a_known_start_is_read_as_json_reads_it(rest):
    parser, start = RequestParser(), b'{"model":"m","messages":[{"role":"user"}'
    for data in (start + b"]}", start + rest, start + b"]}"):
        check(parser, data)


def test_conversations_that_take_turns_each_share_their_own_history():
    parser, last = RequestParser(), {}
    for turn in range(1, 40):
        for agent in "abc":
            history = [{"role": "user", "content": f"{agent} {at}"} for at in range(turn)]
            body = check(parser, json.dumps({"model": "m", "messages": history}).encode())
            assert turn == 1 or body["messages"][-2] is last[agent]
            last[agent] = body["messages"][-1]


def test_a_stub_that_changes_its_request_does_not_change_the_next_one(shell, server):
    shell.run(f"""
import openai
client = openai.OpenAI(base_url={server.url + "/v1"!r}, api_key="none")
word = "round"
def chat():
    messages = []
    for turn in range(3):
        messages.append({{"role": "user", "content": f"{{word}} {{turn}}"}})
        client.chat.completions.create(model="m", messages=messages, tools=[{{"type": "mcp"}}])
""")

    def stub(messages, model, tools):
        messages[0]["content"] = "changed"
        return "Fine."

    branch = shell.record("chat()").fork(0, state={"word": "turn"}, stubs={"openai.chat": stub})
    assert [step.origin for step in branch] == ["edited"] * 3
    assert [step.messages[0]["content"] for step in branch] == ["turn 0"] * 3
    assert branch.replay().status == "ok"


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {"ensure_ascii": False}, {"indent": 1}])
def test_long_items_are_known_again_wherever_they_move(style):
    dice, parser, last, shared = random.Random(0), RequestParser(), [], 0
    # They open alike, as screenshots of one screen do.
    long = [{"role": "user", "content": "é" * 9000 + end} for end in ("", "a", "b", "日本", '"}')]
    for turn in range(150):
        history = dice.choices([*long, {"role": "user", "content": f"ü {turn}"}], k=dice.randrange(1, 7))
        fields = {"model": "m", "messages": history, "tools": [7, *long[: turn % 2]]}
        body = check(parser, wire.as_bytes(json.dumps(fields, **style)))
        objects = [item for item in body["messages"] + body["tools"] if item != 7]
        assert len(set(map(id, objects))) == len(objects)
        shared += sum(any(item is old for old in last) for item in objects[1:])
        last = objects
    assert shared > 20


def test_an_image_that_stays_is_not_parsed_again_when_an_older_one_is_dropped():
    parser = RequestParser()
    history = [{"role": "user", "content": letter * 10_000} for letter in "abcd"]
    first = check(parser, json.dumps({"model": "m", "messages": history[:3]}).encode())
    second = check(parser, json.dumps({"model": "m", "messages": history[1:]}).encode())
    assert [id(item) for item in second["messages"][:2]] == [id(item) for item in first["messages"][1:]]
