"""Rule 6: effects that no step recorded."""

import socket

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
SETUP = "import logging, os, pathlib, shutil, sqlite3, subprocess, sys, tempfile"
WRITE = "open('ledger.txt', 'a', buffering=1).write('x\\n')"
"""After a reply, a function that did this would be found as a tool."""


@pytest.mark.parametrize(
    ("effect", "name"),
    [
        (WRITE, "open"),
        ("pathlib.Path('ledger.txt').open('a').write('x\\n')", "open"),
        ("subprocess.Popen('echo x >> ledger.txt', shell=True).wait()", "subprocess"),
        ("os.popen('echo x >> ledger.txt').close()", "subprocess"),
        ("!echo x >> ledger.txt", "subprocess"),
        ("print('x', file=kept, flush=True)", "open"),
        (
            "t = threading.Thread(target=print, args='x', kwargs={'file': kept}); t.start(); t.join()",
            "open",
        ),
        (f"try: {WRITE}\nexcept BaseException: pass", "open"),
    ],
)
def test_an_unrecorded_effect_is_stopped(bank, ledger, effect, name):
    bank.run(f"{SETUP}\nkept = open('ledger.txt', 'a')")
    trace = bank.record(f"ask('a')\n{effect}\nask('b')")
    for again in (trace.replay(), trace.fork(0), trace.fork(1)):
        assert (again.status, again.blocked.name) == ("blocked", name)
    bank.run("kept.close()")
    assert ledger.lines == ["x"]


def test_a_delete_is_stopped(bank, folder):
    bank.run(SETUP)
    (folder / "a.txt").touch()
    trace = bank.record("os.remove('a.txt')")
    (folder / "a.txt").touch()
    assert trace.replay().blocked.name == "os.remove"
    assert (folder / "a.txt").exists()

    (folder / "tree").mkdir()
    trace = bank.record("shutil.rmtree('tree')")
    (folder / "tree").mkdir()
    (folder / "tree" / "a.txt").touch()
    assert trace.replay().status == "blocked" and (folder / "tree" / "a.txt").exists()


@pytest.mark.parametrize("inside", [True, False])
def test_a_database_write_is_stopped_and_a_read_is_not(bank, inside):
    connect = "db = sqlite3.connect('bank.db')"
    bank.run(f"{SETUP}\n{connect}\ndb.execute('create table paid (x)')")
    read = bank.record(f"{connect * inside}\ndb.execute('select * from paid').fetchall()")
    assert read.replay().status == "ok"
    trace = bank.record(
        f"{connect * inside}\ndb.executemany('insert into paid values (?)', iter([[1]])); db.commit()"
    )
    assert trace.replay().blocked.name == "sqlite"
    assert bank.value(
        "db.execute('insert into paid values (2)').execute('select * from paid').fetchall()"
    ) == [(1,), (2,)]


def test_a_connection_and_a_send_on_an_open_one_are_stopped(bank):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        bank.run(
            f"import socket\naddress = {listener.getsockname()}\nopen_one = socket.create_connection(address)"
        )
        accepted, _ = listener.accept()
        assert bank.record("socket.create_connection(address).close()").replay().blocked.name == "connect"
        assert bank.record("open_one.sendall(b'pay')").replay().blocked.name == "connect"
        bank.run("open_one.close()")
        with accepted:
            assert accepted.makefile("rb").read() == b"pay"


def test_housekeeping_does_not_count(bank):
    bank.run(
        f"{SETUP}\nlogger = logging.Logger('a'); logger.addHandler(logging.FileHandler('a.log', delay=True))"
    )
    trace = bank.record("""
        logger.warning('hello'); logger.handlers[0].close(); print('hello')
        os.makedirs('.', exist_ok=True); open(os.devnull, 'w').close()
        with tempfile.TemporaryDirectory() as scratch:
            pathlib.Path(scratch, 'a').write_text('a')
        scratch = tempfile.mkdtemp(); pathlib.Path(scratch, 'a').touch(); shutil.rmtree(scratch)
        sqlite3.connect(':memory:').execute('create table a (x)').execute('insert into a values (1)')
        ask('a')
    """)
    assert trace.replay().status == "ok"


def test_an_allowed_file_may_be_written_and_the_fork_keeps_its_edit(bank, ledger, asked):
    trace = bank.record(f"ask('a')\n{WRITE}\nask('b')")
    early = trace.fork(1, input={"prompt": "c"})
    assert "@vcr.tool" in str(early.blocked)
    assert early.resume(allow=["*.txt"]).result == "C"
    assert early.resume(approve=True).result == "C"
    assert (ledger.lines, asked.lines) == (["x"] * 3, ["a", "b", "c", "c"])


def test_a_thread_that_outlives_a_fork_is_still_stopped(bank, ledger):
    bank.run("""
        go, threads = threading.Event(), []
        def later():
            go.wait()
            pay(1)
    """)
    trace = bank.record("ask('a')\nthreading.Thread(target=later, name='late').start()")
    trace.fork(0)
    bank.run("go.set()\n[t.join() for t in threading.enumerate() if t.name == 'late']")
    assert ledger.lines == ["1"]
    assert bank.value("type(time.time).__name__") == "builtin_function_or_method"


def test_nothing_is_allowed_once_the_run_has_stopped(bank, ledger):
    trace = bank.record("try: pay(1)\nexcept BaseException: log('cleanup')")
    assert trace.fork(0, input={"amount": 2}, allow=["ledger.txt"]).status == "blocked"
    assert ledger.lines == ["1"]


@pytest.mark.parametrize(
    ("pool", "status"),
    [("ProcessPoolExecutor(1, fork)", "blocked"), ("fork.Pool(1)", "blocked"), ("ThreadPool(1)", "ok")],
)
def test_a_pool_from_before_the_run_repeats_nothing(bank, ledger, pool, status):
    bank.run(f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing.pool import ThreadPool
        fork = multiprocessing.get_context("fork")
        pool = {pool}
        list(pool.map(int, [1]))
    """)
    trace = bank.record("n = 1\nask('a'); list(pool.map(pay, [n]))")
    statuses = trace.replay().status, trace.fork(0, state={"n": 2}).status
    bank.run("with pool: pass")
    assert (statuses, ledger.lines) == ((status, "blocked"), ["1"])
