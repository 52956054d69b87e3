"""Readers and writers that another package registers."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb import plugins
from agentvcr_nb.formats import registry
from tests.formats import samples as s

ACME = """
import json

from agentvcr_nb import plugins


def is_a_turn(record):
    return record.keys() == {"who", "says"}


def read_turns(records):
    for turn in records:
        yield plugins.Message(role=turn["who"], content=turn["says"])


def write_turns(run, file):
    last = [step for step in run if step.kind == "llm_call"][-1]
    turns = [{"who": message["role"], "says": message["content"]} for message in last.messages]
    turns.append({"who": "assistant", "says": last.text})
    file.write(json.dumps(turns).encode())


plugins.register_reader("acme", is_a_turn, read_turns)
plugins.register_writer(".acme.json", write_turns)
"""
KEY = "sk-proj-" + "b2" * 20
TURNS = [{"who": "user", "says": "Refund order 992"}, {"who": "assistant", "says": "Done."}]


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_readers", dict(registry._readers))
    monkeypatch.setattr(registry, "_writers", dict(registry._writers))


@pytest.fixture
def turns(folder):
    exec(ACME, {})
    return s.save(folder / "turns.json", TURNS)


def test_a_plugin_reads_and_writes_its_format(turns, folder):
    trace = vcr.load(turns)
    assert [(step.kind, step.text) for step in trace] == [("message", None), ("llm_call", "Done.")]
    assert json.loads(trace.export(folder / "out.ACME.json").read_text()) == TURNS
    assert json.loads(gzip.decompress(trace.export(folder / "out.acme.json.gz").read_bytes())) == TURNS


def test_its_files_may_be_saved_as_any_other(turns, folder):
    (folder / "wide.json").write_text(json.dumps({"turns": TURNS}), "utf-16")
    assert vcr.load(folder / "wide.json").result == "Done."
    assert vcr.load(s.save(folder / "lines.jsonl", TURNS)).result == "Done."


def test_its_writer_gets_masked_data(turns, folder):
    trace = vcr.load(s.save(turns, [{"who": "user", "says": f"Ann has {KEY}"}, TURNS[1]]))
    written = trace.export(folder / "out.acme.json", mask=lambda text: text.replace("Ann", "X")).read_text()
    assert json.loads(written)[0]["says"].startswith("X has [secret:")


def test_an_installed_plugin_reaches_the_command_line(folder):
    (folder / "acme_formats.py").write_text(ACME)
    (about := folder / "acme_formats-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-formats\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[agentvcr_nb.plugins]\nacme = acme_formats\n")
    s.save(folder / "turns.json", TURNS)
    paths = os.pathsep.join([str(folder), str(Path(vcr.__file__).parents[1])])
    main = "from agentvcr_nb.cli import main; raise SystemExit(main())"
    command = [sys.executable, "-c", main, "export", "turns.json", "out.acme.json"]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, check=True)
    assert json.loads((folder / "out.acme.json").read_text()) == TURNS


def test_a_reader_may_give_calls(folder):
    def read(records):
        yield (agent := plugins.LoggedStep("agent", "desk", timestamp=s.iso(0), duration_s=3))
        usage = plugins.Usage(5, 2)
        yield plugins.LoggedStep("llm_call", "chat", input="Hi", output="Hello", usage=usage, parent=agent)
        yield plugins.LoggedStep("tool_call", "pay", input=records[0]["paid"], error="E: no", parent=agent)

    plugins.register_reader("calls", lambda record: "paid" in record, read)
    agent, model, tool = vcr.load(s.save(folder / "calls.json", {"paid": {"amount": 5}}))
    assert (agent.timestamp.year, agent.duration_s, model.parent, tool.parent) == (2026, 3, 0, 0)
    assert (model.messages[0]["content"], model.text, model.usage.input_tokens) == ("Hi", "Hello", 5)
    assert (tool.input, tool.error) == ({"amount": 5}, "E: no")


def test_registering_again_replaces_also_a_built_in_one(turns, folder):
    plugins.register_reader("acme", lambda record: "who" in record, lambda _: [plugins.LoggedStep("x", "y")])
    plugins.register_writer(".csv", lambda run, file: file.write(b"%d steps" % len(run)))
    assert vcr.load(turns).export(folder / "out.csv").read_text() == "1 steps"
    plugins.register_reader("acme", lambda record: False, list)
    with pytest.raises(vcr.StoreError, match=r"no known format.*can be read.*acme"):
        vcr.load(turns)


@pytest.mark.parametrize(
    ("read", "cause"),
    [
        (lambda records: records[0]["text"], "KeyError: 'text'"),
        (lambda records: None, "TypeError.*not iterable"),
        (lambda records: records, "neither a LoggedStep nor a Message.*role"),
        (lambda records: [plugins.LoggedStep(None, "a")], "with no kind"),
    ],
)
def test_a_reader_that_fails_is_named_with_the_file_and_the_cause(turns, read, cause):
    plugins.register_reader("acme", lambda record: "who" in record, read)
    with pytest.raises(vcr.StoreError, match=rf"reader 'acme' took .*turns\.json.*{cause}"):
        vcr.load(turns)


@pytest.mark.filterwarnings("error")
def test_careless_detection_does_not_keep_other_files_from_opening(folder):
    clean = [s.outline(vcr.load(s.saved(folder, sample))) for sample in s.ALL]
    plugins.register_reader("careless", lambda record: record.clear() or record["who"], list)
    assert [s.outline(vcr.load(s.saved(folder, sample))) for sample in s.ALL] == clean
    with pytest.raises(vcr.StoreError, match="reader 'careless' raised KeyError"):
        vcr.load(s.save(folder / "turns.json", TURNS))


def test_a_writer_that_fails_leaves_the_old_file(turns):
    plugins.register_writer(".json", lambda run, file: file.write(b"half") / 0)
    with pytest.raises(ZeroDivisionError):
        vcr.load(turns).export(turns)
    assert json.loads(turns.read_text()) == TURNS


def test_wrong_registrations_are_refused():
    for ending in ("acme", ".", ".avcr", ".acme.gz", None):
        with pytest.raises(vcr.VCRError, match="ending"):
            plugins.register_writer(ending, print)
    with pytest.raises(vcr.VCRError, match="two functions"):
        plugins.register_reader("acme", print, None)
