"""Sweeps whose forks run in other processes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import KEY, refund_agent, stored_bytes

ECHO = """
    import os, threading
    from dataclasses import dataclass, field

    @dataclass
    class Agent:
        notes: list = field(default_factory=list)

    agent = Agent()
    same = agent.notes

    @vcr.llm
    def ask(prompt):
        return str(os.getpid())
"""
ASKS = """
import openai
def connect():
    global client
    client = openai.OpenAI(base_url=URL + "/v1", api_key="unused", max_retries=0)
def ask():
    return client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}]).id
connect()
"""


def test_workers_rebuild_the_client_with_setup_and_repeat_no_refund(refund, shell, server, ledger, folder):
    sweep = refund.sweep(2, shell["LOWER"], n=2, workers=2, setup=shell["new_client"], **shell["USUAL"])
    assert "4 forks ran 2 at a time in worker processes." in sweep.notes
    assert (sweep.passed.tolist(), server.calls, ledger.lines) == ([0, 2], 3 + 8, ["992 120"])
    branch = vcr.load(sweep.forks.query("passed").id.iloc[0])
    assert (branch.parent, branch.replay().result) == (refund.id, "Refunded 50")
    assert branch.state_at(2).frames[0].source == refund.state_at(2).frames[0].source
    assert KEY.encode() not in stored_bytes(folder)


def test_the_notebooks_code_and_objects_get_to_workers_by_themselves(shell):
    shell.run(ECHO)
    shell.run("@vcr.tool\ndef start(): return Agent(['served'])")
    trace = shell.record("made = start(); agent.notes.append(ask('?')); same, type(made) is Agent")
    sweep = trace.sweep(1, n=4, workers=2, progress=False)
    for notes, same_class in (vcr.load(run).result for run in sweep.forks.id):
        assert same_class and len(notes) == 1 and notes != [str(os.getpid())], sweep.notes
    assert len(sweep.forks) == 4 and len(shell["same"]) == 1


def test_a_secret_that_only_the_kernel_knows_stays_off_the_disk(shell, folder):
    shell.run(ECHO)
    shell.record("db_password = 'open-sesame-1234'")
    shell.run("greeting = 'say ' + db_password")
    trace = shell.record("ask(greeting)")
    assert "worker processes" in repr(trace.sweep(0, n=2, progress=False))
    assert b"sesame" not in stored_bytes(folder)


@pytest.mark.parametrize("setting", [{"key": "a long passphrase"}, {"mask": ["email"]}])
def test_workers_encrypt_and_mask_as_the_kernel_does(shell, folder, setting):
    vcr.configure(**setting)
    shell.run(ECHO)
    sweep = shell.record("ask('Write to ann@example.com')").sweep(0, n=2, progress=False)
    assert "worker processes" in repr(sweep) and sweep.passed.tolist() == [2]
    if "key" in setting:
        assert b"Write to" not in b"".join(file.read_bytes() for file in (folder / ".agentvcr").iterdir())
        vcr.configure(key=None)
        with pytest.raises(vcr.VCRError, match="AGENTVCR_KEY"):
            vcr.load(sweep.forks.id[0])
    else:
        assert b"ann@example.com" not in stored_bytes(folder)


def test_forks_really_run_side_by_side(shell):
    both = threading.Barrier(1)
    with ScriptedServer(lambda messages: str(both.wait(120))) as server:
        shell.run(f"URL = {server.url!r}{ASKS}")
        trace = shell.record("ask()")
        both = threading.Barrier(2)
        sweep = trace.sweep(0, n=2, setup=shell["connect"], progress=False)
    assert sweep.passed.tolist() == [2], sweep.notes


def test_a_cap_holds_across_workers(refund, shell, server):
    sweep = refund.sweep(2, n=20, workers=2, setup=shell["new_client"], max_calls=13, progress=False)
    assert (server.calls - 3, sweep.passed["control"], sweep.blocked["control"]) == (13, 6, 1)
    assert "worker processes" in repr(sweep)


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ("other = 1", "client cannot be copied to a worker, and setup= did not make it"),
        ("1 / 0", "a worker failed to set itself up (ZeroDivisionError"),
        ("import threading\nclient = threading.Lock()", "a replay differs in a worker"),
    ],
)
def test_a_setup_that_does_not_do_its_job_sends_the_forks_to_the_kernel(refund, server, setup, why):
    sweep = refund.sweep(4, n=2, setup=setup, progress=False)
    assert (sweep.passed["control"], server.calls) == (2, 5)
    assert f"ran one after another in the kernel, because {why}" in repr(sweep)


def test_a_client_that_cannot_be_copied_is_named_with_the_reason(refund, shell):
    shell.run("client = openai.OpenAI(base_url=URL + '/v1', api_key=lambda: KEY)")
    sweep = refund.sweep(4, n=2, progress=False)
    assert sweep.passed["control"] == 2
    assert "in the kernel, because client (a function gives its api_key_provider) cannot be" in repr(sweep)


def test_the_users_module_is_not_imported_again_unasked(shell, server, folder, monkeypatch):
    (folder / "asking.py").write_text(f"URL = {server.url!r}{ASKS}print('once', file=open('log', 'a'))")
    monkeypatch.syspath_prepend(folder)
    shell.run("import asking")
    trace = shell.record("asking.ask()")
    assert 'setup="import asking" lets it' in repr(trace.sweep(0, n=2, progress=False))
    assert (folder / "log").read_text() == "once\n"
    assert "worker processes" in repr(trace.sweep(0, n=2, setup="import asking", progress=False))
    del sys.modules["asking"]


def test_what_kills_a_worker_is_not_tried_in_the_kernel(shell):
    shell.run(ECHO)
    trace = shell.record("os._exit(1) if ask('?') == 'die' else None")
    sweep = trace.sweep(0, {"fatal": {"output": "die"}}, n=2, workers=2, control=False, progress=False)
    assert "a worker failed" in sweep.stopped and sweep.forks.empty


def test_an_async_cell_keeps_its_client_from_fork_to_fork(shell, server):
    setup = (
        f"import openai\nclient = openai.AsyncOpenAI(base_url='{server.url}/v1', api_key='x', max_retries=0)"
    )
    shell.run(setup)
    trace = shell.record("(await client.chat.completions.create(model='m', messages=[])).model")
    sweep = trace.sweep(0, n=5, workers=2, setup=setup, progress=False)
    assert sweep.passed.tolist() == [5] and "worker processes" in repr(sweep)


def test_a_script_is_swept_in_workers_with_no_setup(folder, server, ledger):
    (folder / "refunds.py").write_text(f"{refund_agent(server)}\nrun_agent('Refund order 992')")
    subprocess.run([sys.executable, "-m", "agentvcr_nb.cli", "run", "-q", "refunds.py"], check=True)
    sweep = vcr.load("refunds").sweep(2, n=2, progress=False)
    assert sweep.passed.tolist() == [2] and "worker processes" in repr(sweep)
    assert (server.calls, ledger.lines) == (7, ["992 120"])


def test_an_interrupt_in_a_real_kernel_ends_the_workers_and_keeps_what_is_done(kernel):
    stuck, released = threading.Semaphore(0), threading.Event()

    def script(messages):
        if server.calls > 3:
            stuck.release()
            released.wait(240)
        return "Hello"

    with ScriptedServer(script) as server:
        kernel.run(f"URL = {server.url!r}{ASKS}")
        kernel.run("%%record --quiet\nask()")
        sent = kernel.send("sweep = trace.sweep(0, n=9, workers=2, setup=connect)")
        assert stuck.acquire(timeout=200) and stuck.acquire(timeout=200)
        kernel.interrupt()
        output = kernel.collect(sent)
        released.set()
    assert output.error is None and "0/9" in str(output.displays)
    assert kernel.value("len(sweep.forks)") == 2
    assert "interrupted" in kernel.value("sweep.stopped")
    children = psutil.Process(kernel.value("__import__('os').getpid()")).children()
    assert not [child for child in children if "popen_loky" in " ".join(child.cmdline())]


def test_a_tracked_call_is_swept_in_workers(shell):
    shell.run(ECHO)
    shell.run("@vcr.track\ndef run(prompts): return [ask(prompt) for prompt in prompts]\nrun(['a', 'b'])")
    sweep = vcr.last().sweep(1, n=2, progress=False)
    first, second = vcr.load(sweep.forks.id[0]).result
    assert first == str(os.getpid()) != second, sweep.notes


def test_a_cell_with_magics_stays_in_the_kernel(shell):
    shell.run(ECHO)
    sweep = shell.record("%pwd\nask('?')").sweep(0, n=2, progress=False)
    assert sweep.passed.tolist() == [2] and "IPython's magics" in repr(sweep)


def test_a_closed_executor_is_reported(shell):
    shell.run(ECHO)
    closed = ThreadPoolExecutor(1)
    closed.shutdown()
    assert "after shutdown" in shell.record("ask('?')").sweep(0, executor=closed, progress=False).stopped


def test_threads_are_no_workers(shell):
    shell.run(ECHO)
    with ThreadPoolExecutor(2) as threads:
        sweep = shell.record("ask('?')").sweep(0, n=2, executor=threads, progress=False)
    assert sweep.passed.tolist() == [2] and "a fork needs a process" in repr(sweep)


@pytest.mark.parametrize("elsewhere", [False, True], ids=["same user", "another user"])
def test_a_dask_cluster_makes_the_forks(refund, shell, server, ledger, folder, elsewhere):
    distributed = pytest.importorskip("distributed")
    refund.fork(2, **shell["LOWER"]["lower"], allow=["issue_refund"])
    before, home = server.calls, {"XDG_DATA_HOME": str(folder / "other")} if elsewhere else {}
    shape = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    identity = os.environ["XDG_DATA_HOME"]
    try:
        with distributed.LocalCluster(**shape, env=home) as cluster, distributed.Client(cluster) as client:
            options = {"executor": client, "setup": shell["new_client"], "check": shell["is_fifty"]}
            sweep = refund.sweep(2, shell["LOWER"], n=2, progress=False, **options)
    finally:
        os.environ["XDG_DATA_HOME"] = identity
    assert "4 forks ran 2 at a time in the executor's workers." in sweep.notes
    assert (sweep.passed.tolist(), server.calls - before) == ([0, 2], 8)
    branch = vcr.load(sweep.forks.query("passed").id.iloc[0])
    assert (branch.parent, branch[3].origin, ledger.lines) == (refund.id, "reused", ["992 120", "992 50"])
    assert KEY.encode() not in stored_bytes(folder)
    if elsewhere:
        with pytest.raises(vcr.VCRError, match="trust=True"):
            branch.replay()
