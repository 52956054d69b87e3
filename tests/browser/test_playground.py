"""Rewrite a prompt, try it, fork from a reply, sweep and blame. The server's requests prove what was paid."""

import ipykernel
import pytest
from playwright.sync_api import expect

from tests.browser.agents import REFUND
from tests.browser.widget import Widget

STRICT = 'You handle "refunds".\nThe limit is 50.'


@pytest.fixture
def widget(jupyter):
    jupyter.run(REFUND)
    recorded = Widget(jupyter.run('%%record trace\nrun_agent("Refund order 992")'))
    jupyter.run("demo.server().requests.clear()")
    recorded.scrub(2)
    return recorded


def sent(jupyter):
    return jupyter.value("demo.server().requests")


def ledger(jupyter):
    return (jupyter.folder / "ledger.txt").read_text().split()


def rewrite(widget, at, text):
    widget.button(f"Edit message {at}").click()
    widget.root.get_by_role("textbox", name=f"Text of message {at}").fill(text)


def field(widget, name):
    return widget.inspector.get_by_label(name, exact=True)


def test_a_prompt_is_rewritten_tried_and_forked_from_without_paying_twice(jupyter, widget):
    rewrite(widget, 0, STRICT)
    expect(widget.inspector).to_contain_text("each later call of the role agent")
    widget.button("Playground").click()
    field(widget, "temperature").fill("0.2")
    field(widget, "model").fill("gpt-4o")
    field(widget, "Tries").fill("2")
    expect(widget.inspector).to_contain_text("2 model calls, about $")
    widget.button("Try").dblclick()
    replies = widget.root.get_by_role("list", name="Replies").locator("> li")
    expect(replies).to_contain_text(['"amount": 120', '"amount": 50', '"amount": 50'])
    expect(widget.inspector).to_contain_text("2 sent. Spent 2 model calls, $")
    expect(replies.nth(1)).to_be_in_viewport()
    assert (len(sent(jupyter)), ledger(jupyter)) == (2, ["120"])

    widget.button("Fork from this").last.click()
    expect(widget.held).to_contain_text("amount=50")
    assert len(sent(jupyter)) == 2
    widget.button("Run it once").click()
    expect(widget.status).to_have_text("ok")
    asked = [(each["messages"][0]["content"], each["model"], each["temperature"]) for each in sent(jupyter)]
    assert (asked, ledger(jupyter)) == ([(STRICT, "gpt-4o", 0.2)] * 3, ["120", "50"])


@pytest.mark.parametrize(("scope", "lasts"), [("This call", False), ("From here on", True)])
def test_a_message_is_edited_for_this_call_or_from_here_on(jupyter, widget, scope, lasts):
    rewrite(widget, 1, "Refund order 992.\nPlease!")
    widget.tab(scope)
    widget.scrub(0)
    widget.scrub(2)
    expect(widget.root.get_by_role("textbox", name="Text of message 1")).to_have_value(
        "Refund order 992.\nPlease!"
    )
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Forked from trace at step 2")
    expect(widget.status).to_have_text("ok")
    assert ["Please" in each["messages"][1]["content"] for each in sent(jupyter)] == [True, lasts]


def test_from_here_on_is_refused_for_a_message_that_no_variable_holds(jupyter):
    jupyter.run(REFUND)
    asking = "client.chat.completions.create(model=model, messages=[{'role': 'user', 'content': 'Hi'}]).id"
    widget = Widget(jupyter.run(f"%%record trace\n{asking}"))
    rewrite(widget, 0, "Bye")
    widget.tab("From here on")
    expect(widget.inspector.get_by_role("alert")).to_contain_text("No variable holds this message")
    expect(widget.root.get_by_role("tab", name="This call")).to_have_attribute("aria-selected", "true")


def test_a_sweep_and_a_blame_say_their_cost_first(jupyter, widget):
    rewrite(widget, 0, STRICT)
    widget.button("Sweep").click()
    field(widget, "this text").fill("Refunded")
    field(widget, "Forks of each").fill("2")
    widget.inspector.get_by_role("checkbox", name="Answer a new call of issue_refund").check()
    expect(widget.inspector).to_contain_text("About 8 model calls, about $")
    expect(widget.inspector.locator(".python")).to_contain_text("trace.sweep(2, {'edited': {'system': ")
    assert sent(jupyter) == []
    widget.button("Start the sweep").click()
    rates = widget.root.get_by_role("table", name="Pass rates").get_by_role("row")
    expect(rates).to_contain_text(["Good", "control2 of 2", "edited2 of 2"])
    assert len(sent(jupyter)) == 8

    widget.button("Discard").click()
    widget.button("Blame").click()
    field(widget, "this text").fill("Refunded 50")
    field(widget, "Calls at most").fill("4")
    expect(widget.inspector).to_contain_text("It stops at 4 calls")
    widget.button("Start the blame").click()
    expect(widget.inspector).to_contain_text("max_calls=4 is reached")
    assert (len(sent(jupyter)), ledger(jupyter)) == (12, ["120"])


SLOW = """
import time
def script(messages):
    if server.calls > 3:
        pathlib.Path("waiting").touch()
        while pathlib.Path("waiting").exists():
            time.sleep(0.02)
    return "Hello"
server = demo.ScriptedServer(script)
client, model = demo.connect(f"{server.url}/v1", model="m")
"""


@pytest.mark.parametrize(("tool", "start"), [("Playground", "Try"), ("Sweep", "Start the sweep")])
def test_what_was_started_can_be_stopped_and_keeps_what_it_has_paid_for(jupyter, tool, start):
    jupyter.run(REFUND + SLOW)
    widget, waiting = Widget(jupyter.run("%%record trace\nrun_agent('Hi')")), jupyter.folder / "waiting"
    widget.button(tool).click()
    if tool == "Sweep":
        widget.inspector.get_by_role("combobox", name="A good run").select_option("ok")
    widget.button(start).click()
    try:
        while not waiting.exists():
            expect(widget.button(start)).to_be_disabled()
        if ipykernel.version_info >= (7, 4):
            widget.button("Stop").click()
        else:
            jupyter.command("notebook:interrupt-kernel")
        expect(widget.inspector).to_contain_text("Spent 2 model calls")
        expect(widget.inspector).to_contain_text("interrupted")
    finally:
        waiting.unlink(missing_ok=True)
    assert jupyter.value("server.calls") == 4


def test_a_long_text_in_the_json_opens_as_text(jupyter):
    jupyter.run(REFUND + "rules = {'id': 2**63 + 1, 'text': 'Be kind.\\n' * 60}")
    widget = Widget(jupyter.run("%%record trace\nrun_agent('Hi'), rules\n"))
    widget.tab("State", "Inspect")
    widget.button("Edit rules").click()
    widget.root.get_by_role("button", name="Open as text").click()
    box = widget.root.get_by_role("textbox", name="text as text")
    expect(box).to_have_value("Be kind.\n" * 60)
    box.fill('Say "no".\nAlways.')
    widget.button("Back to the JSON").click()
    expect(widget.editor("State")).to_contain_text(r'"Say \"no\".\nAlways."')
    widget.button("Fork").click()
    expect(widget.status).to_have_text("ok")
    expect(widget.root).to_contain_text("Forked from")
    assert jupyter.value("vcr.last().result[1]") == {"id": 2**63 + 1, "text": 'Say "no".\nAlways.'}


def test_the_header_takes_notes_and_shows_scores_and_the_whole_result(jupyter):
    jupyter.run(REFUND)
    widget = Widget(jupyter.run("%%record trace\nrun_agent('Hi') + ' and so on.' * 90 + ' The <b>end</b>.'"))
    widget.root.locator(".result summary").click()
    expect(widget.root.locator(".result")).to_contain_text("The <b>end</b>.")
    for about, text in [("run", "Too <i>long</i>."), ("step", "It starts here.")]:
        widget.button("Note").click()
        widget.root.get_by_role("textbox", name="Note").fill(text)
        widget.root.get_by_role("combobox", name="About").select_option(about)
        widget.button("Add the note").click()
        expect(widget.root.get_by_role("form")).to_have_count(0)
    expect(widget.inspector).to_contain_text("It starts here.")
    jupyter.run("trace.score('reward', 0.25)")
    remarks = widget.root.locator(".run-remarks li")
    expect(remarks).to_contain_text(["reward 0.25", "Too <i>long</i>."])
    assert jupyter.value("[note.step for note in trace.notes]") == [None, 0]
