"""Takes the pictures in docs/images, and with --all every view in both themes and at two widths.

python -m tests.browser.screenshots FOLDER [--all]
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.agents import CODER, NEWSROOM, REFUND, RESEARCH
from tests.browser.lab import chromium, jupyterlab
from tests.browser.test_runs import FIX, SHOP
from tests.browser.widget import Widget

IN_DOCS = {
    "timeline": "light",
    "edit": "dark",
    "compare": "light",
    "reading": "light",
    "usage": "dark",
    "files": "light",
    "playground": "light",
    "retest": "dark",
}
TEAM = """%%record team
import asyncio

@vcr.tool
async def fetch(page, wait):
    await asyncio.sleep(wait)
    return page

@vcr.track
async def researcher(topic):
    await asyncio.sleep(0.02)
    return await asyncio.gather(*(fetch(f"{topic} {n}", 0.05 * (n + 1)) for n in range(3)))

@vcr.track
async def writer(notes):
    messages = [{"role": "user", "content": str(notes)}]
    return client.chat.completions.create(model="gpt-4.1", messages=messages).id

await writer(await asyncio.gather(researcher("cost"), researcher("safety")))
{}["missing"]"""


def scenes(notebook):
    """Yields each picture's name with the widget that shows it."""
    notebook.run(REFUND)
    record = '%%record trace {}\nrun_agent("Refund order 992")'
    notebook.run('run_agent("Refund order 992");')
    widget = Widget(notebook.run(record.format("")))
    widget.scrub(2)
    yield "call", widget
    widget.button("Playground").click()
    widget.inspector.get_by_text("System prompt").click()
    widget.root.get_by_role("textbox", name="Text of message 0").last.fill(
        "You handle refunds. The limit is 50."
    )
    widget.button("Try").click()
    expect(widget.inspector).to_contain_text("3 sent")
    yield "playground", widget
    widget.button("Discard").click()
    widget.button("Playground").click()
    widget.tab("State")
    yield "state", widget
    widget.edit_variable("policy", '{\n  "limit": 50\n}')
    expect(widget.inspector).to_contain_text("state={")
    yield "edit", widget
    widget.button("Fork").click()
    expect(widget.held).to_contain_text("amount=120")
    widget.scrub(2)
    widget.slider.blur()
    yield "timeline", widget
    widget.button("Give a result").click()
    widget.type("Result", {"refunded": 50})
    widget.tab("Graph")
    yield "give", widget
    widget.button("Go on with this result").click()
    expect(widget.status).to_have_text("ok")
    widget.tab("Branches")
    widget.button("Compare with trace").click()
    expect(widget.root).to_contain_text("They part")
    yield "compare", widget
    widget = Widget(notebook.run(record.format("--break issue_refund")))
    widget.tab("Stack")
    yield "paused", widget
    widget.button("Abort").click()
    yield "editor", Widget(notebook.run("trace.editor(2)"))

    notebook.run(RESEARCH)
    widget = Widget(notebook.run("%%record report\nresearch(301)"))
    widget.button("Next error").click()
    yield "error", widget
    widget = Widget(notebook.run(TEAM, fails=True))
    widget.tab("Time")
    yield "agents", widget
    widget.tab("Flame")
    yield "flame", widget
    yield "runs", Widget(notebook.run("vcr.runs()"))
    yield from scenes_of_a_long_run(notebook)
    yield from scenes_with_files(notebook)
    notebook.run(SHOP)
    notebook.run("%%record runs --each refund\nfor order in range(4, 11):\n    refund(order, 'Kim')")
    notebook.run(FIX)
    widget = Widget(notebook.run("vcr.retest(runs, check=is_right, workers=1, progress=False)"))
    widget.root.locator(".sheet td button").first.click()
    expect(widget.root).to_contain_text("They part")
    yield "retest", widget


def scenes_of_a_long_run(notebook):
    notebook.run(NEWSROOM)
    notebook.run("%%record report --quiet\nnewsroom(39)")
    notebook.run("report.score('grounded', 0.4, 217)")
    widget = Widget(notebook.run("report"))
    widget.scrub(219)
    widget.slider.blur()
    expect(widget.inspector.locator(".reply table")).to_be_attached()
    yield "reading", widget
    widget.tab("Conversation")
    yield "conversation", widget
    widget.tab("Graph")
    yield "graph", widget
    widget.tab("Flame")
    yield "flame-by-agent", widget
    widget.tab("Usage")
    widget.root.get_by_role("searchbox").fill("thermal runaway")
    widget.root.get_by_role("searchbox").press("Enter")
    expect(widget.inspector.locator("mark")).to_be_visible()
    yield "usage", widget


def scenes_with_files(notebook):
    notebook.run(CODER)
    widget = Widget(notebook.run('%%record trace --files repo\nrun_agent("Speed add() up")'))
    widget.scrub(1)
    widget.tab("Files")
    yield "files", widget
    widget.button("Open at step 2").first.click()
    widget.text_of("repo/calc.py").press("ControlOrMeta+a")
    notebook.page.keyboard.insert_text("def add(a, b):\n    return a + b\n")
    expect(widget.inspector).to_contain_text("files={")
    yield "file-edit", widget
    widget.button("Fork").click()
    expect(widget.button("Run in the sandbox")).to_be_enabled()
    yield "sandbox", widget


def take(widget, file, theme, width):
    page = widget.root.page
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 1300})
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", str(theme == "light").lower())
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    expect(widget.root.locator("[aria-busy=true]")).to_have_count(0)
    page.mouse.move(0, 0)
    widget.root.screenshot(path=file, animations="disabled")


if __name__ == "__main__":
    folder, everything = Path(sys.argv[1]), "--all" in sys.argv
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        jupyterlab(Path(home)) as lab,
        lab.notebook(browser, device_scale_factor=1 if everything else 1.5) as notebook,
    ):
        for name, widget in scenes(notebook):
            if everything:
                for theme, width in [("dark", 560), ("dark", 1100), ("light", 560), ("light", 1100)]:
                    take(widget, folder / f"{name}-{theme}-{width}.png", theme, width)
            elif name in IN_DOCS:
                take(widget, folder / f"{name}.png", IN_DOCS[name], 1100)
