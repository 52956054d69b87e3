"""Rule 14: a fork starts from all that its recording started from, and leaves no mark."""

import os
import signal
import sys

import pytest

from agentvcr_nb.engine.live_objects import unstored

# The set-up, what the agent does with a text, and an expression for what is held.
HOLDERS = {
    "StringIO": (
        "import io; held = io.StringIO(); held.write('a\\r\\n')",
        "held.write(text)",
        "held.getvalue(), held.tell()",
    ),
    "BytesIO": (
        "import io; held = io.BytesIO(b'abc')",
        "held.read(1); held.write(text.encode())",
        "held.getvalue(), held.tell()",
    ),
    "Queue": (
        "import queue; held = queue.Queue(); held.put('job')",
        "held.put(held.get() + text); held.task_done()",
        "list(held.queue), held.unfinished_tasks",
    ),
    "asyncio.Queue": (
        "held = asyncio.Queue(); held.put_nowait('job')",
        "held.put_nowait(text)",
        "list(held._queue)",
    ),
    "thread-local": (
        "held = threading.local(); held.seen = ''",
        "held.seen += text; held.new = 1",
        "dict(vars(held))",
    ),
    "cached object": (
        "import functools\n@functools.cache\ndef held(): return []\nheld()",
        "held().append(text)",
        "list(held())",
    ),
    "cached agent": (
        "import functools\nclass Agent: seen = ''\n"
        "@functools.lru_cache(2)\ndef held(n): return Agent()\nheld(1)",
        "held(1).seen += text",
        "held(1).seen",
    ),
    "counter": ("import itertools; held = itertools.count(5, 2)", "[next(held) for _ in text]", "repr(held)"),
    "array view": (
        "import numpy as np; grid = np.zeros((2, 2)); held = grid[0]",
        "held[0] += len(text)",
        "grid.tolist()",
    ),
    "working directory": (
        "import os; os.makedirs('A/A/A'); os.makedirs('MADE UP')",
        "os.chdir(text)",
        "os.getcwd()",
    ),
}


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("in_a_tool", [False, True])
@pytest.mark.parametrize("holder", HOLDERS)
def test_it_is_rewound_and_rolled_back(bank, holder, in_a_tool, restarted):
    setup, change, content = HOLDERS[holder]
    bank.run(f"{setup}\n{'@vcr.tool(safe=True)' * in_a_tool}\ndef change(text): {change}")
    trace = bank.record(f"change(ask('a'))\n({content})")
    after = bank.value(content)
    if restarted:
        unstored.forget([trace.id])
    again, branch = trace.replay(), trace.fork(0, output="MADE UP")
    assert (again.status, again.warnings, branch.status) == ("ok", [], "ok")
    assert branch.result != trace.result and bank.value(content) == after


def test_a_thread_local_may_lack_its_connection_after_a_restart(bank):
    bank.run(
        "import sqlite3\nlocal = threading.local(); local.turns = 0; local.db = sqlite3.connect(':memory:')"
    )
    trace = bank.record("local.turns += 1\nask(str(local.turns))")
    unstored.forget([trace.id])
    bank.run("local = threading.local(); local.turns = 7")
    assert (trace.replay().result, bank.value("vars(local)")) == ("1", {"turns": 7})


def test_a_queue_that_a_worker_takes_from_is_not_refilled(bank, ledger):
    bank.run("""
        import queue
        jobs, go = queue.Queue(), threading.Event()
        def work():
            go.wait()
            while job := jobs.get():
                log(job); jobs.task_done()
        jobs.put("mail")
        worker = threading.Thread(target=work); worker.start()
    """)
    trace = bank.record("go.set(); jobs.join(); ask('a')")
    assert trace.replay().status == "ok"
    bank.run("jobs.put(None); worker.join()")
    assert ledger.lines == ["mail"]


@pytest.mark.parametrize("cache", ["cache", "lru_cache(8)", "lru_cache(8, typed=True)"])
@pytest.mark.parametrize("method", [False, True])
def test_a_cache_has_what_it_had_at_the_start_and_keeps_nothing_of_a_fork(bank, asked, cache, method):
    define = f"@functools.{cache}\ndef cached({'self, ' * method}prompt, end=''): return ask(prompt + end)"
    if method:
        define = "class Agent:\n    " + define.replace("\n", "\n    ") + "\nagent = Agent()"
    call = "agent.cached" if method else "cached"
    bank.run(f"import functools\n{define}\n{call}('warm', end='!')")
    trace = bank.record(f"{call}('warm', end='!'), {call}('q'), {call}('q')")
    assert len(trace) == 1 and trace.replay().status == "ok"
    assert trace.fork(0, output="MADE UP").result == ("WARM!", "MADE UP", "MADE UP")
    assert bank.value(f"{call}('q'), {call}('warm', end='!')") == ("Q", "WARM!")
    assert asked.lines == ["warm!", "q"]


def test_an_interrupt_at_any_line_of_a_fork_leaves_no_mark(bank):
    bank.run("rows = [{'seen': 0}]")
    trace = bank.record("rows[0]['seen'] += 1\nmade = ask('a')")
    bank.run("rows[0]['seen'] = 7; del made")
    before = (sys.meta_path.copy(), os.write, signal.getsignal(signal.SIGINT))

    def fork_interrupted_at(line):
        lines = 0

        def count(frame, event, argument):
            nonlocal lines
            lines += event == "line"
            if lines == line and event == "line":
                os.kill(os.getpid(), signal.SIGINT)
            return count

        files = ("operation.py", "launch.py", "undo.py", "undo_stack.py", "interrupts.py")
        sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.endswith(files) else None)
        try:
            trace.fork(0)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        return lines

    total = fork_interrupted_at(0)
    assert total > 100
    for line in range(1, total, max(1, total // 150)):
        fork_interrupted_at(line)
        assert bank["rows"] == [{"seen": 7}] and "made" not in bank.ip.user_ns, line
        assert (sys.meta_path, os.write, signal.getsignal(signal.SIGINT)) == before, line
    assert trace.fork(0).status == "ok"


@pytest.mark.parametrize(
    "result", ["(n for n in [1, 2])", "map(int, '12')", "iter({1: 0, 2: 0})", "open('rows')"]
)
def test_a_returned_iterator_is_not_served_used_up(bank, result):
    bank.run(f"open('rows', 'w').write('1')\n@vcr.tool\ndef rows(): return [{result}]")
    bank.run(f"@vcr.tool(safe=True)\ndef safe_rows(): return [{result}]")
    trace = bank.record("ask(str(list(rows()[0])))")
    branch = trace.fork(1)
    assert branch.result == trace.result or branch.blocked.name == "rows"
    assert bank.record("ask(str(list(safe_rows()[0])))").fork(1).result == trace.result


def test_a_returned_in_memory_file_is_served_with_its_content(bank):
    bank.run("import io\n@vcr.tool\ndef download(): return io.BytesIO(b'rows')")
    trace = bank.record("with download() as file: got = file.read()\ngot")
    assert trace.check().ok and trace.replay().result == trace.fork(0).result == b"rows"


@pytest.mark.parametrize(
    "body",
    [
        "async with asyncio.timeout(0.1): pay(1); await asyncio.sleep(30)",
        "async with asyncio.timeout(2):\n        while True: pay(1); await asyncio.sleep(0.9)",
    ],
)
def test_a_timeout_that_fired_fires_again(bank, body):
    bank.run(f"async def job():\n    {body}")
    trace = bank.record("try: await job()\nexcept TimeoutError: ended = 'timed out'\nended")
    assert (trace.replay().status, trace.replay().result) == ("ok", "timed out")


WAITS = {
    "a future": "try: pool.submit(slow).result(timeout=0.1)\nexcept TimeoutError: late = True",
    "a thread": "job = threading.Thread(target=slow); job.start(); job.join(0.1); late = job.is_alive()",
    "a queue": "pool.submit(lambda: jobs.put(slow()))\ntry: jobs.get(True, 0.1)\nexcept: late = True",
    "an event": "pool.submit(lambda: (slow(), done.set()))\nlate = not done.wait(0.1)",
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_for_a_thread_runs_out_again(bank, wait):
    bank.run("import queue, concurrent.futures\n@vcr.tool(safe=True)\ndef slow(): time.sleep(0.6)")
    start = "pool, jobs, done = concurrent.futures.ThreadPoolExecutor(), queue.Queue(), threading.Event()"
    trace = bank.record(
        f"{start}\nlate = False\n{WAITS[wait]}\npool.shutdown(); time.sleep(0.6)\nask(str(late))"
    )
    assert (trace.result, trace.replay().status, trace.fork(1).result) == ("TRUE", "ok", "TRUE")


@pytest.mark.parametrize(
    ("setup", "change", "content"),
    [
        ("import contextvars; held = contextvars.ContextVar('plan')", "held.set(text);", "held.get()"),
        ("import weakref; held = weakref.WeakKeyDictionary()", "held[ask] = text", "held[ask]"),
        ("def held(): pass", "held.cache = getattr(held, 'cache', text)", "held.cache"),
    ],
)
def test_a_made_up_reply_is_not_left(bank, setup, change, content):
    bank.run(setup)
    trace = bank.record(f"text = ask('a')\n{change}\n{content}")
    assert (trace.fork(0, output="MADE UP").result, bank.value(content)) == ("MADE UP", "A")


def test_an_iterator_from_before_the_run_is_a_problem(bank):
    bank.run("import itertools; models = itertools.cycle('ab')")
    (problem,) = bank.record("ask(next(models))").check().problems
    assert problem.message.startswith("models is an iterator")
