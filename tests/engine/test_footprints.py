"""What steps touch, what `check()` says of a recording, and the guard however a handle is held."""

import gc
import os
import socketserver
import threading
import zipfile
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.api.search import is_a_side_effect
from agentvcr_nb.engine.guard import sql
from tests.notebooks import problems_of


def test_a_step_shows_what_it_and_the_steps_inside_it_touched(bank, server):
    Path("in.txt").write_text("x")
    bank.run(f"""
        import sqlite3, subprocess, tempfile, urllib.request
        db = sqlite3.connect("shop.db", isolation_level=None)
        db.execute("create table orders(n)")
        @vcr.tool
        def read():
            import colorsys
            with tempfile.NamedTemporaryFile("w") as scratch: open(scratch.name).close()
            return open("in.txt").read(), db.execute("select * from orders").fetchall()
        @vcr.tool
        def act():
            pay(1)
            subprocess.run(["true", "now"])
            db.execute("insert into orders values (?)", [7])
            try: urllib.request.urlopen({server.url!r})
            except OSError: pass
    """)
    trace = bank.record("read()\nact()")
    host, whole = server.url.removeprefix("http://"), os.path.abspath
    acted = vcr.Footprint(
        (), (whole("ledger.txt"),), ("true now",), (host,), ("insert into orders values (?)",)
    )
    for run in (trace, trace.fork(0), vcr.load(trace.save("saved"))):
        assert run[0].touched == vcr.Footprint((whole("in.txt"),), statements=("select * from orders",))
        assert run[1].touched == acted and run[2].touched.written == acted.written
    assert trace[0].effect and [is_a_side_effect(step) for step in trace[:2]] == [False, True]
    assert not problems_of(trace)


def test_a_secret_in_a_command_or_a_statement_stays_off_the_disk(bank, folder):
    from tests.notebooks import KEY, stored_bytes

    Path("key").write_text(KEY)
    bank.run("import os\n@vcr.tool\ndef call(): os.system('true ' + 'x' * 480 + ' ' + open('key').read())")
    line = "'true ' + 'x' * 180 + ' ' + open('key').read()"
    trace = bank.record(f"call()\nos.system({line})\nos.popen({line}).close()")
    assert trace[0].touched.commands and problems_of(trace)
    assert KEY[:12].encode() not in stored_bytes(folder)


def test_check_is_silent_on_a_clean_run_and_names_each_problem_with_its_fix(bank):
    assert bank.run("%%record trace --quiet\nask('a'); pay(1)").stderr == ""
    assert bank["trace"].check().ok
    Path("notes").write_text("a")
    bank.run("""
        @vcr.tool
        def rows(): return iter(lambda: None, None)
        @vcr.tool
        def save(): open("notes", "w").write("b")
        def load(): return open("notes").read()
    """)
    told = bank.run("%%record trace --quiet\nload(); log('x'); rows(); log('y'); save()").stderr.splitlines()[
        0
    ]
    assert told.startswith("trace.check(): No step owns") and told.endswith("(3 more)")
    *found, advice = vcr.load(bank["trace"].save("saved")).check().problems
    assert "--files" in advice.fix
    assert [(problem.kind, problem.steps) for problem in found] == [
        ("effect", (0, 1)),
        ("handle", (0,)),
        ("overwritten", (0,)),
    ]
    assert [
        "Mark log with" in found[0].fix,
        "return a list" in found[1].fix,
        "Mark load with" in found[2].fix,
    ] == [True] * 3
    bank.run("log, load = vcr.tool(log), vcr.tool(load)")
    mended = bank.record("load(); log('x'); save()")
    assert not problems_of(mended) and mended.replay().status == "ok"


@pytest.mark.parametrize("table", ["turns", "sqlite_master"])
def test_a_divergence_names_the_database_that_the_recording_wrote_outside_any_step(bank, table):
    bank.run("""
        import pandas as pd, sqlite3
        db = sqlite3.connect("memory.db")
        db.execute("CREATE TABLE turns (said)")
    """)
    trace = bank.record(f"""
        said = pd.DataFrame({{"said": [ask(str(len(pd.read_sql("SELECT * FROM {table}", db))))]}})
        said.to_sql("turns", db, if_exists="append", index=False), said.to_sql("copy", db)
    """)
    hint = trace.replay().divergence.hint
    bank.run("db.close()")
    assert "memory.db" in hint and "No code has changed" not in hint


READS_OF_OWN_WRITES = {
    "content": (
        "open('out/old').read()",
        "open('out/old', 'w').write('changed')",
        "open('out/old', 'w').write('a')",
    ),
    "a listing": ("os.listdir('out')", "open('out/new', 'w').close()", "os.remove('out/new')"),
    "presence": ("os.path.exists('out/new')", "open('out/new', 'w').close()", "os.remove('out/new')"),
}


@pytest.mark.parametrize("reader", ["", "@vcr.tool(safe=True)\n"])
@pytest.mark.parametrize("what", READS_OF_OWN_WRITES)
def test_a_fork_stops_before_it_reads_what_the_recording_wrote_outside_any_step(bank, what, reader):
    read, write, undo = READS_OF_OWN_WRITES[what]
    bank.run(
        f"import os\nos.mkdir('out')\nopen('out/old', 'w').write('a')\n{reader}def look(): return {read}"
    )
    trace = bank.record(f"said = ask('a')\nseen = look()\nif said == 'A': {write}\nseen")
    assert trace.fork(0, output="B").blocked.reason == "overwritten"
    bank.run(undo)
    assert trace.fork(0, output="B").result == trace.result


HOLDERS = {
    "a csv writer": (
        "import csv; out = open('out', 'w'); rows = csv.writer(out)",
        "rows.writerow([1])",
        "out.flush()",
    ),
    "a bound method": ("out = open('out', 'w'); say = out.write", "say('x')", "out.flush()"),
    "a cache": (
        "import functools\n@functools.cache\ndef out(): return open('out', 'wb', 0)\nout()",
        "out().write(b'x')",
        "",
    ),
    "a thread-local": (
        "own = threading.local(); own.out = open('out', 'w')",
        "print(1, file=own.out)",
        "own.out.flush()",
    ),
    "a module": (
        "import json; json.vcr_test = open('out', 'w')",
        "json.vcr_test.write('x')",
        "json.vcr_test.flush()",
    ),
    "a zip archive": (
        "import zipfile; out = zipfile.ZipFile('out', 'w')",
        "out.writestr(str(len(out.filelist)), 'x')",
        "out.fp.flush()",
    ),
    "a gzip file": ("import gzip; out = gzip.open('out', 'wb')", "out.write(b'x')", "out.flush()"),
    "a descriptor": ("import os; out = os.open('out', os.O_WRONLY | os.O_CREAT)", "os.write(out, b'x')", ""),
    "a pipe": (
        "import subprocess as s\nsh = s.Popen('sh', stdin=s.PIPE, stdout=s.PIPE, text=True)",
        "sh.stdin.write('echo x >> out\\n')",
        "print('echo', file=sh.stdin, flush=True); sh.stdout.readline()",
    ),
    "a pool of connections": (
        "import queue, sqlite3; pool = queue.SimpleQueue()\n"
        "pool.put(sqlite3.connect('out', isolation_level=None))\n"
        "def get(): db = pool.get(); pool.put(db); return db\nget().execute('create table t(n)')",
        "get().cursor().executemany('insert into t values (?)', iter([[1]]))",
        "",
    ),
    "a connection's bound method": (
        "import sqlite3; run = sqlite3.connect('out', isolation_level=None).execute\n"
        "run('create table t(n)')",
        "run('insert into t values (1)')",
        "",
    ),
    "Parquet": ("import pandas as pd", "pd.DataFrame({'a': [time.monotonic()]}).to_parquet('out')", ""),
    "Arrow": (
        "import pyarrow as pa, pyarrow.parquet as pq",
        "pq.write_table(pa.table({'a': [time.monotonic()]}), 'out')",
        "",
    ),
    "a script magic": ("", "get_ipython().run_cell_magic('sh', '', 'echo x >> out')", ""),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_effect_is_stopped_however_its_handle_is_held(bank, holder):
    setup, effect, flush = HOLDERS[holder]
    bank.run(setup)
    trace = bank.record(f"ask('a')\n{effect};")
    bank.run(flush)
    before = Path("out").read_bytes()
    assert before and [trace.replay().status, trace.fork(0).status] == ["blocked"] * 2
    bank.run(flush)
    assert Path("out").read_bytes() == before
    assert trace.fork(0, allow=["*"]).status == "ok"
    bank.run(flush)
    assert Path("out").read_bytes() != before
    bank.run("vars(__import__('json')).pop('vcr_test', None)")


def test_what_was_buffered_before_a_fork_is_not_lost_and_no_hook_stays(bank):
    bank.run("out = open('out', 'w')")
    trace = bank.record("out.write('a')")
    bank.run("out.write('b')")
    assert trace.replay().status == "blocked"
    out = bank["out"]
    assert (vars(out.buffer), out.write_through) == ({}, False)
    out.close()
    assert Path("out").read_text() == "ab"


def test_a_shell_line_is_stopped_in_a_kernel(kernel, ledger):
    kernel.run("%%record trace --quiet\n!echo sent >> ledger.txt")
    assert kernel.value("trace.replay().status, trace.check().problems[0].kind") == ("blocked", "effect")
    assert ledger.lines == ["sent"]


def test_a_log_file_is_no_effect_and_a_handler_that_sends_is_one(bank):
    got = []

    class Collector(socketserver.StreamRequestHandler):
        def handle(self):
            got.append(self.rfile.read())

    with socketserver.TCPServer(("127.0.0.1", 0), Collector) as listening:
        bank.run(f"""
            import logging.handlers
            to_file, to_socket = logging.Logger("file"), logging.Logger("socket")
            to_file.addHandler(logging.FileHandler("app.log"))
            to_socket.addHandler(logging.handlers.SocketHandler(*{listening.server_address!r}))
        """)
        assert bank.record("to_file.error('a')").replay().status == "ok"
        serving = threading.Thread(target=listening.handle_request)
        serving.start()
        assert bank.record("to_socket.error('page the admin')").replay().status == "blocked"
        bank.run("to_socket.handlers[0].close()")
        serving.join()
    assert got[0].count(b"page the admin") == 1


@pytest.mark.parametrize(
    ("text", "changes", "read", "written"),
    [
        ('SELECT * FROM a JOIN main."b" ON x FOR UPDATE', False, ["a", "b"], []),
        ("select 'insert into a' -- delete from b", False, [], []),
        ("with gone as (delete from a returning *) select * from gone", True, ["gone"], ["a"]),
        ("begin; INSERT OR REPLACE INTO [a] SELECT * FROM b; commit", True, ["b"], ["a"]),
        ("insert into a values (1) on conflict do update set n = 2", True, [], ["a"]),
        ("/* why */ UPDATE a SET n = 1", True, [], ["a"]),
        ("select * into b from a", True, ["a"], ["b"]),
        ("create table if not exists a(n)", False, [], []),
        ("create table b as select * from a", True, ["a"], ["b"]),
        ("drop table if exists a", True, [], ["a"]),
        ("call pay(1)", True, [], []),
    ],
)
def test_what_a_statement_does_is_read_from_its_words(text, changes, read, written):
    assert sql.parse(text)[:3] == (changes, read, written)


def test_what_a_statement_sets_up_is_named():
    assert sql.parse("create table if not exists A(n); create index b on a(n); drop table c").creates == [
        "a",
        "b",
    ]


def test_an_archive_that_is_collected_during_a_fork_is_still_finished(bank, folder):
    trace = bank.record("import gc\nif ask('a') == 'B': gc.collect()")
    bank.run("""
        import zipfile
        gc.collect()
        gc.disable()
        archive = zipfile.ZipFile("left_open.zip", "w")
        archive.writestr("a.txt", "kept")
        archive.cycle = archive
        del archive
    """)
    try:
        assert trace.fork(0, output="B").status == "ok"
    finally:
        gc.enable()
    with zipfile.ZipFile(folder / "left_open.zip") as archive:
        assert archive.read("a.txt") == b"kept"
