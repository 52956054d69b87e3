"""A notebook's run is forked in its kernel, or after its set-up cells."""

import json
import subprocess
import sys

import nbformat
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.cli.running import kernel as kernels
from agentvcr_nb.tape.row import this_process
from tests.cli.shop import COMMAND, STUB, agentvcr, edit
from tests.notebooks import START, refund_agent

FORK = ("fork", "trace", "--at", "2", "--state", "policy['limit']=50", "--stub-with", f"issue_refund={STUB}")
LOOK = "sorted(globals()), len(In), get_ipython().execution_count, vcr.last().id, sys.path"


@pytest.fixture(autouse=True)
def _own_runtime_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))


def write_notebook(file, *cells):
    made = [nbformat.v4.new_markdown_cell("# Refunds"), *map(nbformat.v4.new_code_cell, cells)]
    nbformat.write(nbformat.v4.new_notebook(cells=made), file)


def look(kernel):
    """Without a trace in the kernel itself."""
    reply = kernel.client.execute("", silent=True, user_expressions={"it": LOOK}, reply=True, timeout=60)
    return reply["content"]["user_expressions"]["it"]["data"]["text/plain"]


def test_a_run_is_forked_in_its_kernel_which_stays_as_it_was(
    cli, kernel, folder, server, ledger, monkeypatch
):
    (folder / "wording.py").write_text("TASK = 'Refund order 992'")
    kernel.run(f"{refund_agent(server)}\nimport os, sys, time, wording")
    kernel.run("%%record\nrun_agent(wording.TASK)")
    before = look(kernel)
    branch = cli(*FORK, "--json")
    assert (branch["run"]["result"], branch["set_up"]) == ("'Refunded 50'", [])
    assert "kernel" in branch["ran_in"] and "kernel" in cli(*FORK, "--dry-run")
    (folder / "checks.py").write_text("def good(trace): return trace.result == 'Refunded 120'")
    assert cli("retest", "--check", "checks:good", "--json")["variants"][0]["passes"] == 1
    assert "Did you mean" in cli("fork", "trace", "--at", "2", "--state", "polcy=1", code=1)
    assert (look(kernel), ledger.lines) == (before, ["992 120"])

    edit(folder / "wording.py", "992", "993")
    assert "The kernel has an older" in cli("fork", branch["run"]["id"], "--at", "5")

    monkeypatch.setattr(kernels, "_PATIENCE_S", 0.5)
    calls, count = server.calls, len(vcr.runs())
    busy = kernel.send("while not os.path.exists('go'): time.sleep(0.01)")
    assert "is busy, so nothing was run" in cli(*FORK, code=1)
    (folder / "go").touch()
    kernel.collect(busy)
    kernel.run("1")
    assert (server.calls, len(vcr.runs())) == (calls, count)


def test_a_process_is_no_kernel_just_because_it_names_a_connection_file(folder):
    (folder / "kernel.json").write_text(json.dumps({"ip": "127.0.0.1", "shell_port": 1, "key": ""}))
    code = "from agentvcr_nb.tape.row import this_process; print(this_process(), flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code, "-f", "kernel.json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as other:
        assert kernels._running(other.stdout.readline().strip()) is None
        other.communicate("\n")
    assert kernels._running(this_process()) is None


def test_set_up_cells_neither_repeat_an_effect_nor_pay(cli, shell, folder, server, ledger):
    trial = "issue_refund('trial', 1)\nrun_agent('Hello')\nTASK = 'Refund order 992'\n!echo x >> ledger.txt"
    cells = [
        START,
        refund_agent(server),
        "%%record earlier\nrun_agent('Refund order 1')",
        trial,
        "%%writefile ledger.txt\ngone",
        "vcr.prune(keep=0)\nearlier.fork(0, allow=['*'])",
        "import asyncio\nawait asyncio.sleep(0)",
        "%%record\nrun_agent(TASK)",
        "issue_refund('later', 1)",
    ]
    shell.run(f"{cells[1]}\nTASK = 'Refund order 992'")
    shell.run(cells[7])
    write_notebook(folder / "refunds.ipynb", *cells)
    calls = server.calls

    refusal = cli(*FORK, code=1)
    assert (
        f"--notebook {folder / 'refunds.ipynb'}" in refusal and "cell 4: issue_refund('trial', 1)" in refusal
    )
    assert "cell 3" not in refusal and "cell 9" not in refusal
    assert "cell 7: import asyncio" in cli(*FORK, "--notebook", "refunds.ipynb", "--dry-run")
    assert "never run as set-up" in cli(*FORK, "--notebook", "refunds.ipynb", "--cells", "1-3", code=1)
    assert "no Jupyter notebook" in cli(*FORK, "--notebook", "ledger.txt", code=1)

    branch = agentvcr(*FORK, "--notebook", "refunds.ipynb", "--json")
    assert (branch["run"]["result"], ledger.lines, server.calls - calls) == ("'Refunded 50'", ["992 120"], 2)
    assert [note[:6] for note in branch["set_up"]] == ["Cell 4"] * 3 + ["Cell 5"] + ["Cell 6"] * 2
    assert "set-up cells 1, 2, 4, 5, 6, 7 of" in branch["ran_in"]

    agentvcr(*FORK, "--notebook", "refunds.ipynb", "--cells", "2,4", "--unguarded", "4")
    assert ledger.lines == ["992 120", "trial 1", "x"]


def test_the_runs_of_each_are_retested_with_the_notebook_as_it_is_saved(shell, folder, server, ledger):
    loop = "%%record tasks --each solve\ndef solve(order):\n    return run_agent(f'Refund order {order}'){}\n"
    loop += "for order in (1, 2):\n    solve(order)\nissue_refund('after', 1)"
    shell.run(refund_agent(server))
    shell.run("def solve(order): ...")
    shell.run(loop.replace("{}", ""))
    paid, calls = ledger.lines, server.calls
    write_notebook(folder / "n.ipynb", refund_agent(server), loop.replace("{}", ".upper()"))
    found = agentvcr("retest", "--check", "result == 'REFUNDED 120'", "--notebook", "n.ipynb", "--json")
    assert (found["variants"][0]["repaired"], ledger.lines, server.calls) == (2, paid, calls)


def test_restoring_the_state_does_not_import_what_the_set_up_could_not(folder, ledger, shell, monkeypatch):
    (folder / "mailer.py").write_text("open('ledger.txt', 'a').write('sent\\n')\nclass Letter: ...")
    monkeypatch.syspath_prepend(folder)
    cells = ["import mailer\nletter = mailer.Letter()", "%%record\nletter, mailer"]
    for cell in cells:
        shell.run(cell)
    del sys.modules["mailer"]
    write_notebook(folder / "n.ipynb", *cells)
    done = subprocess.run(
        [*COMMAND, "fork", "trace", "--at", "0", "--notebook", "n.ipynb"], capture_output=True
    )
    assert b"was stopped before it could have an effect" in done.stdout + done.stderr
    assert ledger.lines == ["sent"]
