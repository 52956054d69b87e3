"""`vcr.runs` has each run's fields, result and cost, and filters in the store."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import json
import os
import shutil
import signal
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agentvcr_nb as vcr
from agentvcr_nb import stored_runs
from agentvcr_nb.errors import StoreError
from agentvcr_nb.session import session
from agentvcr_nb.store import locate, summaries
from agentvcr_nb.store.cells import BUILT_IN
from agentvcr_nb.store.store import Store
from agentvcr_nb.stored_runs import completing
from tests.notebooks import RECORD, refund_agent, stored_bytes
from tests.store.elsewhere import Child, copied_store, file_bytes, python
from tests.store.helpdesk import echo, handle, meanwhile
from tests.store.samples import make

KEY = "the key of this test"


@pytest.fixture(params=["plain", "encrypted"])
def desk(request, store):
    """Four runs, on each database, with and without a key."""
    vcr.configure(key=KEY if request.param == "encrypted" else None)
    handle("alice")
    handle("bob", limit=50)
    handle(user="bob", text="Again")
    with pytest.raises(ValueError):
        handle("mallory")
    return store


def row(run):
    return vcr.runs(id=run).iloc[0]


def test_the_table_has_typed_columns_and_filters_open_no_run(desk, monkeypatch):
    vcr.score(vcr.runs(status="ok"), fair=lambda trace: trace.result == "Refunded 50")
    session.reset()
    vcr.configure(key=KEY if "lock" in desk._meta else None)
    monkeypatch.setattr(Store, "events", lambda *given: pytest.fail("a run was opened"))
    runs = vcr.runs()
    own = {"user": "string", "text": "string", "limit": "Int64", "channel": "string", "tier": "string"}
    own |= {"large": "boolean", "fair": "boolean"}
    assert list(runs.columns) == [*BUILT_IN, *own] and runs[list(own)].dtypes.astype(str).to_dict() == own
    assert runs.result.tolist() == ["Refunded 120", "Refunded 50", "Refunded 120", pd.NA]
    assert runs.error[3] == "ValueError: no such customer"
    assert (runs.input_tokens.sum(), runs.cost_usd.sum()) == (0, 0)
    filters = [
        ({"user": "bob"}, [1, 2]),
        ({"user": "bob", "limit": 500.0}, [2]),
        ({"user": ["alice", "mallory", "nobody"]}, [0, 3]),
        ({"user": runs.user[:1], "limit": np.int64(500)}, [0]),
        ({"user": "nobody"}, []),
        ({"user": []}, []),
        ({"limit": "500"}, []),
        ({"limit": range(20_000)}, [0, 1, 2, 3]),
        ({"large": None}, [1, 3]),
        ({"large": [True, None], "tier": "basic"}, [1, 2, 3]),
        ({"fair": False}, [0, 2]),
        ({"status": "error"}, [3]),
        ({"status": ["ok", "interrupted"], "name": "handle", "steps": 2, "pinned": False}, [0, 1, 2]),
        ({"result": "Refunded 50"}, [1]),
        ({"error": None, "parent": None, "notes": None}, [0, 1, 2]),
        ({"error": "ValueError: no such customer"}, [3]),
        ({"id": runs.id[1:3]}, [1, 2]),
        ({"started": runs.started[2], "duration_s": runs.duration_s[2]}, [2]),
        ({"input_tokens": 0, "cost_usd": 0, "user": "alice"}, [0]),
        ({"output_tokens": 1}, []),
        ({"name": None}, []),
        ({"user": "x' OR '1'='1 %s {runs} ?", "name": "\0"}, []),
    ]
    for where, expected in filters:
        assert vcr.runs(**where).id.tolist() == runs.id[expected].tolist(), where


def test_the_database_gives_only_the_rows_that_match(desk, monkeypatch):
    query, fetched = desk.database.query, []
    monkeypatch.setattr(desk.database, "query", lambda *given: fetched.append(query(*given)) or fetched[-1])
    for where in ({"user": "alice"}, {"result": "Refunded 50"}, {"status": "error"}):
        fetched.clear()
        vcr.runs(**where)
        assert [len(rows) for rows in fetched if rows and len(rows[0]) > 2] == [1]


def test_a_typo_is_told(desk):
    for where, message in (
        ({"usr": "bob"}, "'usr'. Did you mean 'user'"),
        ({"teir": None}, "Did you mean 'tier'"),
        ({"staus": "ok"}, "Did you mean 'status'"),
        ({"status": "eror"}, "Did you mean 'error'"),
        ({"zzz": 1}, "There are 'channel', 'large'"),
        ({"steps": "two"}, "steps= cannot be 'two'"),
        ({"limit": lambda limit: limit > 5}, "filter its table with pandas"),
    ):
        with pytest.raises(vcr.VCRError, match=message):
            vcr.runs(**where)


def test_with_no_runs_any_filter_gives_an_empty_table(folder):
    Path("notes.txt").write_text("no trace")
    for runs in (vcr.runs(user="bob"), vcr.runs(".")):
        assert runs.empty and tuple(runs.columns) == BUILT_IN
    assert os.listdir() == ["notes.txt"]


def test_scalar_arguments_are_fields(folder):
    class Plan(enum.Enum):
        PRO = "pro"

    day, ticket = datetime.date(2024, 1, 31), uuid.UUID(int=7)
    given = {"plan": Plan.PRO, "day": day, "ticket": ticket, "fee": decimal.Decimal("0.5"), "path": Path("a")}
    given |= {"share": np.float32(0.25), "huge": 2**70, "odd": "\ud800\0", "top": float("inf"), "a b\0": 1}
    echo(name="mine", store="north", messages=["no scalar"], **given)
    (found,) = vcr.runs(meta_name="mine", meta_store="north", **given).to_dict("records")
    assert (found["name"], found["plan"], found["day"], found["fee"]) == ("echo", "pro", "2024-01-31", 0.5)
    assert "messages" not in found and found["value"] is None
    assert len(vcr.runs(value=None)) == 1


def test_an_excluded_argument_is_no_field(folder):
    vcr.configure(exclude=["text"])
    handle("alice", "private")
    assert "text" not in vcr.runs() and "user" in vcr.runs()


def test_a_method_and_a_coroutine_have_theirs_too(folder):
    class Agent:
        @vcr.track
        async def run(self, task, *rest, tries=3):
            await asyncio.to_thread(vcr.meta, inside="a thread")

    asyncio.run(Agent().run("fly", 1, 2))
    assert vcr.runs().iloc[0, len(BUILT_IN) :].to_dict() == {"task": "fly", "tries": 3, "inside": "a thread"}


def test_long_texts_with_one_start_stay_apart(folder):
    texts = ["The same policy. " * 200 + ending for ending in "ab"]
    for text in texts:
        echo(text)
    (found,) = vcr.runs(value=texts[1]).to_dict("records")
    assert found["id"] == vcr.last().id and len(found["value"]) <= 1000
    assert len(vcr.runs(result=found["result"])) == 1


def test_a_result_is_itself_where_it_is_small_and_plain(folder):
    loop = []
    loop.append(loop)
    for value in (7, {"paid": [1, None]}, (1, 2), list(range(1000)), loop):
        echo(value)
    results = vcr.runs().result.tolist()
    assert results[:4] == [7, {"paid": [1, None]}, "(1, 2)", "[0, 1, 2, 3, 4, 5, ...]"]
    assert results[4].startswith("[[[") and len(vcr.runs(result={"paid": [1, None]})) == 1


@dataclasses.dataclass
class Solved:
    reward: float
    password: str


def test_a_result_of_numpys_is_a_number_and_an_object_is_described(folder):
    for value in (np.float64(0.5), {"won": np.bool_(True)}, Solved(1.0, "short"), pd.DataFrame({"a": [1]})):
        echo(value)
    number, won, solved, table = vcr.runs().result
    assert (number, won, table) == (0.5, {"won": True}, "DataFrame(shape=(1, 1))")
    assert solved.startswith("Solved(reward=1.0, password='[secret:")


def test_meta_does_nothing_outside_a_run_and_never_fails_inside(folder):
    vcr.meta(user="bob", client=object())
    assert os.listdir() == []
    with pytest.warns(vcr.VCRWarning, match="at most 200 fields"):
        vcr.track(lambda: vcr.meta(client=object(), **{f"f{at}": at for at in range(300)}))()
    assert (vcr.last().status, vcr.runs().client[0]) == ("ok", "object(...)")


def test_a_cell_has_fields_and_replay_drops_those_that_it_no_longer_sets(bank):
    bank.run("%%record trace\nvcr.meta(version=1, old=True)\nask('a')")
    bank.run("%%record trace --replay\nvcr.meta(version=2)\nask('a')")
    assert vcr.runs()[["version", "old"]].values.tolist() == [[1, True], [2, pd.NA]]


def test_a_branch_inherits_what_came_before_it_and_what_its_served_calls_set(store):
    handle("alice")
    trace = vcr.last()
    smaller = trace.fork(1, input={"amount": 5}, allow=["refund"])
    blocked = trace.fork(1, input={"amount": 6})
    served = trace.fork(0)
    again = smaller.fork(0)
    runs = vcr.runs(user="alice", channel="mail", tier="gold")
    assert runs.id.tolist() == [run.id for run in (trace, smaller, blocked, served, again)]
    assert runs.large.tolist() == [True, pd.NA, pd.NA, True, pd.NA]
    assert row(trace.fork(0, input={"user": "bob"}).id).tier == "basic"
    assert vcr.runs(parent=trace, status="blocked").id.tolist() == [blocked.id]


def test_a_replay_writes_nothing(folder):
    handle("alice")
    before = all_bytes(locate.open_store())
    assert vcr.last().replay().status == "ok"
    assert all_bytes(locate.open_store()) == before


def test_a_running_run_is_found_by_its_fields(store):
    meanwhile["bob"] = lambda: meanwhile.update(
        seen=Child(lambda: vcr.runs(user="bob", tier="basic").to_dict("records")).result()
    )
    handle("bob")
    (seen,) = meanwhile.pop("seen")
    assert (seen["status"], seen["result"], seen["input_tokens"]) == ("running", None, None)


@vcr.llm
def think(prompt):
    return {
        "choices": [{"message": {"content": "ok"}}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 2},
    }


@vcr.track
def die(user):
    think("last words")
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_run_keeps_its_fields_and_is_opened_once(store, monkeypatch):
    Child(die, "bob").process.join()
    tokens = vcr.load("die")[0].usage.input_tokens or 0
    assert vcr.runs(status="running").empty
    session.reset()
    monkeypatch.setattr(Store, "events", lambda *given: pytest.fail("a run was opened"))
    assert len(vcr.runs(status="interrupted", user="bob", input_tokens=tokens, error=None)) == 1


def test_tokens_and_cost_are_the_summarys_and_a_runs_end_loads_no_prices(folder, server, monkeypatch):
    code = f"""
        import sys
        exec({refund_agent(server)!r})
        vcr.track(run_agent)("Refund order 992")
        print("genai_prices" in sys.modules, "pandas" in sys.modules)
    """
    assert python(code) == "False False"
    summary, found = vcr.load("run_agent").summary(), vcr.runs().iloc[0]
    assert (found.input_tokens, found.output_tokens) == (summary.input_tokens, summary.output_tokens)
    assert found.cost_usd == pytest.approx(summary.cost_usd) and found.cost_usd > 0
    assert (
        python("import sys; print(vcr.runs().cost_usd[0], 'genai_prices' in sys.modules)")
        == f"{found.cost_usd} False"
    )


def test_a_model_with_no_price_is_looked_up_again_by_a_newer_list(shell, server, ledger, monkeypatch):
    shell.run(refund_agent(server).replace("gpt-4o-mini", "our-own-model"))
    shell.run(RECORD)
    assert vcr.runs().cost_usd.isna().all()
    monkeypatch.setattr(completing, "cost_of", lambda calls: (len(calls), True))
    assert vcr.runs().cost_usd.isna().all()
    monkeypatch.setattr(completing, "_price_list", lambda: "a newer one")
    assert vcr.runs().cost_usd.tolist() == [3]


@pytest.mark.parametrize("sample", ["1/plain.sqlite", "1/encrypted.sqlite", "1/plain.sql", "2/plain.sqlite"])
def test_an_older_run_gets_its_columns_when_it_is_first_listed(folder, request, monkeypatch, sample):
    monkeypatch.setenv("AGENTVCR_KEY", make.KEY if "encrypted" in sample else "")
    monkeypatch.setenv("AGENTVCR_STORE", copied_store(sample, request))
    cost = vcr.load("trace").summary().cost_usd
    runs = vcr.runs()
    assert runs.result.tolist() == ["Refunded 120", "Refunded 50"] and runs.cost_usd[0] == pytest.approx(cost)
    assert vcr.runs(result="Refunded 50").id.tolist() == [runs.id[1]]
    with pytest.raises(vcr.VCRError, match="No run has a field"):
        vcr.runs(user="bob")
    session.reset()
    echo(1)  # this upgrades the store
    assert vcr.runs(result="Refunded 50").id.tolist() == [runs.id[1]]
    vcr.runs()
    session.reset()
    monkeypatch.setattr(Store, "events", lambda *given: pytest.fail("a run was opened"))
    pd.testing.assert_frame_equal(vcr.runs().iloc[:2, : len(BUILT_IN)], runs, check_dtype=False)


def test_a_listing_never_encrypts_a_store(folder):
    Child(die, "bob").process.join()
    vcr.configure(key=KEY)
    assert vcr.runs().input_tokens.notna().all()
    vcr.configure(key=None)
    handle("alice")
    assert len(vcr.runs(user=["alice", "bob"])) == 2


def test_a_damaged_summary_is_made_again(store):
    handle("alice")
    store.database.query("UPDATE {summaries} SET data = ?", [b"[nonsense"])
    assert vcr.runs()[["user", "result"]].values.tolist() == [["alice", "Refunded 120"]]
    store.database.query("UPDATE {summaries} SET data = ?", [b"[nonsense"])
    vcr.last().note("still fine")
    assert vcr.runs()[["notes", "result"]].values.tolist() == [["still fine", "Refunded 120"]]


def test_fields_outlast_a_store_that_fails_for_a_while(store, monkeypatch):
    def refuse(*given, **more):
        raise StoreError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(summaries, "update", refuse)
        meanwhile["bob"] = patch.undo
        handle("bob")
    assert len(vcr.runs(user="bob", channel="mail", tier="basic")) == 1


def test_fields_wait_in_the_spool_with_their_run(remote, postgres):
    meanwhile["bob"] = postgres.stop
    try:
        with pytest.warns(vcr.VCRWarning):
            handle("bob")
            rescued = vcr.last().save("rescued")
    finally:
        postgres.start()
    session.reset()
    for runs in (vcr.runs(large=True), vcr.runs(rescued, large=True)):
        assert runs[["user", "result"]].values.tolist() == [["bob", "Refunded 120"]]


TOKEN, LATE = "sk-" + "a1b2" * 12, "wq83Zk29xLp04mNv"


@vcr.tool
def log_in(password):
    return True


@vcr.track
def careless(text, api_key, code):
    vcr.meta(db_password="hunter2hunter2", settings={"token": TOKEN}, said=f"use {TOKEN}")
    log_in(code)
    return f"{TOKEN} and {code}"


def test_secrets_in_fields_results_and_notes_are_masked(folder):
    vcr.configure(mask=["email"])
    careless("I am bob@example.com", "k3y-0f-the-b4nk-9z", LATE)
    trace = vcr.last()
    trace.note(f"It leaks {TOKEN} to bob@example.com")
    trace.score("leaked", TOKEN)
    trace.rename("bob@example.com")
    data = stored_bytes(folder) + file_bytes(trace.save("run")) + vcr.runs().to_csv().encode()
    for secret in (TOKEN, LATE, "hunter2hunter2", "k3y-0f-the-b4nk-9z", "bob@example.com"):
        assert secret.encode() not in data, secret
    assert len(vcr.runs(text="I am bob@example.com", code=LATE)) == 1
    assert vcr.load("bob@example.com") == trace


def all_bytes(store):
    tables = ("runs", "events", "blobs", "annotations", "fields", "summaries")
    return repr([store.database.query(f"SELECT * FROM {{{table}}}") for table in tables]).encode()


def test_an_encrypted_store_shows_no_field_result_note_or_name(store, folder):
    echo("before the key", customer="alice")
    vcr.configure(key=KEY)
    echo("RESULT-TEXT", DIAGNOSIS="FIELD-TEXT", customer="alice")
    trace = vcr.last()
    trace.note("NOTE-TEXT")
    trace.score("VERDICT", "SCORE-TEXT")
    trace.rename("GIVEN-NAME")
    assert len(vcr.runs(customer="alice")) == 2 and vcr.load("GIVEN-NAME") == trace
    data = all_bytes(store) + file_bytes(trace.save("run"))
    data += (
        b"" if store.database.remote else b"".join(file.read_bytes() for file in Path(".agentvcr").iterdir())
    )
    for text in (b"-TEXT", b"DIAGNOSIS", b"VERDICT", b"GIVEN-NAME"):
        assert text not in data
    vcr.configure(key=None)
    with pytest.warns(vcr.VCRWarning, match="no key is set.*left out"):
        assert vcr.runs().result.tolist() == ["before the key", pd.NA]
    with pytest.raises(vcr.StoreError, match="no key is set"):
        vcr.runs(customer="alice")


def test_a_filtered_table_knows_its_store(store, folder, monkeypatch):
    location = os.environ.get("AGENTVCR_STORE") or os.path.abspath(".agentvcr")
    handle("alice")
    handle("bob")
    bob = vcr.last()
    session.reset()
    monkeypatch.setenv("AGENTVCR_STORE", "another")
    runs = vcr.runs(location)
    chosen = runs[runs.user == "bob"]
    ways = (chosen, chosen[["id"]].copy(), chosen.id, list(chosen.id), chosen.set_index("id"), chosen.iloc[0])
    for way in (*ways, chosen.merge(pd.DataFrame({"user": ["bob"]})), [bob], bob):
        assert stored_runs.traces_of(way) == [bob]
    assert "pg-pass" not in json.dumps(runs.attrs)
    assert stored_runs.table_of(runs.id[::-1], location).user.tolist() == ["bob", "alice"]
    for wrong, message in (
        (chosen[["user"]], "needs its column `id`"),
        (7, "not as 7"),
        ([None], "NoneType"),
    ):
        with pytest.raises(vcr.VCRError, match=message):
            stored_runs.traces_of(wrong)


def test_a_table_that_was_pickled_finds_its_store_in_another_process(folder):
    vcr.configure(store="nightly")
    handle("alice")
    vcr.runs().to_pickle("runs.pickle")
    code = "import pandas; print(vcr.score(pandas.read_pickle('runs.pickle'), calls=len).calls[0])"
    assert python(code) == "2"


def write_conversations(file, answers):
    lines = (
        {
            "task": task,
            "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}],
        }
        for task, answer in enumerate(answers)
    )
    Path(file).write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_file_of_many_traces_is_many_runs(folder):
    write_conversations("talks.jsonl", ["yes", "no", "yes"])
    runs = vcr.runs("talks.jsonl")
    assert runs.task.tolist() == [0, 1, 2] and not os.path.exists(".agentvcr")
    assert vcr.load(runs.id[1], store="talks.jsonl")[-1].text == "no"
    scored = vcr.score(runs[runs.task > 0], agrees=lambda trace: trace[-1].text == "yes")
    assert scored.agrees.tolist() == [False, True] and len(stored_runs.traces_of(scored)) == 2
    assert python("print(vcr.runs('talks.jsonl', agrees=True).task.tolist())") == "[2]"
    with pytest.raises(vcr.VCRError, match="Did you mean 'task'"):
        vcr.runs("talks.jsonl", tsak=1)
    with pytest.raises(vcr.VCRError, match=r"no run in .*talks\.jsonl"):
        vcr.load("nobody", store="talks.jsonl")
    write_conversations("talks.jsonl", ["maybe"])
    assert vcr.runs("talks.jsonl").task.tolist() == [0] and vcr.runs().empty


def test_a_folder_of_saved_runs_is_many_runs(folder):
    Path("inbox").mkdir()
    for user in ("alice", "bob"):
        handle(user)
        vcr.last().save(f"inbox/{user}")
    shutil.rmtree(".agentvcr")
    session.reset()
    (bob,) = stored_runs.traces_of(vcr.runs("inbox", user="bob"))
    assert row(bob.fork(1).id).tier == "basic" and locate.exists(locate.open_store())
