"""An exported page: each control works, and shows what the widget would."""

import json
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import agentvcr_nb as vcr
from agentvcr_nb.api import search
from agentvcr_nb.api.arguments import Filter
from agentvcr_nb.api.run_view import RunView
from tests.browser.lab import CHECKOUT
from tests.browser.widget import Widget

CLICK_THROUGH = """async (root) => {
    const settle = () => new Promise((done) => setTimeout(done));
    const problems = new Set(), used = new Set();
    const refusal = /not in the file|in a notebook|is not there|not a function|undefined/;
    function check(after) {
        for (const part of root.querySelectorAll("p, li, span"))
            if (!part.children.length && refusal.test(part.textContent))
                problems.add(`${after}: ${part.textContent}`);
        if (root.querySelector("[aria-busy=true]")) problems.add(`${after}: still waiting`);
    }
    async function done(after) {
        for (let turn = 0; turn < 100; turn++) {
            await settle();
            if (turn > 1 && !root.querySelector("[aria-busy=true]")) break;
        }
        check(after);
    }
    // Controls that differ only in their numbers are one kind, and each kind is used once.
    async function useAll(selector, where, restore) {
        for (const seen = new Set(); ; ) {
            await restore();
            const nameOf = (control) =>
                (control.ariaLabel ?? control.textContent).trim().slice(0, 24).replace(/[\\d.,]+/g, "#");
            const controls = root.querySelectorAll(`${selector} :is(button:enabled, summary, select option)`);
            const control = [...controls].find((each) => !seen.has(nameOf(each)));
            if (!control) return;
            const name = nameOf(control);
            seen.add(name);
            used.add(name);
            if (control.tagName === "OPTION") {
                control.selected = true;
                control.closest("select").dispatchEvent(new Event("change", { bubbles: true }));
            } else control.click();
            await done(`${where}, ${name}`);
        }
    }
    const tabs = (list) => [...root.querySelectorAll(`[aria-label=${list}] [role=tab]`)];
    async function open(list, name) {
        const tab = tabs(list).find((each) => each.textContent === name);
        if (tab.ariaSelected === "true") return;
        tab.click();
        await done(name);
    }
    async function select(step) {
        const slider = root.querySelector("[type=range]");
        if (slider.value === String(step)) return;
        slider.value = step;
        slider.dispatchEvent(new Event("input", { bubbles: true }));
        await done(`step ${step}`);
    }
    const last = Number(root.querySelector("[type=range]").max);
    for (const name of tabs("Inspect").map((tab) => tab.textContent))
        for (const step of [0, 1, 2, 3, 54, 56, 90, last].filter((step) => step <= last))
            await useAll(".inspector [role=tabpanel]", `${name} of ${step}`, async () => {
                await select(step);
                await open("Inspect", name);
            });
    for (const name of tabs("View").map((tab) => tab.textContent))
        await useAll(":is(.overview, .transcript)", name, () => open("View", name));
    await useAll(":is(.outcome, .result, .scrubber, .left)", "Lanes", () => open("View", "Lanes"));
    return [[...problems], [...used]];
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    found = tmp_path_factory.mktemp("page")
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT), "AGENTVCR_STORE": str(found / "store")}
    subprocess.run([sys.executable, "-m", "tests.browser.team"], cwd=found, env=environment, check=True)
    return found


@pytest.fixture
def opened(browser, folder):
    """Opens a file with no network. It fails the test if the page has an error or asks for anything."""
    faults = []
    with browser.new_context(offline=True, viewport={"width": 1300, "height": 2000}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))

        def open_file(name):
            page.goto((folder / name).as_uri())
            widget = Widget(page)
            expect(widget.rows.first).to_be_visible()
            return widget

        yield open_file
    assert faults == []


@pytest.mark.parametrize("name", ["run.html", "blocked.html"])
def test_no_control_is_a_dead_end(opened, name):
    problems, used = opened(name).root.evaluate(CLICK_THROUGH)
    assert problems == []
    assert {"Raw", "Reply body", "JSON", "Cost", "End"} <= set(used)
    assert not {"Fork", "Resume", "Run it once", "Compare", "Try"} & set(used)


def test_the_tree_the_filters_and_the_search_are_those_of_the_widget(opened, folder):
    view, widget = RunView(vcr.load(folder / "run.avcr")), opened("run.html")

    def lists(filter):
        page = search.rows(view, filter, 0)
        widget.root.get_by_role("listbox").first.evaluate("list => list.scrollTo(0, 0)")
        for at, row in enumerate(page.rows[:15]):
            expect(widget.rows.nth(at)).to_have_id(re.compile(f"-{row.index}$"))
        return page.total

    lists(None)
    widget.button("Fold all").click()
    expect(widget.rows).to_have_count(lists(Filter(fold_all=True)))
    picks = ("kind:tool_call", "agent:critic", "agent:writer")
    for pick in picks:
        widget.root.locator(".left select").select_option(pick)
    expect(widget.root.locator(".matches")).to_contain_text(f"{lists(Filter(picks))} steps found")
    widget.root.get_by_role("searchbox").fill("LINE 280 of part 3")
    expect(widget.rows).to_have_count(lists(Filter(picks, text="LINE 280 of part 3")))
    widget.rows.last.click()
    expect(widget.inspector.locator("mark").first).to_have_text("Line 280 of part 3")


def test_a_late_step_has_its_values_and_its_variables(opened, folder):
    trace, widget = vcr.load(folder / "run.avcr"), opened("run.html")
    step = next(step for step in list(trace)[-15:] if step.name == "search")
    widget.scrub(step.index)
    widget.tab("JSON", "Result as")
    widget.inspector.get_by_role("region", name="Result").get_by_role("button", name="Raw").click()
    shown = widget.inspector.get_by_role("region", name="Result").locator(".raw").text_content()
    assert shown == json.dumps(step.output, indent=2)
    widget.tab("State", "Inspect")
    messages = trace.state_at(step.index)["messages"]
    expect(widget.inspector).to_contain_text(f"from step {step.index - 1} to {step.index}")
    widget.inspector.get_by_role("button", name="messages", exact=True).click()
    expect(widget.inspector).to_contain_text(f"list of {len(messages)}")


def test_a_step_in_the_middle_has_its_changes_and_leads_to_the_nearest_variables(opened, folder):
    trace, widget = vcr.load(folder / "run.avcr"), opened("run.html")
    widget.scrub(100)
    widget.tab("State", "Inspect")
    changes = widget.inspector.get_by_role("list", name="Changes of state")
    expect(changes.get_by_role("listitem")).to_contain_text(
        [each.path for each in RunView(trace).run.changes(99, 100)]
    )
    widget.button(f"step {len(trace) - 20}").click()
    expect(widget.inspector.get_by_role("button", name="messages", exact=True)).to_be_visible()


def test_a_tall_window_has_no_blank_rows(opened):
    widget = opened("run.html")
    steps = widget.root.get_by_role("listbox", name="Calls")
    for top in (0, 16 * 42, 55 * 42 + 41, 10**6):
        steps.evaluate("(list, top) => list.scrollTo(0, top)", top)
        widget.root.page.wait_for_function(
            """list => {
                const box = list.getBoundingClientRect(), x = box.left + 100;
                const rowAt = (y) => document.elementFromPoint(x, y).closest("[role=option]");
                return [box.top + 2, box.bottom - 2].every((y) => rowAt(y)?.innerText);
            }""",
            arg=steps.element_handle(),
        )
