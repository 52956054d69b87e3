import csv
import json
import os
import re
import stat
from base64 import b64encode
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

from agentvcr_nb import formats
from agentvcr_nb.analysis.tables import steps_frame
from agentvcr_nb.errors import VCRError
from agentvcr_nb.formats.readers.events import from_list
from tests.analysis.scripted import Run
from tests.formats import samples as s

ENDINGS = ["jsonl", "otlp.json", "csv", "parquet", "chrome.json", "folded", "chat.jsonl", "html"]


@pytest.fixture
def run(tmp_path):
    return formats.read(s.saved(tmp_path, s.otlp))


def everything(run):
    steps = [(step.input, step.output, step.data, step.lane, step.first_token_s) for step in run]
    costs = steps_frame(run).cost_usd.fillna(-1).tolist()
    return s.outline(run), steps, costs, run.id, run.status, run.result, run.error


def text_of(path):
    return pd.read_parquet(path).to_json() if path.suffix == ".parquet" else path.read_text()


@pytest.mark.parametrize("ending", ["jsonl", "otlp.json", "jsonl.gz"])
@pytest.mark.parametrize("sample", s.ALL)
def test_what_we_write_and_read_round_trips(tmp_path, sample, ending):
    run = formats.read(s.saved(tmp_path, sample))
    again = formats.read(formats.export(run, tmp_path / f"out.{ending}"))
    assert (everything(again), again.name) == (everything(run), run.name)


@pytest.mark.parametrize("ending", ["jsonl", "otlp.json"])
def test_state_events_and_an_empty_run_round_trip(tmp_path, ending):
    path = tmp_path / f"out.{ending}"
    run = from_list([{"kind": "state_change", "ts": 1, "key": "n", "value": 2}])
    assert formats.read(formats.export(run, path)).state_at(1) == {"n": 2}
    assert len(formats.read(formats.export(from_list([]), path))) == 0


def test_python_values_become_json_without_losing_entries(tmp_path):
    @dataclass
    class Order:
        total: Decimal
        day: date

    loop = []
    loop.append(loop)
    run = Run()
    run.tool(
        "f", {7: "a", "7": "b", "order": Order(Decimal("1.50"), date(2026, 1, 2)), "x": [loop, {1}, 1e999]}
    )
    line = formats.export(run, tmp_path / "out.jsonl").read_text()
    assert json.loads(line, parse_constant=pytest.fail)["output"] == {
        "7 (int)": "a",
        "7": "b",
        "order": {"total": "1.50", "day": "2026-01-02"},
        "x": [["..."], [1], "inf"],
    }


def test_otlp_is_accepted_by_opentelemetry_and_complete_without_our_own_attribute(tmp_path, run):
    from google.protobuf import json_format
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    # OTLP writes ids as hex, where protobuf's own JSON has base64.
    text = formats.export(run, tmp_path / "out.otlp.json").read_text()
    text = re.sub(r'(?<=Id": ")\w+', lambda hexed: b64encode(bytes.fromhex(hexed[0])).decode(), text)
    request = json_format.Parse(text, ExportTraceServiceRequest())
    spans = request.resource_spans[0].scope_spans[0].spans

    assert [span.name for span in spans][1:] == ["chat gpt-4o", "execute_tool lookup", "chat gpt-4o"]
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}
    assert {span.parent_span_id for span in spans[1:]} == {spans[0].span_id}
    for span in spans:
        assert span.attributes.pop().key == "agentvcr.step"
    (path := tmp_path / "standard.json").write_text(json_format.MessageToJson(request))
    again = formats.read(path)
    assert [row[2:] for row in s.outline(again)] == [row[2:] for row in s.outline(run)]
    assert (again[2].input, again[2].output) == (s.ARGUMENTS, s.RESULT)


def test_parquet_keeps_the_types_and_payloads(tmp_path, run):
    frame = pd.read_parquet(formats.export(run, tmp_path / "out.parquet"))
    typed = ["timestamp", "duration_s", "parent", "input_tokens", "cost_usd"]
    pd.testing.assert_frame_equal(frame.set_index("step")[typed], steps_frame(run)[typed])
    assert json.loads(frame.input[2]) == s.ARGUMENTS


def test_a_csv_cell_that_starts_like_a_formula_stays_text(tmp_path):
    texts, run = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1"], Run()
    for text in texts:
        run.model("hi", text, error=text)
    run.tool("a;=1\r\nb", "é")
    with formats.export(run, tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        *rows, last = csv.DictReader(file)
    assert [(row["text"], row["error"]) for row in rows] == [("'" + text, "'" + text) for text in texts]
    assert (last["name"], last["output"], last["duration_s"]) == ("a;=1\r\nb", '"é"', "1.0")


@pytest.fixture
def parallel():
    run = Run()
    agent = run.add("agent", "main; loop", at=0, took=10)
    run.tool("a", at=1, took=4, parent=agent)
    run.tool("b", at=2, took=5, parent=agent)
    run.tool("a", at=8, took=1, parent=agent)
    run.tool("hung", at=9, took=None, parent=agent)
    return run


def test_overlapping_calls_get_chrome_tracks_of_their_own(tmp_path, parallel):
    events = json.loads(formats.export(parallel, tmp_path / "out.chrome.json").read_text())["traceEvents"]
    assert [(e["name"], e["ts"] / 1e6, e.get("dur"), e["tid"]) for e in events if e["ph"] != "M"] == [
        ("main; loop", 0, 10e6, 1),
        ("a", 1, 4e6, 1),
        ("b", 2, 5e6, 2),
        ("a", 8, 1e6, 1),
        ("hung", 9, None, 1),
    ]


def test_folded_stacks_give_each_step_its_own_time(tmp_path, parallel):
    assert formats.export(parallel, tmp_path / "out.folded").read_text().splitlines() == [
        "main, loop 3000000",
        "main, loop;a 5000000",
        "main, loop;b 5000000",
    ]


def test_a_chat_export_has_each_conversation_once_and_round_trips(tmp_path, run):
    path = formats.export(run, tmp_path / "out.chat.jsonl")
    assert json.loads(path.read_text()) == {"messages": [s.USER, {**s.ASKS, "content": ""}, s.TOOL, s.SAYS]}
    assert (formats.read(path)[-1].messages, formats.read(path)[-1].text) == (run[-1].messages, s.ANSWER)


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_export_holds_a_secret(tmp_path, ending):
    tag = ending.replace(".", "")
    key, later, address = f"sk-proj-{tag}" + "b2" * 20, f"opensesame{tag}", "kim@example.com"
    said = f"{key} {later} {address}"
    arguments = json.dumps({"password": "pw1"})
    asks = {**s.ASKS, "tool_calls": [{**s.CALL, "function": {"name": "log_in", "arguments": arguments}}]}
    request = {"messages": [{"role": "user", "content": said}, asks]}
    events = [
        {"kind": "llm_call", "name": said, "input": request, "output": said, "note": {said: said}},
        {"kind": "tool_call", "error": said, "args": {"text": "x" * 62 + " " + address}},
        {"kind": "state_change", "key": "db_password", "value": "pw2"},
        {"kind": "tool_call", "args": {"password": later}},
    ]
    run = from_list({**event, "ts": at, "duration_ms": 1} for at, event in enumerate(events))

    path = formats.export(run, tmp_path / f"out.{ending}", mask=lambda text: text.replace(address, "<mail>"))

    text = text_of(path)
    assert [secret for secret in (key[:20], later, "kim@", "pw1", "pw2") if secret in text] == []
    assert "[secret:" in text
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_failed_export_leaves_the_old_file_and_no_other(tmp_path, run):
    def mask(text):
        return None if text == s.RESULT else text

    (folder := tmp_path / "out").mkdir()
    (path := folder / "run.jsonl").write_text("old")
    with pytest.raises(VCRError, match="must return a string"):
        formats.export(run, path, mask=mask)
    assert (path.read_text(), list(folder.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.xlsx", r"End it with one of: .*\.parquet"),
        ("none/out.csv", "Cannot write"),
        ("out.chrome.json", "has no times"),
        ("out.folded", "has no durations"),
        ("out.chat.jsonl", "has no model call"),
    ],
)
def test_an_export_that_cannot_be_made_says_why(tmp_path, name, cause):
    with pytest.raises(VCRError, match=cause):
        formats.export(formats.read(s.save(tmp_path / "in.json", [s.USER])), tmp_path / name)
