"""Find a bad edit, mend the file and fork, without leaving the cell's output."""

import pytest
from playwright.sync_api import expect

from tests.browser.agents import CODER
from tests.browser.widget import Widget
from tests.files.coding import BAD, GOOD, needs_a_sandbox

MARKUP = '<img src=x onerror="window.ran=1">'


@pytest.fixture
def record(jupyter):
    def recorded(before="", cell='run_agent("Speed add() up")', flags="--files repo"):
        jupyter.run(f"{CODER}\n{before}")
        jupyter.run(f"%%record trace --quiet {flags}\n{cell}")
        return Widget(jupyter.run("(timeline := trace.timeline())"))

    return recorded


def replace_the_text(widget, path, text):
    widget.text_of(path).press("ControlOrMeta+a")
    widget.root.page.keyboard.insert_text(text)


def in_the_branch(jupyter, step, path):
    return jupyter.value(f"timeline.run.files_at({step})[{path!r}].decode()")


@needs_a_sandbox
def test_a_bad_edit_is_found_mended_and_run_in_the_sandbox(jupyter, record):
    widget = record()
    widget.rows.filter(has_text="2 files").click()
    widget.tab("Files")
    diff = widget.root.get_by_role("region", name="repo/calc.py")
    expect(diff.locator(".removed .text")).to_have_text("return a + b")
    expect(diff.locator(".added mark")).to_have_text("*")
    diff.get_by_role("button", name="Open at step 2").click()
    widget.shows(2)
    expect(widget.text_of("repo/calc.py")).to_contain_text("a * b")
    replace_the_text(widget, "repo/calc.py", GOOD)
    widget.root.get_by_role("checkbox", name="Sandbox bash").check()
    expect(widget.inspector.locator(".python code")).to_have_text(
        f"branch = trace.fork(2, files={{'repo/calc.py': {GOOD!r}}}, sandbox=['bash'])"
    )
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Result 'add(2, 3) is 5'")
    assert (jupyter.folder / "repo/calc.py").read_text() == BAD
    widget.tab("Files")
    widget.tab("Changes")
    expect(widget.inspector).to_contain_text("Before this step, by an edit")
    widget.tab("Branches")
    expect(widget.root.get_by_role("list", name="Tree of forks")).to_contain_text("repo/calc.py:2 = ")


@needs_a_sandbox
def test_a_held_call_can_be_run_in_the_sandbox(jupyter, record):
    widget = record()
    widget.open_file(3, "repo/calc.py")
    replace_the_text(widget, "repo/calc.py", GOOD)
    widget.button("Fork").click()
    expect(widget.held).to_contain_text("repo/calc.py is not as it was then")
    widget.button("Run in the sandbox").click()
    expect(widget.root).to_contain_text("Result 'add(2, 3) is 5'")
    assert (jupyter.folder / "repo/calc.py").read_text() == BAD


@pytest.mark.parametrize(
    ("content", "expected"),
    [("one\r\n\ttwo", "one\r\n\ttwo!\r\n\tx"), ("\ufeffone\r\ntwo\n3\r4", "\ufeffone\r\ntwo\n3\r4!\nx")],
    ids=["crlf", "mixed"],
)
def test_typing_keeps_line_endings_and_adds_no_final_newline(jupyter, record, content, expected):
    widget = record(f"(repo / 'f').write_bytes({content.encode()!r});")
    widget.open_file(4, "repo/f")
    for key in ("ControlOrMeta+End", "!", "Enter", "x"):
        widget.text_of("repo/f").press(key)
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Forked from trace")
    assert in_the_branch(jupyter, 4, "repo/f") == expected


def test_tab_indents_and_after_escape_it_leaves_the_text_box(record):
    widget = record()
    widget.open_file(0, "repo/calc.py")
    box = widget.text_of("repo/calc.py")
    box.press("Tab")
    expect(widget.inspector.locator(".python code")).to_contain_text("'    def add")
    box.press("Escape")
    widget.root.page.keyboard.press("Tab")
    expect(widget.inspector.locator(".review :focus, .actions :focus")).to_have_count(1)


def test_files_are_added_and_deleted_and_a_refusal_is_shown(jupyter, record):
    widget = record()

    def add(path):
        widget.button("New file").click()
        widget.root.get_by_role("textbox", name="Path of the new file").fill(path)
        widget.button("Add").click()

    widget.open_file(4, "repo/docs/notes.md")
    widget.button("Delete").click()
    add("repo/./calc.py")
    expect(widget.text_of("repo/calc.py")).to_contain_text("a * b")
    add("repo/run.log")
    expect(widget.inspector.get_by_role("alert")).to_contain_text("repo/run.log is ignored")
    widget.button("Revert").click()
    add("repo/new/a.txt")
    replace_the_text(widget, "repo/new/a.txt", "hello")
    widget.scrub(0)
    widget.scrub(4)
    expect(widget.text_of("repo/new/a.txt")).to_have_text("hello")
    widget.button("Fork").click()
    expect(widget.root).to_contain_text("Forked from trace")
    edits = jupyter.value("{edit.path: edit.after for edit in timeline.run.edits}")
    assert edits == {"repo/docs/notes.md": None, "repo/new/a.txt": "hello"}
    again = Widget(jupyter.run("vcr.load(timeline.run.id)"))
    expect(again.root.get_by_role("list", name="Edits of this run")).to_contain_text("notes.md deleted")


def test_the_tree_folds_and_pages_and_says_what_it_cannot_show(record):
    widget = record("""
for n in range(250): (repo / "docs" / f"{n:03}.txt").touch()
(repo / "link").symlink_to("calc.py")
(repo / "data.bin").write_bytes(bytes(10))
(repo / "latin").write_bytes(b"caf\\xe9");
""")
    widget.tab("Files")
    widget.tab("Tree")
    expect(widget.button(".git")).to_have_attribute("aria-expanded", "false")
    widget.button("docs").click()
    widget.button("151 more").click()
    expect(widget.button("100.txt")).to_be_visible()
    widget.button("docs").click()
    expect(widget.button("100.txt")).to_have_count(0)
    for name, told in [("link", "A link to calc.py"), ("data.bin", "A binary file"), ("latin", "not UTF-8")]:
        widget.button(name).click()
        expect(widget.root.get_by_role("region", name="File", exact=True)).to_contain_text(told)
    widget.text_of("repo/latin").press("x")
    expect(widget.text_of("repo/latin")).to_have_text("caf\\xe9")
    widget.button("calc.py").click()
    expect(widget.text_of("repo/calc.py")).to_contain_text("a + b")
    widget.scrub(4)
    widget.tab("At the end")
    expect(widget.text_of("repo/calc.py")).to_contain_text("a * b")


def test_names_and_contents_stay_text_in_the_view_and_in_an_export(jupyter, record, browser):
    name, text = f"{MARKUP}\n\u202e", f"</script>{MARKUP}\x1b[31m\n"
    widget = record(cell=f"(repo / {name!r}).write_text({text!r})\nbash('true')")
    jupyter.run("trace.export('run.html');")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((jupyter.folder / "run.html").as_uri())
        for view in (widget, Widget(page)):
            view.tab("Files")
            expect(view.inspector).to_contain_text("Before this step, by the agent's own code")
            expect(view.inspector.locator(".name code")).to_have_text(f"repo/{MARKUP}\\n\\u202e")
            expect(view.inspector.locator(".added .text")).to_have_text(f"</script>{MARKUP}\\x1b[31m")
        expect(page.get_by_role("tab", name="Tree")).to_have_count(0)
    widget.button("Open").click()
    expect(widget.inspector.locator(".cm-content")).to_contain_text(MARKUP)
    expect(widget.root.locator("img[src=x]")).to_have_count(0)
    assert jupyter.page.evaluate("window.ran") is None


def test_a_run_without_files_has_no_such_tab(record):
    widget = record(flags="")
    tabs = widget.root.get_by_role("tablist", name="Inspect").get_by_role("tab")
    expect(tabs).to_have_text(["Call", "State", "Stack", "Edit", "Run"])
