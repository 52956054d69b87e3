"""What is left of an output when its kernel has gone."""

import os
import signal

import nbformat
import pytest
from nbconvert import HTMLExporter
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect

from tests.browser.agents import GATED, REFUND
from tests.browser.lab import jupyterlab
from tests.browser.widget import Widget

SHOWN = {
    '%%record trace\nrun_agent("Refund order 992");': "issue_refund",
    "trace": "issue_refund",
    "trace.editor(2)": "step",
    "vcr.runs()": "trace",
}
"""Cells, each with a text that its output must keep."""
OTHER_WIDGET = "import ipywidgets\nipywidgets.Button(description='Not ours')"


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab"), save_widgets=True) as found:
        yield found


@pytest.fixture(scope="module")
def saved(opened):
    """The notebook, saved with its widgets alive, and the id of its run. Then the kernel restarts."""
    opened.run(REFUND)
    for source, text in SHOWN.items():
        output = opened.run(source)
        expect(Widget(output).root).to_contain_text(text)
        expect(output.locator(".avcr-summary:visible")).to_have_count(0)
    expect(opened.run(OTHER_WIDGET).get_by_role("button", name="Not ours")).to_be_visible()
    run = opened.value("trace.id")
    opened.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    notebook = nbformat.read(opened.folder / "agent.ipynb", 4)
    opened.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    return notebook, run


def outputs_of(page, notebook):
    for at, cell in enumerate(notebook.cells):
        if cell.source in SHOWN:
            yield page.locator(".jp-Cell").nth(at).locator(".jp-Cell-outputArea"), SHOWN[cell.source]


def expect_readable(page, notebook, run):
    outputs = list(outputs_of(page, notebook))
    assert len(outputs) == len(SHOWN)
    for output, text in outputs:
        summary = output.locator(".avcr-summary:visible")
        expect(summary).to_have_count(1)
        expect(summary).to_contain_text(f"trace = vcr.load({run!r})")
        expect(summary.locator("table")).to_contain_text(text)
        expect(output.locator(".avcr")).to_have_count(0)
        assert not any(word in output.inner_text() for word in ("Error", "Loading", "Cannot send"))


def reopen(jupyter, lab, notebook, *, trusted):
    page, file = jupyter.page, jupyter.folder / "agent.ipynb"
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    notebook.metadata["title"] = os.urandom(4).hex()  # so that no earlier signature fits
    nbformat.write(notebook, file)
    if trusted:
        with NotebookNotary(data_dir=str(lab.root.parent / "jupyter_data_dir")) as notary:
            notary.sign(nbformat.read(file, 4))
    path = file.relative_to(lab.root).as_posix()
    page.evaluate("path => jupyterapp.commands.execute('docmanager:open', {path}).then(() => null)", path)
    page.wait_for_function(
        "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


def without_state(notebook):
    return nbformat.from_dict({**notebook, "metadata": {"kernelspec": notebook.metadata.kernelspec}})


def test_after_a_restart_the_steps_stay_and_the_line_brings_the_run_back(opened, saved):
    notebook, run = saved
    expect_readable(opened.page, notebook, run)
    output, _ = next(outputs_of(opened.page, notebook))
    opened.run(output.locator(".avcr-summary:visible pre").first.inner_text())
    assert opened.value("[trace.id, len(trace)]") == [run, 5]


def test_a_notebook_with_widget_state_opens_readable(opened, lab, saved):
    notebook, run = saved
    reopen(opened, lab, notebook, trusted=True)
    expect(opened.page.locator(".avcr-gone")).to_have_count(len(SHOWN))
    expect_readable(opened.page, notebook, run)


def test_a_notebook_without_widget_state_shows_no_error_of_ours(opened, lab, saved):
    notebook, run = saved
    reopen(opened, lab, without_state(notebook), trusted=True)
    errors = opened.page.get_by_text("model not found")
    expect(errors).to_have_count(len(SHOWN) + 1)
    expect(errors.filter(visible=True)).to_have_count(1)  # that of the other widget
    expect_readable(opened.page, notebook, run)


def test_an_untrusted_notebook_has_each_summary_once(opened, lab, saved):
    notebook, run = saved
    reopen(opened, lab, notebook, trusted=False)
    expect_readable(opened.page, notebook, run)
    assert opened.page.locator(".jp-OutputArea style").count() == 0


@pytest.mark.parametrize("has_state", [True, False])
def test_nbconvert_has_each_summary_once(browser, saved, has_state):
    notebook, run = saved
    html, _ = HTMLExporter().from_notebook_node(notebook if has_state else without_state(notebook))
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        page = context.new_page()
        page.route("**/*", lambda request: request.abort())
        page.set_content(html)
        expect_readable(page, notebook, run)


def test_a_kernel_that_dies_in_a_run_leaves_the_steps_so_far(opened, saved):
    opened.run(GATED)
    process = opened.value("os.getpid()")
    output = opened.start("%%record trace\nquick(1)\ntime.sleep(0.3)\ngated('gate')")
    expect(output.locator(".avcr-after")).to_contain_text("gated")
    expect(Widget(output).status).to_have_text("running")
    os.kill(process, signal.SIGKILL)
    expect(output.locator(".avcr-gone")).to_contain_text("quick 1")
    expect(output.locator(".avcr-summary:visible")).to_contain_text("trace = vcr.load(")
