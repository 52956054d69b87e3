"""Documents whose every part leads to the whole: a workbook, a parsed page, a tree of the user's own."""

import pytest

from agentvcr_nb.state.compare import differences
from agentvcr_nb.state.values import contents
from tests.notebooks import BANK, START, problems_of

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


def values_read_by(bank, monkeypatch, cell):
    sizes, read = [], contents.read
    with monkeypatch.context() as counting:
        counting.setattr(contents, "read", lambda *of: sizes.append(len((got := read(*of))[0]) + 1) or got)
        bank.record(cell)
    return sum(sizes)


def test_the_sheet_is_not_walked_for_each_of_its_cells(bank, monkeypatch):
    def values_read(rows):
        bank.run(BOOK.format(rows=rows) + "cells = list(book.active.iter_rows())")
        return values_read_by(bank, monkeypatch, "len(cells), read('A1')")

    assert values_read(400) < 6 * values_read(100)


PAGE = """
import bs4

page = bs4.BeautifulSoup("<i>ad</i>" + "<p>-</p>" * {size} + "<b>old</b>", "html.parser")

@vcr.tool
def rewrite():
    log("rewritten")
    page.b.string = "new"
"""


@pytest.mark.parametrize("size", [3, 500])
def test_a_page_is_rewound_and_changed_in_place(bank, ledger, size):
    bank.run(PAGE.format(size=size))
    trace = bank.record("""
        before = page.get_text().replace("-", "")
        page.i.extract()
        rewrite()
        ask("go")
        before, page.get_text().replace("-", "")
    """)
    fork = trace.fork(1)
    assert (fork.status, fork.result, fork.warnings) == ("ok", ("adold", "new"), [])
    assert (bank["page"].get_text(), ledger.lines) == ("-" * size + "new", ["rewritten"])


@pytest.mark.parametrize(
    ("name", "start"), [("page", PAGE.format(size=3000)), ("book", BOOK.format(rows=1500))]
)
def test_a_document_past_the_limits_is_named(bank, name, start):
    bank.run(start)
    trace = bank.record(f"ask('go')\nbool({name})")
    told = f"{name} has too many parts to follow. Changes to some are neither seen nor rolled back."
    assert (trace.warnings, trace.fork(0).warnings, problems_of(trace)) == ([told], [told], ["too large"])


def test_a_tree_whose_nodes_know_their_parents_can_be_forked_and_compared(bank):
    bank.run("""
        class Thought:
            def __init__(self, text, parent=None):
                self.parent, self.children, self.text = parent, [], text
                if parent:
                    parent.children.append(self)
        root = Thought("start")
        first = Thought("first", root)
    """)
    trace = bank.record("Thought(ask('a'), root)\nask('b')\n[each.text for each in root.children]")
    bank.run("Thought('later', root)")
    fork = trace.fork(0, output="Z")
    assert (fork.status, fork.result) == ("ok", ["first", "Z"])
    before, after = (trace.state_at(step)["root"] for step in (0, 1))
    assert [change.path for change in differences(before, after)] == ["children[1]"]


def test_a_document_that_is_all_data_is_not_walked_for_each_of_its_nodes(bank, monkeypatch):
    def values_read(nodes):
        bank.run(
            f"from xml.dom import minidom\npage = minidom.parseString('<a>' + '<b/>' * {nodes} + '</a>')"
        )
        return values_read_by(bank, monkeypatch, "ask('go'), len(page.firstChild.childNodes)")

    assert values_read(400) < 6 * values_read(100)


@pytest.mark.parametrize("is_made_in_the_run", [False, True])
def test_a_call_is_not_served_when_a_reference_back_leads_elsewhere(bank, ledger, is_made_in_the_run):
    stages = "a = Stage('a')\nb = Stage('b', a)\nc = Stage('c', b)\n"
    bank.run("""
        class Stage:
            def __init__(self, name, after=None):
                self.name, self.next, self.on_failure = name, None, None
                if after:
                    after.next = self

        @vcr.tool(safe=True)
        def retry_from(flow):
            log("read")
            return flow.next.next.on_failure.name
    """)
    bank.run("pass" if is_made_in_the_run else stages)
    trace = bank.record(
        stages * is_made_in_the_run + "c.on_failure = b if ask('x') == 'b' else a\nretry_from(a)"
    )
    assert (trace.fork(0, output="other").result, ledger.lines) == ("a", ["read"])
    assert (trace.fork(0, output="b").result, ledger.lines) == ("b", ["read", "read"])


def test_a_node_whose_weak_parent_is_gone_can_be_recorded_and_forked(bank, ledger):
    bank.run("""
        import weakref
        class Node:
            def __init__(self, parent=None): self.parent = parent and weakref.proxy(parent)
        leaf = Node(Node())
        orphan = leaf.parent
        @vcr.tool
        def visit(node): log([node.parent, orphan] and "seen")
    """)
    trace = bank.record("ask('go')\nvisit(leaf)")
    assert (trace.fork(0).status, trace.replay().status, ledger.lines) == ("ok", "ok", ["seen"])
