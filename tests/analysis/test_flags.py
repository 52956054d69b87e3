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
