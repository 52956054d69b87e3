import json
import math

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.data.run import Held
from agentvcr_nb.errors import StepError
from agentvcr_nb.views.timeline import Timeline
from tests.analysis.scripted import Run, refund
from tests.api.asking import View

KEY = "sk-proj-" + "a1B2" * 10


def view_of(run):
    return View(Timeline(run))


def found(view, **filter):
    filter = {"only": "", "upto": view.ask("prepare"), **filter}
    return [row["index"] for row in view.ask("rows", filter, 0)["rows"]]


def test_a_model_call_marks_what_is_new_since_the_last():
    talk = view_of(refund()).ask("step", 4)["conversation"]
    assert (talk["total"], talk["fresh"], talk["reply"]["content"]) == (6, [4, 5], "Refunded 120")


def test_a_rewritten_system_prompt_does_not_make_the_history_new():
    assert view_of(refund(limit=50, served=2)).ask("step", 2)["conversation"]["fresh"] == [0, 2, 3]


def test_an_imported_log_is_shown_searched_and_followed(tmp_path):
    def event(second, text):
        return (
            json.dumps({"kind": "tool_call", "ts": 1_700_000_000 + second, "name": "say", "input": text})
            + "\n"
        )

    file = tmp_path / "log.jsonl"
    file.write_text(event(0, "one") + event(1, "two"))
    view = view_of(vcr.load(file))
    assert found(view, text="TWO") == [1]
    with file.open("a") as log:
        log.write(event(2, "three"))
    assert view.ask("rows", None, 0)["total"] == 3
    view.widget.close()


def test_a_long_conversation_and_a_long_message_come_on_request():
    run = Run()
    run.model([{"role": "user", "content": f"{n} " + "x" * 5000} for n in range(500)])
    view = view_of(run)
    assert len(json.dumps(view.ask("step", 0))) < 30_000
    [message] = view.ask("earlier", 0, 7, 8)
    assert message["content"].startswith("7 ") and message["more"]
    assert view.ask("message", 0, 7)["content"] == "7 " + "x" * 5000


def test_search_finds_the_step_at_which_text_first_reached_the_model():
    view = view_of(refund())
    assert found(view, text="refund ORDER") == [0]
    assert found(view, text="refunded") == [3, 4]
    assert found(view, text="refunded", only="kind:tool_call") == [3]


def test_seeking_moves_among_the_matches():
    view, tools = view_of(refund()), {"only": "kind:tool_call"}
    assert [view.ask("seek", tools, at, by) for at, by in [(0, 1), (1, 1), (3, 1), (4, -9)]] == [
        1,
        3,
        None,
        1,
    ]


def test_a_time_finds_the_step_that_started_or_was_running_then():
    run = Run()
    for at, took in [(0, 5.5), (5.5, 20), (30, 1)]:
        run.tool("work", at=at, took=took)
    assert [view_of(run).ask("at_time", seconds) for seconds in (2, 5, 17, 30)] == [0, 1, 1, 2]


def test_state_is_compared_in_order_of_time_from_either_step():
    view = view_of(refund())
    assert [change["path"] for change in view.ask("state", 4, 2)["changes"]] == ["messages[4]", "messages[5]"]
    assert view.ask("state", 2, 4)["changes"] == view.ask("state", 4, 2)["changes"]


def test_the_tree_opens_a_page_at_a_time_and_runs_no_repr():
    class Loud:
        def __repr__(self):
            raise SystemExit

    run = Run()
    run.variables["items"] = [Loud(), *range(1, 1000)]
    run.tool("look")
    view = view_of(run)
    assert view.ask("nodes", 0, "state", [0], 0)[0]["type"] == "Loud"
    assert [node["path"] for node in view.ask("nodes", 0, "state", [0], 998)] == ["items[998]", "items[999]"]


def test_a_large_run_opens_small_and_its_one_error_still_shows():
    run = Run()
    for n in range(20_000):
        run.tool("work", n, error="ValueError: bad" if n == 12_345 else None, agent=f"agent {n % 40}")
    timeline = Timeline(run)
    assert len(json.dumps(timeline.get_state())) < 200_000
    marks = View(timeline).ask("marks", None, "steps", None)
    assert [mark[0] for mark in marks["marks"] if mark[6]] == [12_345]
    assert marks["lanes"][-1] == "33 more"


def test_time_inside_parallel_calls_is_not_the_parents_own():
    run = Run()
    run.add("agent", "boss", took=10)
    run.tool("fetch", at=1, took=4, parent=0)
    run.tool("fetch", at=2, took=4, parent=0)
    assert {row["name"]: row["time"] for row in view_of(run).ask("usage")["names"]} == {"boss": 5, "fetch": 8}


def test_no_answer_holds_a_secret():
    run = Run()
    run.variables.update(config={"password": "hunter2-hunter2", "note": "x" * 280 + " " + KEY})
    run.tool("call", {"header": KEY}, {"key": KEY})
    run.model(f"use {KEY}", calls=[{"id": "1", "name": "call", "arguments": {"key": KEY}}])
    view = view_of(run)
    sent = [view.ask("step", 0), view.ask("step", 1), view.ask("state", 0, 0), view.widget._scene_json]
    sent += [view.ask("document", 0, target, "") for target in ("state", "input", "output")]
    assert "sk-proj" not in json.dumps(sent) and "hunter2" not in json.dumps(sent)


def test_values_that_json_cannot_carry_are_still_shown():
    run = Run()
    loop = [math.nan, "\ud800", 2**80]
    loop.append(loop)
    run.tool("odd", loop)
    texts = [node["text"] for node in view_of(run).ask("step", 0)["output"]["children"]]
    assert texts[:3] == ["nan", "?", str(2**80)]


def test_a_question_that_fails_gets_its_error_as_the_reply():
    assert "no step 9" in view_of(refund()).reply("step", 9)["error"]


def test_step_is_checked_and_counts_from_the_end():
    timeline = Timeline(refund())
    timeline.step = -1
    assert timeline.step == 4
    with pytest.raises(StepError, match="has 5"):
        timeline.step = 5


def test_a_failed_run_opens_at_its_error():
    run = refund(Run(status="error"))
    run.tool("pay", error="KeyError: 'x'")
    assert Timeline(run).step == 5


def test_a_comparison_starts_at_the_first_difference_with_its_words():
    parent = refund()
    branch = refund(parent.branch(2), limit=50, served=2)
    compared = view_of(parent).ask("compare", branch.id, None)
    assert (compared["left"], compared["first"], compared["saved"]["tokens"]) == (parent.id, 2, 110)
    words = [piece for change in compared["pairs"][0]["changes"] for piece in change["words"] or ()]
    assert ["removed", "500"] in words and ["added", "50"] in words


def test_a_hold_with_no_stored_reason_shows_the_first_line_of_its_message():
    held = Held(0, "tool_call", "pay", {}, "unsafe", "Blocked at step 0: pay(). It is new.\n  resume()")
    shown = View(Timeline(Run(status="blocked", blocked=held))).head["held"]
    assert (shown["why"], shown["ways"]) == ("Blocked at step 0: pay(). It is new.", "  resume()")
