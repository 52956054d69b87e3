"""The kernel and the front end agree on what passes between them."""

import anywidget
import msgspec
import pytest

from agentvcr_nb.api.open_runs import OpenRuns
from agentvcr_nb.api.questions import base, every
from agentvcr_nb.views.messages import Traits
from agentvcr_nb.views.timeline import Timeline
from tests.analysis.scripted import refund
from tests.api.asking import QUESTIONS, View
from widgets.generate_types import TARGET, typescript


def test_the_front_ends_types_are_up_to_date():
    assert TARGET.read_text("utf-8") == typescript(), "Run `python widgets/generate_types.py`."


def test_every_question_can_be_sent():
    declared = {*base.Question.__subclasses__(), *base.Reading.__subclasses__()}
    assert declared - {base.Reading} == set(QUESTIONS.values())


def test_the_synced_traits_are_the_declared_ones():
    timeline = Timeline(refund())
    ours = set(timeline.keys) - set(anywidget.AnyWidget().keys) - {"_css"}
    assert ours == {*Traits.__struct_encode_fields__, "_summary"}  # which link/comm.ts declares
    assert msgspec.convert(timeline.get_state(), Traits).mode == "timeline"


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({"type": "guess"}, "'guess'"),
        ({"type": "step"}, "missing required field `index`"),
        ({"type": "step", "index": "2"}, "question.index"),
        ({"type": "step", "index": True}, "question.index"),
        ({"type": "step", "index": 2, "depth": 1}, "unknown field `depth`"),
        ({"type": "rows", "filter": None, "page": -1}, "question.page"),
        ({"type": "rows", "filter": {"only": "colour:red"}, "page": 0}, "question.filter.only"),
        ({"type": "marks", "filter": None, "axis": "steps", "window": [1]}, "question.window"),
        ({"type": "value", "index": 0, "root": "frame:"}, "question.root"),
        ({"type": "check", "index": 0, "drafts": [{"target": "state"}], "force": False}, "drafts[0]"),
        ("step", "question"),
    ],
)
def test_a_malformed_question_gets_an_error_that_names_the_fault(question, said):
    view = View(Timeline(refund()))
    reply = view.send({"ticket": "t", "run": view.head["id"], "question": question})
    assert reply["ticket"] == "t" and "malformed" in reply["error"] and said in reply["error"]


@pytest.mark.parametrize("message", [None, [], {}, {"ticket": ["t"]}])
def test_a_message_with_no_ticket_gets_an_error_and_the_widget_goes_on(message):
    view = View(Timeline(refund()))
    assert "malformed" in view.send(message)["error"]
    assert view.ask("step", 1)["name"] == "lookup_order"


def test_a_question_is_answered_without_a_widget():
    run = refund()
    question = msgspec.convert({"type": "step", "index": 1}, every.RunQuestion)
    assert OpenRuns(run, "trace").answer(run.id, question).name == "lookup_order"


def test_the_charts_and_the_parts_of_a_value_are_answered():
    view = View(Timeline(refund()))
    assert [mark[0] for mark in view.ask("flame", "tokens", None)["marks"]] == [0, 2, 4]
    assert [node["step"] for node in view.ask("graph", 0)["nodes"]] == [0, 1, 2, 3, 4]
    assert view.ask("position", {"only": "kind:tool_call"}, 3) == 1
    assert view.ask("value", 1, "output")["size"] == 2
    assert view.ask("text", 1, "output", [0]) == "992"
