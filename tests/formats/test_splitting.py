"""A file with many traces, opened as many runs."""

import json
import warnings

import pytest

import agentvcr_nb as vcr
from agentvcr_nb import formats
from agentvcr_nb.errors import VCRError, VCRWarning
from tests.formats import samples as s
from tests.formats.agents import test_codex as codex
from tests.formats.agents import test_gemini_cli as gemini
from tests.formats.agents import test_inspect_ai as inspect_ai
from tests.formats.agents.files import tokens, write

pytestmark = pytest.mark.filterwarnings("error::agentvcr_nb.errors.VCRWarning")
TALK = [s.USER, s.ASKS, s.TOOL, s.SAYS]


@pytest.fixture
def each(tmp_path):
    return lambda name, value, **more: formats.read_each(s.save(tmp_path / name, value), **more)


def renamed(value, *pairs):
    text = json.dumps(value)
    for old, new in pairs:
        text = text.replace(old, new)
    return json.loads(text)


@pytest.mark.parametrize("sample", s.ALL)
def test_a_file_with_one_trace_gives_the_run_that_load_gives(tmp_path, sample):
    path = s.saved(tmp_path, sample)
    (run,), whole = formats.read_each(path), formats.read(path)
    assert (s.outline(run), run.status) == (s.outline(whole), whole.status)


OTHER_IDS = {
    s.otlp: [("ab" * 16, "cd" * 16)],
    s.jaeger: [("ab" * 16, "cd" * 16)],
    s.langsmith: [('"r"', '"q"'), ('"r0"', '"q0"'), ('"r1"', '"q1"'), ('"r2"', '"q2"')],
    s.langfuse: [('"t"', '"u"'), ('"o0"', '"p0"'), ('"o1"', '"p1"'), ('"o2"', '"p2"')],
    s.mlflow: [("tr-1", "tr-2"), ("q6urq6ur", "zc3Nzc3N")],
    s.claude_code: [
        ('"s"', '"t"'),
        ('"m1"', '"n1"'),
        ('"m2"', '"n2"'),
        *((f'"u{n}"', f'"v{n}"') for n in range(6)),
    ],
    s.agent_vcr: [('"s"', '"t"')],
    s.swe_agent: [],
    s.atif: [],
}


@pytest.mark.parametrize("sample", OTHER_IDS)
def test_two_traces_in_one_file_are_two_runs_and_load_says_so(tmp_path, sample):
    first = sample() if sample in s.LINES else [sample()]
    path = s.save(tmp_path / "both.jsonl", first + renamed(first, *OTHER_IDS[sample]))
    one, two = formats.read_each(path)
    assert s.outline(one) == s.outline(two) == s.outline(formats.read(s.saved(tmp_path, sample)))
    assert one.id != two.id
    with pytest.warns(VCRWarning, match=r"holds 2 runs.*vcr\.runs\("):
        formats.read(path)


def test_a_trace_is_joined_across_files_and_has_its_own_name_and_fields(tmp_path):
    root = s.otlp_span(1, "refund", 0, 9, {"app.ticket": 7, "input.value": "Hi"})
    chat = s.otlp_span(2, "chat", 1, 2, {**s.genai_chat([s.USER], s.SAYS, (5, 1)), "session.id": "s9"})
    failed = {**root, "traceId": "cd" * 16, "status": {"code": 2, "message": "Timed out"}}
    write(tmp_path / "a.json", s.otlp_document(chat, failed, {**chat, "traceId": "cd" * 16}))
    write(tmp_path / "b.json", s.otlp_document(root))
    good, bad = formats.read_each(tmp_path)
    assert (good.id, good.name, good.status, len(good)) == ("ab" * 16, "refund", "ok", 2)
    assert good.fields == {"app_ticket": 7, "session_id": "s9"}
    assert (bad.status, bad.error) == ("error", "Timed out")


def result(task, reward, **info):
    return {
        "task_id": task,
        "reward": reward,
        "info": {"task": {"user_id": f"u{task}"}, **info},
        "traj": TALK,
    }


def test_a_list_of_results_keeps_each_reward_and_the_task_that_crashed(each):
    crashed = {"task_id": 2, "reward": 0.0, "info": {"error": "Rate limit"}, "traj": []}
    runs = each("results.json", [result(0, 1.0), result(1, 0.0), crashed])
    assert runs[1].fields == {"task_id": 1, "reward": 0.0, "user_id": "u1"}
    assert [(run.status, run.error, run.result, len(run)) for run in runs] == [
        ("ok", None, s.ANSWER, 4),
        ("ok", None, s.ANSWER, 4),
        ("error", "Rate limit", None, 0),
    ]


def test_ids_do_not_depend_on_order_or_layout_and_equal_records_get_their_own(each):
    listed = [result(0, 1.0), result(1, 0.0)]
    ids = [run.id for run in each("a.json", listed)]
    assert [run.id for run in each("b.jsonl", [result(2, 0.0), *listed[::-1]])][1:] == ids[::-1]
    assert len({run.id for run in each("c.json", [{"id": "same", "messages": TALK}] * 3)}) == 3


@pytest.mark.parametrize("wrap", [lambda runs: {"simulations": runs}, lambda runs: dict(enumerate(runs))])
def test_results_may_lie_under_a_key_or_under_their_ids(each, wrap):
    assert [run.fields["task_id"] for run in each("r.json", wrap([result(0, 1), result(1, 0)]))] == [0, 1]


def test_messages_are_grouped_by_their_conversation(each):
    lines = [{**message, "conversation_id": name, "userId": name * 2} for message in TALK for name in "ab"]
    assert [(run.id, len(run), run.fields["user_id"]) for run in each("chat.jsonl", lines)] == [
        ("a", 4, "aa"),
        ("b", 4, "bb"),
    ]


def test_a_secret_is_no_field(each):
    (run,) = each("r.json", [result(0, 1, api_key="hunter2-hunter2-hunter2")])
    assert run.fields["api_key"].startswith("[secret:")


def test_langfuse_batches_give_each_trace_its_user_and_scores(each):
    def batch(trace):
        call = {"id": f"o{trace}", "traceId": trace, "startTime": s.iso(1), "input": [s.USER]}
        bodies = {
            "trace-create": {"id": trace, "name": "support", "userId": f"user {trace}"},
            "generation-create": call,
            "generation-update": {"id": call["id"], "endTime": s.iso(2), "output": s.SAYS},
            "score-create": {"traceId": trace, "name": "helpful", "value": 0.5},
        }
        return [{"id": f"{kind}{trace}", "type": kind, "body": body} for kind, body in bodies.items()]

    _, run = each("batch.json", {"batch": batch("a") + batch("b")})
    assert (run.id, run.name, run.result, len(run)) == ("b", "support", s.ANSWER, 1)
    assert run.fields == {"user_id": "user b", "helpful": 0.5}


def test_each_sample_of_an_evaluation_has_its_own_scores_and_error(each):
    totals = {"stats": {"model_usage": {"m": {"output_tokens": 4}}}, "results": {"total_samples": 2}}
    samples = [inspect_ai.sample(), inspect_ai.sample(id=2, scores={}, error={"message": "Out of time"})]
    good, bad = each("log.json", {**inspect_ai.HEADER, **totals, "samples": samples})
    assert (good.name, good.status, good.fields["match"], tokens(good)) == ("files", "ok", "C", (30, 2))
    assert (bad.status, bad.error, bad.fields["sample_id"]) == ("error", "Out of time", 2)


def test_a_subagent_stays_with_its_session(tmp_path):
    look = {**gemini.LOOK, "toolCalls": [{**gemini.CALL, "agentId": "sub"}]}
    for name, lines in {"a": [look], "b": [], "sub": []}.items():
        header = {**gemini.HEADER, "sessionId": name, "kind": "subagent" if name == "sub" else "main"}
        write(tmp_path / f"{name}.jsonl", [header, gemini.ASK, *lines, gemini.DONE])
    assert [(run.id, len(run)) for run in formats.read_each(tmp_path)] == [("a", 6), ("b", 2)]


def test_sessions_are_found_in_the_folders_below(tmp_path):
    spawned = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "b"}}}}
    for file, meta in {"01/02/a": {}, "01/03/agent": spawned, "01/03/b": {}}.items():
        header = codex.line("session_meta", id=file[6:], **meta)
        write(tmp_path / "2026" / f"{file}.jsonl", [header, codex.DONE])
    assert [(run.id, len(run)) for run in formats.read_each(tmp_path)] == [("a", 1), ("b", 2)]


def test_a_resumed_session_is_one_run_and_a_file_of_bookkeeping_is_none(tmp_path):
    later = s.claude_line(6, "user", "Thanks", 5, sessionId="later")
    write(tmp_path / "later.jsonl", [*s.claude_code(), later])
    write(tmp_path / "notes.jsonl", [{"type": "summary", "leafUuid": "u1"}])
    assert [(run.id, len(run)) for run in formats.read_each(tmp_path)] == [("later", 5)]


def test_a_folder_may_mix_formats_and_names_what_it_leaves_out(tmp_path):
    for sample in (s.otlp, s.har, s.events):
        s.saved(tmp_path, sample)
    write(tmp_path / "settings.json", {"theme": "dark"})
    with pytest.warns(VCRWarning, match="Left out.*settings.json"):
        assert len(formats.read_each(tmp_path)) == 3


def logged(**ids):
    end = {"ts": s.iso(9), "kind": "run_end", "result": "Refunded", "reward": 1}
    return [{**event, **ids} for event in [*s.events(), end]]


def test_the_events_of_runs_that_overlap_are_told_apart(tmp_path):
    pairs = zip(logged(run_id="a", user="ann"), logged(run_id="b", user="bo"), strict=True)
    path = s.save(tmp_path / "app.jsonl", [event for pair in pairs for event in pair])
    _, run = formats.read_each(path)
    assert (run.id, run.result, tokens(run)) == ("b", "Refunded", (30, 7))
    assert run.fields == {"run_id": "b", "user": "bo", "reward": 1}
    with pytest.warns(VCRWarning, match="holds several runs"):
        assert len(formats.read(path)) > len(run)


def test_events_follow_the_header_that_names_their_session(each):
    lines = [[{"ts": s.iso(0), "kind": "session_start", "session_id": name}, *s.events()] for name in "ab"]
    assert [(run.id, len(run)) for run in each("app.jsonl", lines[0] + lines[1])] == [("a", 4), ("b", 4)]


def test_the_key_of_the_run_can_be_named(each):
    lines = logged(job={"no": 1}) + logged(job={"no": 2})
    assert [run.id for run in each("app.jsonl", lines, fields={"run": "job.no"})] == ["1", "2"]
    with pytest.raises(VCRError, match=r"No event.*'jbo'"):
        each("app.jsonl", lines, fields={"run": "jbo"})


def test_langchains_run_ids_are_those_of_calls(each):
    lines = [{**event, "run_id": event["correlation_id"], "parent_run_id": "p"} for event in s.events()]
    assert len(each("app.jsonl", lines)) == 1


def test_a_rotated_log_with_no_ids_is_one_run(tmp_path):
    for name, lines in {"a.log.1": s.events()[:3], "a.log": s.events()[3:], "b.log": s.events()}.items():
        (tmp_path / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert [len(run) for run in formats.read_each(tmp_path)] == [3, 3]


def test_the_warnings_of_many_runs_are_one(each):
    silent = [{"messages": [s.USER, {"role": "assistant", "content": ""}], "n": n} for n in range(20)]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        runs = each("chats.jsonl", silent)
    assert [str(warning.message)[:13] for warning in said] == ["20 of 20 runs"]
    assert "no reply text" in runs[7].warnings[0]


def test_a_typed_export_needs_trust(tmp_path):
    path = formats.export(formats.read(s.saved(tmp_path, s.otlp)), tmp_path / "run.jsonpickle")
    with pytest.raises(VCRError, match="trust=True"):
        formats.read_each(path)
    assert [run.id for run in formats.read_each(path, trust=True)] == ["ab" * 16]


def test_a_file_that_is_missing_or_empty_is_not_taken_for_one_with_no_runs(tmp_path):
    (tmp_path / "empty.json").touch()
    for name in ("empty.json", "missing.json"):
        with pytest.warns(VCRWarning, match=f"no trace at .*{name}"):
            assert vcr.runs(tmp_path / name).empty
    assert (tmp_path / "empty.json").read_bytes() == b""
