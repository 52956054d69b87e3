"""A call's key has only the type of a live argument. What that carries decides whether it is served."""

import pytest

from tests.engine.test_staleness import held_as_stale
from tests.notebooks import BANK, START, stored_bytes

SETUP = """
import functools, io, itertools, tempfile, urllib.request
import httpx, openpyxl, plotly.graph_objects as go
from PIL import Image

def temporary(text):
    file = tempfile.TemporaryFile()
    file.write(text.encode())
    file.seek(0)
    return file

def picture(text):
    return Image.frombytes("L", (len(text), 1), text.encode())

def png(text):
    picture(text).save(file := io.BytesIO(), "PNG")
    file.seek(0)
    return file

class Letter:
    def __init__(self, text): self.text = text
    def read(self): return self.text

@vcr.tool
def send(attachment):
    log("sent")
"""
CARRIERS = [
    "io.BytesIO(text.encode())",
    "io.StringIO(text)",
    "io.TextIOWrapper(io.BytesIO(text.encode()))",
    "{'files': [('a.txt', io.BytesIO(text.encode()))]}",
    "memoryview(text.encode())",
    "temporary(text)",
    "{text: 1}.keys()",
    "(word for word in [text])",
    "map(str.lower, [text])",
    "itertools.chain([text])",
    "functools.partial(print, text)",
    "Letter(text).read",
    "picture(text)",
    "Image.open(png(text))",
    "go.Figure(go.Bar(x=[text], y=[1]))",
    "urllib.request.Request('http://127.0.0.1/', text.encode())",
]
OTHER_DATA = "its argument attachment holds other data than when it ran"


@pytest.fixture
def office(bank):
    bank.run(SETUP)
    return bank


@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_same_data_is_served_and_other_data_is_held(office, ledger, carrier):
    trace = office.record(f"text = ask('draft')\nsend({carrier})")
    for same in trace.replay(), trace.fork(0, output="DRAFT"):
        assert (same.status, same.warnings) == ("ok", [])
    held = held_as_stale(trace.fork(0, output="FINAL", allow=["send"]), OTHER_DATA)
    assert held.resume(reuse=["send"]).status == "ok" and ledger.lines == ["sent"]
    assert held.resume(approve=True).status == "ok" and ledger.lines == ["sent", "sent"]


@pytest.mark.parametrize(
    ("carrier", "read"),
    [
        ("io.BytesIO(text.encode())", "given.read().decode()"),
        ("temporary(text)", "given.read().decode()"),
        ("(word for word in [text])", "next(given)"),
        ("Image.open(png(text))", "given.tobytes().decode()"),
    ],
)
def test_a_safe_tool_runs_again_and_gets_its_argument_unread(office, carrier, read):
    office.run(f"@vcr.tool(safe=True)\ndef read(given): return {read}")
    trace = office.record(f"text = ask('draft')\nread({carrier})")
    assert (trace.result, trace.fork(0, output="FINAL").result) == ("DRAFT", "FINAL")


def test_an_image_that_was_only_opened_keeps_its_file(office):
    office.run("@vcr.tool\ndef check(image): image.verify()")
    assert office.record("check(Image.open(png('x')))")[0].error is None


def test_a_fork_of_a_fork_compares_with_the_data_that_was_really_sent(office, ledger):
    trace = office.record("send(io.StringIO(ask('draft')))")
    reused = trace.fork(0, output="FINAL", reuse=["send"])
    assert reused.status == "ok"
    held_as_stale(reused.fork(0, output="FINAL"), OTHER_DATA)
    assert ledger.lines == ["sent"]


def test_an_image_that_a_served_tool_has_drawn_on_is_a_doubt_and_does_not_stop_the_run(office, ledger):
    office.run("@vcr.tool\ndef stamp(image): image.putpixel((0, 0), 0)")
    trace = office.record("ask('go')\nimage = picture('page')\nstamp(image)\nsend(image)")
    fork = trace.fork(0, output="ON")
    assert (fork.status, ledger.lines) == ("ok", ["sent"])
    assert fork.warnings == [f"send was served, but {OTHER_DATA}."]


def test_images_from_before_the_run_are_told_apart(office, ledger):
    office.run("pages = {'ONE': picture('one'), 'TWO': picture('two')}")
    trace = office.record("send(pages[ask('one')])")
    assert trace.fork(0, output="ONE").status == "ok"
    assert trace.fork(0, output="TWO").status == "blocked" and ledger.lines == ["sent"]


def test_a_client_that_the_run_makes_is_no_reason_to_stop(office, ledger):
    trace = office.record("ask('go')\nsend([httpx.Client(), threading.Lock(), lambda: 1])")
    fork = trace.fork(0, output="ON")
    assert (fork.status, fork.warnings, ledger.lines) == ("ok", [], ["sent"])


def test_an_object_that_cannot_be_read_is_served_with_a_warning(office, ledger):
    office.run("import hashlib")
    trace = office.record("send(hashlib.sha256(ask('draft').encode()))")
    doubt = "send was served, but its argument attachment has a live HASH, whose data cannot be compared."
    assert doubt in trace.fork(0, output="FINAL").warnings
    assert (trace.replay().warnings, ledger.lines) == ([], ["sent"])


def test_an_unmarked_tool_is_held_too(office, ledger):
    office.run("def upload(attachment): log('sent')")
    trace = office.record("upload(io.StringIO(ask('draft')))", "--tools upload")
    assert trace.fork(0, output="DRAFT").status == "ok"
    held_as_stale(trace.fork(0, output="FINAL"), OTHER_DATA)
    assert ledger.lines == ["sent"]


def test_what_an_argument_carries_is_not_stored(office, folder):
    office.record("send(temporary('-'.join(['quarterly', 'figures'])))")
    assert b"quarterly-figures" not in stored_bytes(folder)


def test_a_workbook_that_the_model_filled_is_not_served_as_the_old_one(office, ledger):
    office.run("""
        def report(title):
            book = openpyxl.Workbook()
            book.properties.created = book.properties.modified = __import__("datetime").datetime(2024, 1, 1)
            for row in range(1000):
                book.active.append([title if row == 900 else row, *range(9)])
            return book
    """)
    trace = office.record("send(report(ask('draft')))")
    assert trace.fork(0, output="DRAFT").status == "ok"
    held_as_stale(trace.fork(0, output="FINAL"), OTHER_DATA)
    assert ledger.lines == ["sent"]


def test_another_kernel_finds_the_same_data(kernel, ledger):
    for code in BANK, SETUP:
        kernel.run(code)
    kernel.run("%%record\ntext = ask('draft')\nsend([picture(text), go.Figure(go.Bar(x=[text])), png(text)])")
    kernel.restart()
    for code in START, BANK, SETUP:
        kernel.run(code)
    statuses = kernel.value("[vcr.load('trace').fork(0, output=text).status for text in ('DRAFT', 'FINAL')]")
    assert (statuses, ledger.lines) == (["ok", "blocked"], ["sent"])
