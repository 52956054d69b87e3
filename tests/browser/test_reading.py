"""Reading a run of three agents: its texts, its list, its search and its charts."""

import json

import ipykernel
import pytest
from playwright.sync_api import expect

from tests.browser.agents import NEWSROOM
from tests.browser.widget import Widget

MARKDOWN = """<policy>
# Rules
Use __init__ and **care**. <img src="{url}/tag.png" onerror="window.ran=1"> <script>window.ran=1</script>
</policy>

![chart]({url}/chart.png) [run](javascript:window.ran=1) [home]({url}/home) [local](/api/status)

3. third
7. seventh

[1]: {url}/source
"""


@pytest.fixture(scope="module")
def recorded(opened):
    opened.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    opened.run(NEWSROOM)
    opened.run("%%record trace --quiet\nnewsroom(4)")


@pytest.fixture
def widget(jupyter, recorded):
    return Widget(jupyter.run("timeline = trace.timeline()\ntimeline.step = 0\ntimeline"))


def copied(within):
    within.hover()
    within.get_by_role("button", name="Copy", exact=True).first.click()
    expect(within.get_by_role("button", name="Copied")).to_be_visible()
    return within.page.evaluate("navigator.clipboard.readText()")


def search(widget, text):
    box = widget.root.get_by_role("searchbox")
    box.fill(text)
    box.press("Enter")
    return box


@pytest.mark.skipif(
    ipykernel.version_info < (7, 4), reason="an older kernel answers nothing while it is busy"
)
def test_a_part_loads_while_the_agent_has_the_kernel(jupyter, recorded):
    jupyter.page.evaluate("delete globalThis.agentvcrParts")
    cell = "%%record busy\nimport os\nwriter(1)\nwhile not os.path.exists('gate'): time.sleep(0.02)"
    widget = Widget(jupyter.start(cell))
    try:
        expect(widget.inspector.locator(".reply .hljs-keyword").first).to_have_text("def")
        widget.tab("Usage")
        expect(widget.root.locator("tfoot")).to_contain_text("Total")
        expect(widget.status).to_have_text("running")
    finally:
        (jupyter.folder / "gate").touch()
        jupyter.finish()


def test_a_text_stays_readable_when_its_part_cannot_be_had(jupyter, recorded):
    jupyter.page.evaluate("delete globalThis.agentvcrParts")
    jupyter.run(
        "from unittest import mock\nfrom agentvcr_nb.api.questions.parts import AskPart\n"
        "gone = mock.patch.object(AskPart, 'script', side_effect=OSError('It has gone')); gone.start();"
    )
    try:
        widget = Widget(jupyter.run("trace.timeline()"))
        widget.scrub(21)
        expect(widget.inspector.locator(".reply .raw")).to_contain_text("| Plant | Process |")
        widget.tab("Flame")
        expect(widget.root.locator(".overview")).to_contain_text("It has gone")
    finally:
        jupyter.run("gone.stop();")
    widget.tab("Usage")
    expect(widget.root.locator("tfoot")).to_contain_text("Total")


def test_a_call_opens_at_what_is_new_with_its_markdown_tables_and_tool_names(jupyter, widget):
    widget.scrub(21)
    system, reply = widget.inspector.locator(".message").first, widget.inspector.locator(".message.reply")
    result = widget.inspector.locator(".message.new").last
    expect(result.locator(".who")).to_contain_text("plant_table")
    expect(result.locator("td")).to_have_text(["Northfield", "1000", "true", "Eastport", "1000", "true"])
    assert system.bounding_box()["height"] < 40
    expect(reply.locator("h5")).to_have_text("Recycling in region 1")
    expect(reply.locator("td").last).to_have_text("7,500")
    assert copied(reply) == jupyter.value("trace[21].text")
    reply.get_by_role("button", name="Raw").click()
    expect(reply).to_contain_text("|---|---|---:|")
    system.get_by_role("button", name="system").click()
    expect(system.locator("h5").last).to_have_text("20. Transport")


def test_markdown_runs_nothing_and_fetches_nothing(jupyter, recorded):
    requested = []
    jupyter.page.on("request", lambda request: requested.append(request.url))
    url = jupyter.value("server.url")
    exact = '{"id": 12345678901234567890, "2": "b", "1": "a\\nb"}'
    jupyter.run(f"@vcr.track\ndef say(text): return {MARKDOWN.format(url=url)!r}")
    widget = Widget(jupyter.run(f"%%record odd\nsay({exact!r}); vcr.tool(lambda: {exact!r})();"))
    shown = widget.inspector.get_by_role("region", name="Result")
    expect(shown.locator("h5")).to_have_text("Rules")
    for text in ("<policy>", "__init__", "<script>", "Image, not loaded", "(javascript:", "/source"):
        expect(shown).to_contain_text(text)
    expect(shown.locator("li").last).to_have_attribute("value", "7")
    links = shown.locator("a").evaluate_all("all => all.map(a => [a.href, a.rel])")
    assert links and all(href.startswith(url) and "noreferrer" in rel for href, rel in links)
    expect(shown.locator("img, script")).to_have_count(0)
    widget.scrub(1)
    expect(shown.locator(".json")).to_have_text('{id: 12345678901234567890, 2: "b", 1: "a b"}')
    assert not [each for each in requested if each.startswith(url)] and not jupyter.page.evaluate(
        "window.ran"
    )


def test_results_can_be_read_and_copied_in_full(jupyter, widget):
    at = jupyter.value("next(s.index for s in trace if s.name == 'read_page' and s.input['url'][-1] == '2')")
    widget.scrub(at)
    result = widget.inspector.get_by_role("region", name="Result")
    assert copied(result).endswith("line 900: throughput was steady")
    result.get_by_role("button", name="Show all").click()
    expect(result).to_contain_text("line 900")
    widget.scrub(20)
    expect(result.locator("th")).to_have_text(["plant", "tonnes", "open"])
    assert json.loads(copied(result)) == jupyter.value("trace[20].output")
    widget.root.locator(".result > summary").click()
    expect(widget.root.locator(".result li").last).to_have_text("Ask for this year's prices.")


def test_the_whole_run_reads_as_one_conversation(widget):
    widget.tab("Conversation")
    talk = widget.root.get_by_role("region", name="The run as a conversation")
    expect(talk.locator(".message").nth(1)).to_contain_text("Plan the report on region 1")
    talk.get_by_label("Whose").select_option("writer")
    expect(talk.locator(".message").nth(1)).to_contain_text("Write up region 1")
    widget.button("End").click()
    expect(talk.get_by_role("region", name="Result")).to_contain_text("Recycling in region 7")
    widget.button("step 87").last.click()
    widget.shows(87)


def test_search_marks_a_match_on_line_800_and_wraps_round(jupyter, widget):
    read = jupyter.value(
        "next(s.index for s in trace if s.name == 'read_page' and s.input['url'][-1] == '2')"
    )
    widget.scrub(80)
    box = search(widget, "thermal runaway")
    expect(widget.rows.locator("mark")).to_have_text(["Thermal Runaway"] * 2)
    sent = int(widget.rows.last.locator(".index").inner_text())
    for key, step in [(None, read), ("Enter", sent), ("Enter", read), ("Shift+Enter", sent)]:
        if key:
            box.press(key)
        widget.shows(step)
        expect(widget.inspector.locator("mark")).to_be_in_viewport()
    expect(widget.root.locator(".matches")).to_have_text("2 of 2 steps found")


def test_the_list_is_a_tree_that_folds_and_its_filters_combine(jupyter, widget):
    first = jupyter.value("[2, *(s.index for s in trace if s.parent == 2)]")
    expect(widget.rows.locator(".index").nth(9)).to_have_text(str(first[-1]))
    expect(widget.rows.nth(1)).to_contain_text("gpt-4.1")
    expect(widget.rows.nth(1).locator(".spent")).to_contain_text("tok$0.00")
    expect(widget.rows.nth(4).locator(".summary")).to_contain_text("query=…in region")
    widget.button("Steps inside 2").click()
    expect(widget.rows.nth(2)).to_contain_text("7 steps")
    widget.button("Fold all").click()
    expect(widget.rows).to_have_count(16)
    widget.rows.nth(3).click()
    widget.shows(18)
    for key, step in [("ArrowDown", 22), ("Enter", 22)]:
        jupyter.page.keyboard.press(key)
        widget.shows(step)
    expect(widget.rows).to_have_count(17)
    for pick, count in [("agent:writer", 16), ("kind:llm_call", 8), ("agent:planner", 12)]:
        widget.root.get_by_label("Filter").select_option(pick)
        expect(widget.root.locator(".matches")).to_contain_text(f"{count} steps found")
    widget.button("Agent writer").click()
    expect(widget.rows).to_have_count(4)


def test_state_lists_every_change_with_no_box_of_its_own(widget):
    widget.scrub(22)
    widget.tab("State")
    widget.root.get_by_label("Compare with").fill("0")
    changes = widget.root.get_by_role("list", name="Changes of state")
    expect(changes.get_by_role("listitem").filter(has_text="memory['seen']")).to_have_count(16)
    assert changes.evaluate("list => list.scrollHeight <= list.clientHeight + 1")


def test_the_charts_give_amounts_by_agent_and_a_total(jupyter, widget):
    tokens = "sum((s.usage.input_tokens or 0) + (s.usage.output_tokens or 0) for s in trace if {})"
    total, written = jupyter.value(
        f"[{tokens.format('True')}, {tokens.format('s.agent == str(writer.__name__)')}]"
    )
    widget.tab("Flame")
    widget.tab("Tokens")
    expect(widget.root.locator(".total")).to_have_text(f"Total {total:,} tokens")
    widget.tab("By agent")
    expect(widget.root.locator(".bar").filter(has_text="writer")).to_contain_text(f"{written:,} tokens")
    widget.tab("Usage")
    table = widget.root.get_by_role("table", name="Totals by agent")
    expect(table.locator("tbody tr")).to_have_count(3)
    expect(table.locator("tfoot td").nth(1)).to_have_text("88")
    expect(widget.root.locator(".plot").last.locator(".level").first).to_have_text("$0.00")
    widget.tab("Graph")
    widget.scrub(20)
    expect(widget.root.get_by_role("list", name="Values passed")).to_contain_text("19 → 20 region=1")
    expect(widget.root.locator("path.edge.call")).to_have_count(0)


def test_notes_and_scores_show_though_they_come_after_the_run(jupyter, widget):
    widget.scrub(21)
    jupyter.run(
        "trace.note('<b>Check</b> the table', 21); trace.score('grounded', 0.25, 21); trace.score('ok', True)"
    )
    expect(widget.inspector.get_by_role("list", name="Notes and scores")).to_contain_text(
        "<b>Check</b> the table"
    )
    widget.root.get_by_label("Filter").select_option("noted")
    expect(widget.rows.locator(".noted")).to_have_text(["note", "grounded 0.25"])
    widget.tab("Run")
    expect(widget.inspector).to_contain_text("ok True")
    expect(widget.inspector).to_contain_text("Nothing was found")


def test_the_inspector_shows_what_a_step_touched_its_role_and_what_check_found(jupyter, recorded):
    jupyter.run("@vcr.tool\ndef save():\n    for n in range(12): open(f'out{n}.txt', 'w').close()")
    cell = "%%record loose\nopen('loose.txt', 'w').close()\nsave()\n"
    widget = Widget(jupyter.run(cell + "work('planner', 'a', 'Plan 1'); work('writer', 'b', 'Write 1');"))
    message, roles = jupyter.value("[loose.check().problems[0].message, [s.role for s in loose]]")
    expect(widget.inspector.locator(".finding").first).to_contain_text(message)
    expect(widget.rows.first.locator(".look")).to_have_text("check")
    expect(widget.inspector.get_by_role("list", name="Touched")).to_contain_text("out0.txt")
    widget.inspector.get_by_text("All, with 2 more").click()
    expect(widget.inspector.locator("details .tree")).to_contain_text("out11.txt")
    expect(widget.rows.nth(2).locator(".look")).to_have_text(roles[2])
    widget.scrub(1)
    expect(widget.inspector.locator(".figures")).to_contain_text(f"role {roles[1]}")
    widget.tab("Run")
    widget.button("step 0").first.click()
    widget.shows(0)


def test_merged_bars_keep_their_colour_and_a_time_outside_the_run_selects_nothing(jupyter, recorded):
    start = 1_700_000_000  # 03:43:20 in Kolkata
    events = [
        {
            "kind": kind,
            "name": kind,
            "ts": start + 3 * turn + at,
            "duration_s": took,
            "agent": f"a{turn // 300}",
        }
        for turn in range(400)
        for kind, at, took in [("tool_call", 0, 0.027), ("llm_call", 0.03, 2.5)]
    ]
    (jupyter.folder / "loop.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    widget = Widget(jupyter.run("vcr.load('loop.jsonl')"))
    widget.tab("Time")
    bar = widget.root.locator(".bar.k-model").nth(40)
    expect(widget.root.locator(".bar.k-tool").nth(40)).to_have_css("height", "2px")
    step = int(bar.get_attribute("data-step"))
    bar.click()
    widget.shows(step)
    expect(widget.inspector).to_contain_text("took 2.5 s")
    go = widget.root.get_by_label("Go to")
    for outside in ("03:43:19", "04:03:21", "03:42"):
        go.fill(outside)
        go.press("Enter")
        expect(widget.root.get_by_role("alert")).to_contain_text(
            f"{outside}. Its steps are from 03:43:20 to 04:03:19"
        )
        widget.shows(step)
    go.fill("03:43")
    go.press("Enter")
    widget.shows(0)


def test_a_long_export_shows_its_progress_and_leaves_no_widget(jupyter, recorded):
    output = jupyter.run(
        "from unittest import mock\n"
        "with mock.patch('agentvcr_nb.views.page.contents._QUICK_S', 0), mock.patch('tqdm.tqdm.close'):\n"
        "    trace.export('long.html')"
    )
    expect(output.locator("[data-mime-type$=stdout]")).to_contain_text("Writing the page")
    expect(output.locator(".jupyter-widgets")).to_have_count(0)


def test_an_exported_page_reads_the_same_and_its_mask_covers_the_notes(jupyter, recorded, browser):
    jupyter.run(
        "trace.note('Ask Ada', 1); trace.export('run.html', mask=lambda text: text.replace('Ada', '…'));"
    )
    assert "Ask Ada" not in (jupyter.folder / "run.html").read_text()
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((jupyter.folder / "run.html").as_uri())
        widget = Widget(page)
        widget.scrub(21)
        expect(widget.inspector.locator(".reply .hljs-keyword").first).to_have_text("def")
        widget.tab("Conversation")
        expect(widget.root.locator(".talk")).to_contain_text("Write up region 1")
        widget.tab("Flame")
        widget.tab("By agent")
        expect(widget.root.locator(".bar").first).to_contain_text("researcher")
        widget.button("Fold all").click()
        expect(widget.rows).to_have_count(16)
        search(widget, "thermal runaway")
        expect(widget.rows.locator("mark")).to_have_text(["Thermal Runaway"] * 2)
        expect(widget.inspector.locator("mark")).to_be_in_viewport()
