"""Each cell of a sheet leads to the whole workbook, and its class names a slot of its base again."""

import pytest

from agentvcr_nb.state.values import contents
from tests.notebooks import BANK, START

BOOK = """
import openpyxl

book = openpyxl.Workbook()
for row in range({rows}):
    book.active.append([0] * 10)

@vcr.tool(safe=True)
def read(cell):
    return book.active[cell].value

@vcr.tool
def write(cell, value):
    log(value)
    book.active[cell] = value
"""


@pytest.mark.parametrize("rows", [2, 400])
@pytest.mark.parametrize("start", ["", "cells = list(book.active.iter_rows())"])
def test_a_fork_reads_a_cell_as_it_was_at_that_step(bank, ledger, rows, start):
    bank.run(BOOK.format(rows=rows) + start)
    last = f"J{rows}"
    held = "cells" if start else "book"
    trace = bank.record(f"{held}\nwrite({last!r}, 77)\nseen = read({last!r})\nwrite({last!r}, 78)\nseen")
    fork = trace.fork(1, rerun=["read"])
    assert (fork.status, fork.result, fork.warnings) == ("ok", 77, [])
    assert (bank["book"].active[last].value, ledger.lines) == (78, ["77", "78"])


@pytest.mark.parametrize("rows", [2, 400])
def test_a_served_tool_adds_its_cell_to_the_sheet_itself(bank, ledger, rows):
    bank.run(BOOK.format(rows=rows))
    trace = bank.record("""
        write('Z9', 77)
        seen = read('Z9'), book.active['Z9'].parent is book.active
        write('Z9', 78)
        seen
    """)
    for again in trace.replay(), trace.fork(1, rerun=["read"]):
        assert (again.status, again.result, again.warnings) == ("ok", (77, True), [])
    assert (bank["book"].active["Z9"].value, ledger.lines) == (78, ["77", "78"])


def test_another_kernel_is_served_the_cells_that_a_tool_added(kernel, ledger):
    for code in BANK, BOOK.format(rows=2):
        kernel.run(code)
    kernel.run(
        "%%record\nwrite('Z9', 77)\nwrite('A1', 78)\n[book.active[cell].value for cell in ('Z9', 'A1')]"
    )
    kernel.restart()
    for code in START, BANK, BOOK.format(rows=2):
        kernel.run(code)
    assert (kernel.value("vcr.load('trace').replay().result"), ledger.lines) == ([77, 78], ["77", "78"])


def test_the_sheet_is_not_walked_for_each_of_its_cells(bank, monkeypatch):
    def values_read(rows):
        bank.run(BOOK.format(rows=rows) + "cells = list(book.active.iter_rows())")
        sizes, read = [], contents.read
        with monkeypatch.context() as counting:
            counting.setattr(
                contents, "read", lambda *of: sizes.append(len((got := read(*of))[0]) + 1) or got
            )
            bank.record("len(cells), read('A1')")
        return sum(sizes)

    assert values_read(400) < 6 * values_read(100)
