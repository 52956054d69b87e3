import pytest

from agentvcr_nb.analysis.summary import summarize
from tests.analysis.scripted import Run


def flagged(run):
    return [(flag.kind, flag.steps) for flag in summarize(run).flags]


def test_a_cycle_of_the_same_calls_is_one_loop():
    run = Run()
    run.tool("start")
    for turn in range(4):
        run.model(f"turn {turn}")
        run.tool("edit", input={"file": "a.py"})
        run.tool("test")
    assert flagged(run) == [("loop", (2, 3, 5, 6, 8, 9, 11, 12))]
    assert "edit → test came 4 times" in repr(summarize(run))


def test_paging_is_no_loop_even_when_the_previews_are_alike():
    run = Run()
    for page in range(6):
        run.tool("fetch", input={"url": "x" * 200 + str(page)})
    assert run[0].preview == run[1].preview
    assert flagged(run) == []


def test_three_agents_that_each_ask_once_are_not_looping():
    run = Run()
    for agent in "abc":
        run.tool("clock", agent=agent)
    assert flagged(run) == [("repeated_call", (0, 1, 2))]


def test_a_second_identical_refund_is_flagged():
    run = Run()
    for amount in (120, 50, 120):
        run.tool("issue_refund", input={"amount": amount})
    assert flagged(run) == [("repeated_call", (0, 2))]


def test_a_model_call_that_was_sent_again_after_an_error_is_not():
    run = Run()
    run.model("hi", error="HTTP 429")
    run.model("hi")
    assert flagged(run) == []


def test_an_error_is_swallowed_unless_it_ended_the_run():
    run = Run(status="error", error="KeyError: 2")
    run.tool("a", error="KeyError: 1")
    run.add("http_call", "GET", parent=0, error="KeyError: 1")
    run.tool("b", error="KeyError: 2")
    assert flagged(run) == [("swallowed_error", (0,))]
    run.tool("beside b")
    assert flagged(run) == [("swallowed_error", (0,))]


def test_the_last_steps_error_is_swallowed_if_the_run_is_ok():
    run = Run()
    run.tool("a", error="KeyError: 1")
    assert flagged(run) == [("swallowed_error", (0,))]


def test_only_a_jump_in_one_agents_context_is_sudden():
    run = Run()
    for n, (agent, size) in enumerate(
        [("a", 100), ("a", 400), ("b", 9000), ("a", 600), ("a", 30_000), ("a", 50), ("a", 31_000)]
    ):
        run.model(str(n), tokens=(size, 1), agent=agent)
    assert flagged(run) == [("context_growth", (4,))]


def test_calls_whose_arguments_a_log_leaves_out_are_not_called_identical():
    run = Run()
    for _ in range(4):
        run.add("http_call", "POST")
    assert flagged(run) == []


def test_contexts_are_compared_only_within_a_role():
    run = Run()
    for n, (role, size) in enumerate([("user", 200), ("agent", 9000), ("user", 300), ("agent", 9500)] * 2):
        run.model(str(n), tokens=(size, 1), role=role)
    assert flagged(run) == []
    run.model("the whole transcript", tokens=(9600, 1), role="user")
    assert flagged(run) == [("context_growth", (8,))]


def test_a_page_of_search_results_is_no_sudden_growth():
    run = Run()
    for size in (300, 2500, 2600):
        run.model(str(size), tokens=(size, 1))
    assert flagged(run) == []


def test_a_returned_error_is_swallowed_unless_the_tool_later_succeeds():
    run = Run()
    run.tool("book", "Error: no such card", {"card": 1})
    run.model("what now?")
    assert "went on after book returned Error: no such card (step 0)" in str(summarize(run).flags[0])
    run.tool("book", "booked", {"card": 2})
    assert (flagged(run), summarize(run).errors) == ([], 1)


def test_the_next_item_of_a_batch_does_not_make_up_for_a_failed_one():
    run = Run()
    run.tool("send", {"error": "bounced"}, {"to": "a"})
    run.tool("send", {"sent": True}, {"to": "b"})
    assert flagged(run) == [("swallowed_error", (0,))]


def test_retries_are_flagged_only_if_they_are_in_vain():
    run = Run()
    for _ in range(2):
        run.tool("pay", input={"amount": 5}, error="TimeoutError")
    assert flagged(run) == [("repeated_call", (0, 1)), ("swallowed_error", (0, 1))]
    assert "pay({'amount': 5}) failed 2 times" in repr(summarize(run))
    run.tool("pay", "paid", {"amount": 5})
    assert flagged(run) == []


@pytest.mark.parametrize(
    "calls",
    [
        [("get_order", 1), ("get_user", 2), ("get_order", 1)],
        [("run_tests", "ok"), ("edit_a", ""), ("run_tests", "ok"), ("edit_b", ""), ("run_tests", "ok")],
        [("job_status", "pending"), ("sleep", None)] * 4 + [("job_status", "done")],
        [("next_page", page) for page in range(5)],
    ],
)
def test_reading_again_testing_polling_and_paging_are_healthy(calls):
    run = Run()
    for name, result in calls:
        run.tool(name, result, effect=True)
    assert flagged(run) == []


@pytest.mark.parametrize(
    ("calls", "flag"),
    [
        ([("job_status", "pending")] * 3, ("loop", (0, 1, 2))),
        ([("execute_transfer", receipt) for receipt in range(3)], ("loop", (0, 1, 2))),
        ([("notify", 1), ("get_user", 2), ("notify", 3)], ("repeated_call", (0, 2))),
        (
            [("search", 1), ("get_a", 2), ("search", 1), ("get_b", 2), ("search", 1)],
            ("repeated_call", (0, 2, 4)),
        ),
    ],
)
def test_going_nowhere_and_acting_twice_are_flagged(calls, flag):
    run = Run()
    for name, result in calls:
        run.tool(name, result, effect=True)
    assert flagged(run) == [flag]


@pytest.mark.parametrize(("second", "expected"), [("I am Bo", []), ("I am Al", [("repeated_call", (3, 7))])])
def test_two_tasks_in_one_run_do_not_repeat_each_other_but_one_that_starts_over_does(second, expected):
    run = Run()
    for opening in ("I am Al", second):
        messages = [{"role": "user", "content": opening}]
        run.model(messages, "Which order?", role="agent")
        run.model(f"{opening}, and was asked which order", "7", role="user")
        messages += [{"role": "assistant", "content": "Which order?"}, {"role": "user", "content": "7"}]
        run.model(messages, role="agent")
        run.tool("cancel", "done", {"order": 7}, effect=True)
    assert [flag for flag in flagged(run) if flag[1] != (1, 5)] == expected


def test_a_request_that_a_role_sends_twice_in_a_row_is_flagged_unless_they_are_samples():
    twice, samples = Run(), Run()
    for _ in range(2):
        twice.model("hi")
        samples.model("hi", at=0)
    assert (flagged(twice), flagged(samples)) == ([("repeated_call", (0, 1))], [])
