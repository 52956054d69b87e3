"""Finding one's way in a recorded run."""

import pytest
from playwright.sync_api import expect

from tests.browser.agents import RESEARCH
from tests.browser.widget import Widget

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
MARKUP = '<img src=x onerror="window.ran=1"></script><b>$1 and $2</b>'


@pytest.fixture(scope="module")
def recorded(opened):
    opened.run(RESEARCH)
    opened.run("%%record trace --quiet\nresearch(121)")


@pytest.fixture
def widget(jupyter, recorded):
    return Widget(jupyter.run("timeline = trace.timeline()\ntimeline.step = 0\ntimeline"))


def test_python_reads_and_sets_the_step_of_every_view(jupyter, widget):
    widget.scrub(101)
    expect(
        widget.root.get_by_role("option", selected=True).filter(has=jupyter.page.locator(".row"))
    ).to_be_in_viewport()
    assert jupyter.value("timeline.step") == 101
    again = Widget(jupyter.run("timeline.step = 7\ntimeline"))
    widget.shows(7)
    again.shows(7)


def test_keys_move_through_the_run_and_never_reach_the_notebook(jupyter, widget):
    cells = jupyter.page.locator(".jp-Cell").count()
    widget.rows.first.click()
    for key, step in [("ArrowDown", 1), ("ArrowRight", 2), ("End", 120), ("a", 120), ("e", 27), ("Home", 0)]:
        jupyter.page.keyboard.press(key)
        widget.shows(step)
    assert jupyter.page.locator(".jp-Cell").count() == cells


def test_play_runs_to_the_end(widget):
    widget.scrub(118)
    widget.button("Play").click()
    widget.shows(120)
    expect(widget.button("Play")).to_be_visible()


def test_the_next_error_shows_its_traceback(widget):
    widget.button("Next error").click()
    expect(widget.inspector).to_contain_text('raise TimeoutError("the page did not load")')


def test_search_and_filter_narrow_the_list(widget):
    search = widget.root.get_by_role("searchbox")
    search.fill("part 43")
    widget.root.get_by_label("Filter").select_option("kind:tool_call")
    expect(widget.rows).to_have_count(1)
    search.press("Enter")
    widget.shows(87)


def test_a_local_time_finds_its_step(jupyter, widget):
    moment = "trace[60].timestamp - __import__('datetime').timedelta(microseconds=5)"
    zone = "__import__('zoneinfo').ZoneInfo('Asia/Kolkata')"
    go = widget.root.get_by_label("Go to")
    go.fill(jupyter.value(f"({moment}).astimezone({zone}).strftime('%H:%M:%S.%f')"))
    go.press("Enter")
    widget.shows(60)
    go.fill("soon")
    go.press("Enter")
    expect(widget.root.get_by_role("alert")).to_contain_text("Type a step")


def test_a_model_call_shows_what_is_new_and_the_rest_on_request(widget):
    widget.scrub(60)
    messages = widget.inspector.locator(".message")
    expect(widget.inspector.locator(".message.new")).to_have_count(2)
    for hidden in (58, 28, 8):
        widget.button(f"{hidden} earlier messages").click()
    expect(messages).to_have_count(62)


def test_state_shows_what_changed_between_any_two_steps(widget):
    widget.scrub(8)
    widget.tab("State")
    changes = widget.root.get_by_role("list", name="Changes of state")
    expect(changes).to_contain_text("memory['notes'][0]")
    widget.root.get_by_label("Compare with").fill("0")
    expect(changes).to_contain_text("memory['pages'] 0 → 2")


def test_a_click_in_any_overview_selects_the_step(widget):
    widget.button("Zoom in").click()
    widget.root.locator(".bar[data-step='9']").click()
    widget.shows(9)
    widget.tab("Flame")
    widget.tab("Tokens")
    widget.root.locator(".bar[data-step='120']").click()
    widget.shows(120)
    widget.tab("Graph")
    widget.button("119 take_note").click()
    widget.shows(119)
    widget.tab("Usage")
    widget.root.locator(".plot svg").first.click(position={"x": 1, "y": 20})
    widget.shows(0)


def test_recorded_text_stays_text_and_only_inline_images_load(jupyter, recorded):
    requested = []
    jupyter.page.on("request", lambda request: requested.append(request.url))
    remote = jupyter.value("server.url") + "/pixel.png"
    parts = [
        {"type": "image_url", "image_url": {"url": url}} for url in (f"data:image/png;base64,{PIXEL}", remote)
    ]
    messages = [{"role": "user", "content": [{"type": "text", "text": MARKUP}, *parts]}]
    cell = f"%%record odd\nclient.chat.completions.create(model={MARKUP!r}, messages={messages!r});"
    widget = Widget(jupyter.run(cell))
    expect(widget.inspector.locator(".message").first).to_contain_text(MARKUP)
    expect(widget.inspector).to_contain_text("Image, not loaded")
    expect(widget.root.locator("img")).to_have_js_property("naturalWidth", 1)
    assert remote not in requested and not jupyter.page.evaluate("window.ran")


def test_an_exported_page_works_with_no_kernel_and_no_network(jupyter, recorded, browser):
    jupyter.run("trace.export('run.html');")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((jupyter.folder / "run.html").as_uri())
        widget = Widget(page)
        widget.button("Next error").click()
        expect(widget.inspector).to_contain_text("the page did not load")
        widget.root.get_by_role("searchbox").fill("part 43")
        widget.rows.filter(has_text="take_note").filter(has_text="87").click()
        widget.shows(87)
        widget.scrub(20)
        widget.button("18 earlier messages").click()
        expect(widget.inspector.locator(".message")).to_have_count(22)
        expect(widget.inspector.locator(".message").nth(7)).to_contain_text("part 3")
        widget.tab("State")
        expect(widget.inspector).to_contain_text("memory")
        widget.tab("Flame")
        expect(widget.root.locator(".bar[data-step='87']")).to_be_attached()
        expect(widget.button("Fork")).to_have_count(0)


def test_provenance_labels_its_steps(jupyter, recorded):
    jupyter.run("@vcr.tool\ndef echo(text): return text")
    jupyter.run("%%record echoed --quiet\necho('other'); echo(echo('order 992'))")
    widget = Widget(jupyter.run("echoed.provenance('order 992').timeline()"))
    widget.shows(1)
    expect(widget.root.locator(".steps .look")).to_have_text(["source", "has the value"])
