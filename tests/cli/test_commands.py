"""The command as a user runs it. `run` gets a process of its own; the others are called here."""

import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.cli import main
from tests.notebooks import KEY, refund_agent, stored_bytes

COMMAND = [sys.executable, "-m", "agentvcr_nb.cli"]


def agentvcr(*words):
    return subprocess.run([*COMMAND, *words], capture_output=True, text=True)


@pytest.fixture
def greeting(shell):
    shell.run("@vcr.tool\ndef greet(name): return f'Hello {name}'")
    return shell.record("greet('Ann'); greet('\\x1b[2J')")


def test_run_records_an_unmodified_script(folder, server, ledger):
    (folder / "refunds.py").write_text(
        f"{refund_agent(server)}\nimport sys\nprint(run_agent(sys.argv[1]), end='')"
    )
    done = agentvcr("run", "--json", "refunds.py", "Refund order 992", "--password", "correct-horse")
    said, result = done.stdout.splitlines()
    assert (done.returncode, said, done.stderr, ledger.lines) == (0, "Refunded 120", "", ["992 120"])
    trace = vcr.load("refunds")
    assert json.loads(result).items() >= {"id": trace.id, "status": "ok", "steps": 5, "exit_code": 0}.items()
    assert [step.name for step in trace][1::2] == ["lookup_order", "issue_refund"]
    assert KEY.encode() not in stored_bytes(folder) and b"correct-horse" not in stored_bytes(folder)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(3)", "error"), ("sys.exit('No.')", "error"), ("sys.exit()", "ok"), ("fail()", "error")],
)
def test_a_script_prints_and_exits_as_under_python(folder, ending, status):
    (folder / "code").mkdir()
    (folder / "code/beside.py").write_text("def fail():\n    return {}['x']\n")
    source = f'''
        """The doc."""
        from __future__ import annotations
        import importlib.util, pickle, sys
        from beside import fail
        "Not the doc."
        class Order:
            id: Undefined
        print(__name__, __doc__, __file__, sys.argv, sys.path[0], type(pickle.loads(pickle.dumps(Order()))))
        {ending}
    '''
    (folder / "code/job.py").write_text(dedent(source))
    words = ["code/job.py", "--json", "--help", "-q"]
    plain = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    done = agentvcr("run", "--quiet", *words)
    assert (done.returncode, done.stdout, done.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert vcr.load("job").status == status


def test_run_takes_a_name_tools_and_a_store_and_waits_for_threads(folder):
    source = "import threading\ndef ping(): return 1\nping()\nthreading.Timer(0.2, ping).start()"
    (folder / "job").write_text(source)
    done = agentvcr("run", "--name", "nightly", "--tools", "ping", "--store", "kept", "job")
    trace = vcr.load("nightly", store="kept")
    assert (
        f"recorded nightly (ok, 2 steps). In a notebook: vcr.load('{trace.id}', store='kept')" in done.stderr
    )


def test_a_script_that_cannot_start_records_nothing(cli, folder):
    (folder / "broken.py").write_text("def f(:\n")
    assert "SyntaxError" in cli("run", "broken.py", code=1)
    assert "Cannot read gone.py: No such file" in cli("run", "gone.py", code=1)
    assert not (folder / ".agentvcr").exists()


def test_ls_lists_and_filters(cli, greeting):
    branch = greeting.fork(1, input={"name": "Bo"})
    assert [row["id"] for row in cli("ls", "--json")] == [greeting.id, branch.id]
    assert f"{greeting.id} at 1" in cli("ls").splitlines()[2]
    for words, run in [("--status blocked", branch), ("--no-forks", greeting), ("-n 1", branch)]:
        assert [row["id"] for row in cli("ls", "--json", *words.split())] == [run.id]
    assert "no run matches" in cli("ls", "--name", "other")


def test_looking_leaves_no_store_behind(cli, folder):
    assert cli("ls", "--json") == []
    assert "agentvcr run script.py" in cli("show", code=1)
    assert "There is no store" in cli("ls", "--store", "typo", code=1)
    assert list(folder.iterdir()) == []


def test_show_summarises_a_run_and_prints_a_step(cli, greeting):
    assert "Hello Ann" in cli("show") and "\x1b" not in cli("show") + cli("show", "--step", "1")
    found = cli("show", "trace", "--json")
    assert (found["id"], found["status"], found["counts"]) == (greeting.id, "ok", {"tool_call": 2})
    assert found["paid"]["tool_calls"] == 2
    step = cli("show", greeting.id, "--step", "-2", "--json")
    assert (step["index"], step["input"], step["output"]) == (0, {"name": "Ann"}, "Hello Ann")
    assert "There is no step 9" in cli("show", "--step", "9", code=1)
    assert "Did you mean 'trace'?" in cli("show", "trase", "--json", code=1)["error"]


def test_show_masks_the_secrets_in_another_tools_log(cli, folder):
    event = {
        "kind": "tool_call",
        "timestamp": 1700000000,
        "name": "login",
        "input": {"password": "hunter2222"},
    }
    (folder / "log.jsonl").write_text(json.dumps(event))
    for shown in cli("show", "log.jsonl"), cli("show", "log.jsonl", "--step", "0"):
        assert "login" in shown and "hunter2" not in shown


@pytest.mark.parametrize("file", ["run.avcr", "run.jsonl", "run.otlp.json"])
def test_export_writes_what_load_reads_and_replaces_only_when_told(cli, greeting, file):
    assert cli("export", "trace", file, "--json")["bytes"] == os.path.getsize(file)
    assert vcr.load(file)[0].output == "Hello Ann"
    assert "--force" in cli("export", "trace", file, code=1)
    assert "2 steps" in cli("export", "trace", file, "--force")
    assert "Cannot tell a format" in cli("export", file, "run.xyz", code=1)


def test_prune_removes_what_its_dry_run_lists(cli, greeting, shell):
    pinned, newest = shell.record("greet('Bo')"), shell.record("greet('Cy')")
    vcr.pin(pinned)
    assert greeting.id in cli("prune", "--keep", "1", "--dry-run") and len(cli("ls", "--json")) == 3
    assert cli("prune", "--keep", "1", "--json")["removed"] == [greeting.id]
    assert "Removed 0 runs" in cli("prune", "--older-than", "30d", "--max-bytes", "500000000")
    assert "Removed 1 run " in cli("prune", newest.id)
    assert [(row["id"], row["pinned"]) for row in cli("ls", "--json")] == [(pinned.id, True)]
    assert "30d" in cli("prune", "--older-than", "soon", code=1)


@pytest.mark.parametrize("words", ["", "rnu", "run", "ls --last 0", "export trace", "prune"])
def test_wrong_usage_exits_with_2(words, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(words.split())
    assert stopped.value.code == 2 and "usage: agentvcr" in capsys.readouterr().err


def test_long_work_shows_progress_on_a_terminal_only(cli, greeting, monkeypatch):
    monkeypatch.setattr("agentvcr_nb.cli.terminal._QUICK_S", 0)
    assert "Writing" not in cli("export", "trace", "piped.csv")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Writing seen.csv:   0%|" in cli("export", "trace", "seen.csv")
