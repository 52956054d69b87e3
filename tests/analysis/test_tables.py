from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from agentvcr_nb.analysis.tables import history, state_diff, steps_frame, table
from agentvcr_nb.errors import VCRError
from tests.analysis.scripted import START, ColumnRun, Run, refund


def test_the_frame_has_a_row_per_step_and_loads_no_payload():
    run = refund()
    df = steps_frame(run)
    assert list(df.name) == ["openai.chat", "lookup_order", "openai.chat", "issue_refund", "openai.chat"]
    assert df.timestamp[1] == START + timedelta(seconds=1)
    assert df.cost_usd[0] == pytest.approx(100 * 2.5e-6 + 10 * 10e-6)
    assert df.cost_usd.isna().tolist() == [False, True, False, True, False]
    assert set(run.loaded) == {"preview"}


def test_dtypes_are_the_same_with_no_steps_with_steps_and_from_columns():
    dtypes = steps_frame(refund()).dtypes
    assert [str(dtypes[name]) for name in ("timestamp", "parent", "input_tokens", "duration_s")] == [
        "datetime64[us, UTC]",
        "Int64",
        "Int64",
        "float64",
    ]
    assert steps_frame(Run()).dtypes.equals(dtypes)
    assert steps_frame(ColumnRun(kind=["note"])).dtypes.equals(dtypes)


def test_changing_a_frame_changes_no_later_one():
    run = refund()
    df = steps_frame(run)
    df.loc[0, "name"], df["extra"] = "other", 1
    assert steps_frame(run).name[0] == "openai.chat"
    assert "extra" not in steps_frame(run)


def test_a_running_run_is_read_afresh():
    run = Run(status="running")
    run.tool("slow", took=None)
    assert steps_frame(run).duration_s.isna().all()
    run.steps.clear()
    run.tool("slow", took=3)
    assert steps_frame(run).duration_s[0] == 3


def test_columns_may_be_lists_arrays_categoricals_or_scalars():
    df = steps_frame(
        ColumnRun(
            kind=pd.Categorical(["llm_call", "llm_call", "note"]),
            name="openai.chat",
            model=pd.Categorical(["gpt-4o", "gpt-4o", None]),
            parent=np.array([-1, 0, 0]),
            timestamp=np.array(["2025-03-01T12:00", "NaT", "NaT"], "datetime64[ms]"),
            input_tokens=np.array([1e6, 1e6, np.nan]),
            output_tokens=[0, 0, None],
            cost_usd=[7.0, None, None],
        )
    )
    assert df.timestamp[0] == START
    assert df.parent.tolist() == [pd.NA, 0, 0]
    assert df.model.isna().tolist() == [False, False, True]
    assert df.cost_usd.tolist()[:2] == [7.0, pytest.approx(2.5)]
    assert set(df.origin) == {"imported"}


def test_the_steps_table_has_whole_payloads():
    run = Run()
    run.tool("count", 7, {"text": "x" * 5000})
    run.tool("nothing")
    df = table(run, "steps")
    assert df.input[0] == {"text": "x" * 5000}
    assert df.output.tolist() == [7, None]


def test_each_message_is_listed_once_at_the_step_that_brought_it():
    df = table(refund(), "messages")
    assert list(zip(df.step, df.role, strict=True)) == [
        (0, "system"),
        (0, "user"),
        (0, "assistant"),
        (2, "tool"),
        (2, "assistant"),
        (4, "tool"),
        (4, "assistant"),
    ]
    assert df.content.iloc[-1] == "Refunded 120"


def test_a_rewritten_system_prompt_is_the_only_old_message_listed_again():
    df = table(refund(limit=50, served=2), "messages")
    assert df[df.step == 2].role.tolist() == ["system", "tool", "assistant"]


def test_a_message_that_is_really_said_twice_is_listed_twice():
    run, go = Run(), {"role": "user", "content": "go on"}
    run.model([go], "a")
    run.model([go, {"role": "assistant", "content": "a"}, go], "b")
    assert table(run, "messages").content.tolist() == ["go on", "a", "go on", "b"]


def test_conversations_that_take_turns_are_kept_apart():
    run, talks = Run(), {"a": [], "b": []}
    for turn in range(3):
        for name, messages in talks.items():
            messages.append({"role": "user", "content": f"{name}{turn}"})
            run.model(messages)
    assert table(run, "messages").content.tolist() == ["a0", "b0", "a1", "b1", "a2", "b2"]


def test_effects_cover_the_tree_and_leave_out_what_was_served():
    run = refund()
    branch = refund(run.branch(2), limit=50, served=2)
    df = table(run, "effects")
    assert list(zip(df.run, df.step, strict=True)) == [(run.id, 1), (run.id, 3), (branch.id, 3)]
    assert df.input[2]["amount"] == 50


def test_state_tables_keep_values_as_they_are():
    run = refund(limit=50, served=2)
    assert history(run, "policy['limit']").values.tolist() == [[0, 500], [2, 50]]
    assert state_diff(run, 1, 2).values.tolist()[0] == ["policy['limit']", "changed", 500, 50]
    assert list(state_diff(run, 3, 3).columns) == ["path", "change", "before", "after"]
    assert table(run, "changes").query("before == 500").step.tolist() == [2]


def test_bad_arguments_say_what_would_do():
    with pytest.raises(VCRError, match="'steps', 'messages', 'changes', 'effects'"):
        table(refund(), "step")
    with pytest.raises(VCRError, match="has steps 0 to 4"):
        state_diff(refund(), 0, 6)


def test_a_followed_log_is_read_again_when_its_version_changes():
    run = ColumnRun(kind=["x"])
    assert steps_frame(run).duration_s.isna().all()
    run.table["duration_s"], run.version = [3], 1
    assert steps_frame(run).duration_s[0] == 3


def test_a_frames_own_series_serve_as_columns():
    df = steps_frame(refund())
    assert steps_frame(ColumnRun(**dict(df.items()))).equals(df)
