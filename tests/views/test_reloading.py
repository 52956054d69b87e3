import html
import re

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.views.timeline import Timeline
from tests.analysis.scripted import refund

CELL = "%%record trace --quiet {}\ndouble(2)"


@pytest.fixture
def shell(shell):
    shell.run("import agentvcr_nb as vcr\n@vcr.tool(safe=True)\ndef double(n): return 2 * n")
    return shell


def lines_of(widget):
    summary = widget._repr_mimebundle_()[0]["text/html"]
    return html.unescape(re.search("<pre.*?>(.*?)</pre>", summary, re.DOTALL)[1])


def brought_back(widget):
    found = {}
    exec(lines_of(widget), found)
    return {name: value.id for name, value in found.items() if isinstance(value, vcr.Trace)}


def test_the_line_loads_this_run_after_its_name_has_been_recorded_again(shell):
    shell.run(CELL.format(""))
    first = vcr.last()
    shell.run(CELL.format(""))
    assert lines_of(Timeline(first, "first")).endswith(f"first = vcr.load({first.id!r})")
    assert brought_back(Timeline(first, "runs[0]")) == {"trace": first.id}


def test_the_line_names_another_store_or_a_file(shell, tmp_path):
    shell.run(CELL.format(f"--store {tmp_path / 'elsewhere'}"))
    trace = vcr.last()
    assert re.search(r"store='.*elsewhere'", lines_of(Timeline(trace)))
    assert brought_back(Timeline(trace)) == {"trace": trace.id}
    opened = Timeline(vcr.load(trace.save(tmp_path / "it's.avcr")))
    assert "it's.avcr" in lines_of(opened) and brought_back(opened) == {"trace": trace.id}
    assert brought_back(Timeline(trace.joined())) == {"trace": trace.joined().id}


def test_a_branch_that_was_in_view_has_a_line_too(shell):
    shell.run(CELL.format(""))
    trace = vcr.last()
    branch, widget = trace.fork(0, output=5), Timeline(trace)
    widget._show(widget._runs.view(branch.id))
    widget._summarise()
    assert brought_back(widget) == {"trace": trace.id, "branch": branch.id}


def test_a_run_that_no_store_has_promises_no_line(shell):
    shell.run(CELL.format(""))
    assert "not in a store" in Timeline(vcr.last().replay())._summary
    assert "open its file again" in Timeline(refund())._summary
