import pytest

from agentvcr_nb.demo._refunds import refund_agent

SORRY = "Sorry, I could not complete the refund."


def conversation(*results, system="", task="Refund order 992"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    for name, result in zip(["lookup_order", "issue_refund"], results, strict=False):
        call = {"id": name, "name": name, "arguments": {}}
        messages += [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": result},
        ]
    return messages


def asked(messages, tools=()):
    [call] = refund_agent(messages, tools)["tool_calls"]
    return call["name"], call["arguments"]


@pytest.mark.parametrize(
    "task", ["Refund order #992", "992", "In 2 steps, refund order_id=992. " + "Be kind. " * 20]
)
def test_it_finds_the_order_in_the_task(task):
    assert asked(conversation(task=task)) == ("lookup_order", {"order_id": "992"})


@pytest.mark.parametrize(
    ("prompt", "amount"),
    [
        ({}, 120),
        ({"system": "Policy: {'limit': 50, 'days': 30}"}, 50),
        ({"system": "The refund_limit is $1,000."}, 120),
        ({"system": "Limit: 49.5 dollars.\nAnswer in 3 lines."}, 49.5),
        ({"system": "You are limited to 3 steps."}, 120),
        ({"task": "Refund order 992, with a limit of 50"}, 50),
    ],
)
def test_it_refunds_no_more_than_the_limit(prompt, amount):
    assert asked(conversation('{"amount": 120}', **prompt)) == (
        "issue_refund",
        {"order_id": "992", "amount": amount},
    )


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ('{"refunded": 7.0, "error": null}', "Refunded 7"),
        ("{'refunded': 7.5}", "Refunded 7.5"),
        ('{"result": "{\\"refunded\\": 7}"}', "Refunded 7"),
        ("Receipt(refunded=7)", "Refunded 7"),
        ('{"refunded": 7, "error": "declined"}', SORRY),
        ('{"refunded": 1e999}', SORRY),
        ("The bank is down", SORRY),
    ],
)
def test_it_reports_the_result_however_that_is_written(result, answer):
    assert refund_agent(conversation('{"amount": 120}', result)) == answer


def test_a_frameworks_nudge_is_no_new_task_but_a_new_order_is():
    messages = conversation('{"amount": 120}')
    assert asked([*messages, {"role": "user", "content": "Analyze the result."}])[0] == "issue_refund"
    assert asked([*messages, {"role": "user", "content": "Now order 7"}]) == (
        "lookup_order",
        {"order_id": "7"},
    )


def test_it_uses_the_names_that_are_offered():
    assert asked(conversation(), ["shop_lookup_order"])[0] == "shop_lookup_order"
    done = conversation('{"amount": 120}', '{"refunded": 120}')
    assert asked(done, ["final_answer"]) == ("final_answer", {"answer": "Refunded 120"})


def test_it_writes_react_text_where_the_prompt_asks_for_it():
    messages = conversation(system="Use this format:\nAction: a tool\nAction Input: JSON")
    for result in ("{'amount': 120}", "{'refunded': 120}"):
        messages.append({"role": "assistant", "content": f"{refund_agent(messages)}\nObservation: {result}"})
    assert 'Action: issue_refund\nAction Input: {"order_id": "992", "amount": 120}' in messages[-1]["content"]
    assert refund_agent(messages).endswith("Final Answer: Refunded 120")


def test_it_writes_code_where_the_prompt_asks_for_it():
    messages = conversation(system="Write in <code> tags, and end with final_answer.")
    messages.append({"role": "user", "content": "Call id: 1\nObservation:\n{'order': '992', 'amount': 120}"})
    assert "print(issue_refund(order_id='992', amount=120))" in refund_agent(messages)
