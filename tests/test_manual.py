"""The manual's examples and the notebooks run, and its links lead somewhere."""

import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_cells(name):
    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


RECORDED = "%%record trace --quiet\nrun_agent('Refund order 992')"
OPENAI = "import os, openai\nos.environ.update(OPENAI_API_KEY='unused', OPENAI_BASE_URL=str(client.base_url))"
EVENT = """open('agent.jsonl', 'w').write('{"kind": "tool_call", "ts": 1700000000, "user": "u7"}')"""
# Page -> the cells that its examples take for granted, and the examples that need another agent or a service.
GIVEN = {
    "README.md": ([], []),
    "docs/recording.md": ([], []),
    "docs/forking.md": ([], []),
    "docs/cli.md": ([RECORDED.replace("trace", "refunds")], []),
    "docs/experiments.md": ([RECORDED], [1, 2]),
    "docs/formats.md": ([RECORDED, OPENAI, "trace.export('production.json')", EVENT], []),
    "docs/providers.md": ([RECORDED], [1]),
    "docs/safety.md": ([RECORDED], []),
    "docs/storage.md": ([RECORDED], [0]),
    "docs/timeline.md": ([RECORDED], []),
}


@pytest.mark.parametrize("page", GIVEN)
def test_the_examples_run_on_the_quick_starts_agent(kernel, page):
    given, elsewhere = GIVEN[page]
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    runnable = [example for at, example in enumerate(examples) if at not in elsewhere]
    assert runnable
    for cell in [*code_cells("quickstart.ipynb")[:2], *given, *runnable]:
        kernel.run(cell)


def test_the_quick_start_pays_each_refund_once(folder):
    notebook = nbformat.read(shutil.copy(ROOT / "notebooks" / "quickstart.ipynb", folder), 4)
    notebook.cells.append(nbformat.v4.new_code_cell(notebook.cells[-3].source))
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    printed = "".join(output.text for output in notebook.cells[-1].outputs)
    assert printed == "Refunded 50\nrefunded 120 for order 992\nrefunded 50 for order 992\n\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page
        assert found.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", found.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_docstrings_say():
    written = "\n".join(runpy.run_path(str(ROOT / "docs" / "reference.py"))["entries"]())
    assert (ROOT / "docs" / "reference.md").read_text() == written, "Run: python docs/reference.py"


# local_model.ipynb needs a real model, and has a test of its own.
@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} - {"quickstart", "local_model"}),
)
def test_a_notebook_runs(folder, name):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
