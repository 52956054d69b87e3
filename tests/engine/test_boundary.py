"""Rule 5: what is served, stubbed, run or blocked after the fork point."""

import pytest

import agentvcr_nb as vcr
from tests.notebooks import refund_agent

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


def test_an_old_result_is_not_served_for_new_arguments(bank, ledger):
    branch = bank.record("pay(10)").fork(0, input={"amount": 900})
    assert (branch.status, branch.blocked.input, ledger.lines) == ("blocked", {"amount": 900}, ["10"])
    assert branch.resume(approve=True).result == {"paid": 900}
    assert branch.resume(approve=True).result == {"paid": 900}
    assert ledger.lines == ["10", "900"]


def test_a_recorded_call_is_served_once(bank, ledger):
    trace = bank.record("n = 1\nask('go')\n[pay(5) for _ in range(n)]")
    branch = trace.fork(0, state={"n": 2})
    assert [step.origin for step in branch] == ["live", "reused"]
    assert (branch.status, ledger.lines) == ("blocked", ["5"])


def test_only_rerun_repeats_an_effect(bank, ledger):
    trace = bank.record("pay(5)")
    assert trace.fork(0, allow=["pay"])[0].origin == "reused"
    assert ledger.lines == ["5"]
    assert trace.fork(0, rerun=["pay"])[0].origin == "live"
    assert ledger.lines == ["5", "5"]
    assert len(trace.to_df("effects")) == 2


def test_a_sibling_serves_what_another_branch_paid(bank, ledger):
    trace = bank.record("pay(5)")
    trace.fork(0, input={"amount": 6}, allow=["pay"])
    assert vcr.load(trace.id).fork(0, input={"amount": 6.0}).status == "ok"
    assert ledger.lines == ["5", "6"]


def test_an_id_drawn_after_the_fork_point_does_not_make_a_second_payment(bank, ledger):
    bank.run("import uuid")
    trace = bank.record("more = False\npay(1)\nif more: pay(2); pay(str(uuid.uuid4()))")
    blocked = trace.fork(0, state={"more": True})
    for _ in range(2):
        assert blocked.resume(allow=["pay"]).status == "ok"
    assert len(ledger.lines) == 3


def test_approve_runs_only_the_held_call_and_allow_is_not_inherited(bank, ledger):
    trace = bank.record("a = 1\nask('go')\npay(a); pay(a + 1)")
    once = trace.fork(0, state={"a": 10}).resume(approve=True)
    assert (once.status, once.blocked.input) == ("blocked", {"amount": 11})
    allowed = once.resume(allow=["pay"])
    assert allowed.fork(1, input={"amount": 77}).status == "blocked"
    assert ledger.lines == ["1", "2", "10", "11"]
    with pytest.raises(vcr.EditError, match="has none at step 1"):
        trace.fork(1, approve=True)


def test_the_held_call_can_be_edited_and_approved_at_once(bank, ledger):
    blocked = bank.record("pay(1)").fork(0, input={"amount": 900})
    assert blocked.resume(input={"amount": 9}, approve=True).result == {"paid": 9}
    assert blocked.resume(output="done").result == "done"
    assert ledger.lines == ["1", "9"]


def test_a_safe_tool_runs_freely(bank):
    bank.run("@vcr.tool(safe=True)\ndef double(x): return 2 * x")
    assert bank.record("double(2)").fork(0, input={"x": 4}).result == 8


def test_branches_inherit_stubs_and_a_lost_stub_blocks_even_when_allowed(bank, ledger):
    from agentvcr_nb.engine.live_objects import unstored

    trace = bank.record("pay(1)")
    branch = trace.fork(0, input={"amount": 2}, stubs={"pay": lambda x: x * 10})
    assert (branch.result, branch.fork(0, input={"amount": 3}).result) == (20, 30)
    valued = trace.fork(0, input={"amount": 2}, stubs={"pay": {"paid": 0}})
    unstored.stubs.clear()
    assert valued.fork(0, input={"amount": 3}).result == {"paid": 0}
    assert branch.fork(0, input={"amount": 3}, allow=["pay"]).blocked.reason == "stub"
    assert branch.replay().result == 20
    assert ledger.lines == ["1"]


@pytest.mark.parametrize("catching", ["except BaseException: pass", "finally: return 'swallowed'"])
def test_nothing_can_swallow_the_stop(bank, ledger, asked, catching):
    bank.run(f"def careful(x):\n    try: return pay(x)\n    {catching}")
    trace = bank.record("careful(1); careful(2); ask('next')")
    branch = trace.fork(0, input={"amount": 9})
    assert (branch.status, len(branch), branch.blocked.input) == ("blocked", 0, {"amount": 9})
    assert (ledger.lines, asked.lines) == (["1", "2"], ["next"])


def test_a_result_that_is_reused_after_an_effect_differed_is_flagged(bank):
    branch = bank.record("pay(1); pay(2)").fork(0, input={"amount": 9}, allow=["pay"])
    assert any("may be stale" in warning for warning in branch.warnings)


def test_a_tool_whose_code_changed_is_not_served_after_the_fork_point(bank, ledger):
    trace = bank.record("pay(1)")
    bank.run("@vcr.tool\ndef pay(amount):\n    log(-amount)")
    assert "its code has changed" in trace.replay().warnings[0]
    assert "its code has changed" in str(trace.fork(0).blocked)
    assert ledger.lines == ["1"]


def test_the_same_method_of_another_object_is_another_call(bank, ledger):
    bank.run("""
        class Account:
            def __init__(self, owner): self.owner = owner
            @vcr.tool
            def send(self, amount): log(self.owner)
        accounts = {"a": Account("a"), "b": Account("b")}
    """)
    for body in ("accounts[who].send(1)", "Account(who).send(1)"):
        trace = bank.record(f"who = 'a'\nask('go')\n{body}")
        assert trace.fork(0).status == "ok"
        assert trace.fork(0, state={"who": "b"}).status == "blocked"
    assert ledger.lines == ["a", "a"]


def test_caps_stop_live_model_calls(shell, server):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    for cap in ({"max_calls": 1}, {"max_cost": 1e-9}):
        before = server.calls
        branch = trace.fork(0, **cap)
        assert (branch.status, branch.blocked.kind, server.calls - before) == ("blocked", "llm_call", 1)
    assert branch.resume().result == "Refunded 120"
    assert "not known" in str(trace.fork(0, model="mine", max_cost=1).blocked)


def test_a_request_that_lets_the_provider_act_needs_allow(shell, server):
    shell.run(refund_agent(server))
    remote = "[{'type': 'mcp', 'server_label': 'bank', 'server_url': URL}]"
    trace = shell.record(
        f"client.responses.create(model='gpt-4o', input='hello', tools={remote}).output_text"
    )
    assert (trace.fork(0).status, trace.fork(0, system="other").status, server.calls) == ("ok", "blocked", 1)
    assert (trace.fork(0, system="other", allow=["openai.responses"]).status, server.calls) == ("ok", 2)


def test_memory_reads_run_and_writes_block(bank, ledger):
    bank.run("""
        @vcr.memory
        class Notes:
            def get(self, key): return key
            def put(self, key): log(key)
            def get_or_create(self, key): log(key)
        notes = Notes()
    """)
    trace = bank.record("notes.get('a'); notes.put('a'); notes.get_or_create('a')")
    assert {step.kind for step in trace} == {"memory_call"}
    read = trace.fork(0, input={"key": "b"})
    assert read.status == "ok" and "put wrote to after the fork point" in read.warnings[0]
    assert [trace.fork(at, input={"key": "b"}).status for at in (1, 2)] == ["blocked", "blocked"]
    assert ledger.lines == ["a", "a"]


def test_an_equal_table_is_the_same_argument_however_it_was_built(bank, ledger):
    bank.run("import pandas as pd\ndf = pd.DataFrame({'a': [1, 2], 'b': ['x', 'y']})")
    bank.run("@vcr.tool\ndef upload(table): log(len(table))")
    trace = bank.record("least = 1\nask('a'); df['c'] = df.a * 2; upload(df); upload(df[df.a > least])")
    assert trace.replay().status == trace.fork(0, allow=["upload"]).status == "ok"
    assert trace.fork(0, state={"least": 5}).status == "blocked"
    assert ledger.lines == ["2", "1"]


@pytest.mark.parametrize("pair", ["io.StringIO(), io.StringIO()", "'a' * 2000, 'b' * 2000"])
def test_two_handles_or_two_oversized_values_are_two_arguments(bank, ledger, pair):
    vcr.configure(max_value_bytes=1000)
    bank.run(f"import io\npair = [{pair}]\n@vcr.tool\ndef send(it): log('sent')")
    trace = bank.record("which = 0\nask('a'); send(pair[which])")
    assert (trace.fork(0).status, trace.fork(0, state={"which": 1}).status) == ("ok", "blocked")
    assert ledger.lines == ["sent"]


def test_an_edit_of_self_or_a_clock_reading_does_not_make_another_object(bank, ledger):
    bank.run("""
        class Agent:
            def __init__(self): self.limit, self.started = 500, time.monotonic()
            @vcr.tool
            def refund(self, amount): log(amount)
            def run(self): ask(str(self.limit)); self.refund(120)
    """)
    branch = bank.record("Agent().run()").fork(0, state={"self.limit": 400}, allow=["refund"])
    assert (branch[1].origin, branch.replay().status, ledger.lines) == ("reused", "ok", ["120"])


def test_a_misspelt_stub_is_reported(bank):
    assert "pya was never used" in bank.record("pay(1)").fork(0, stubs={"pya": 1}).warnings[0]


def test_after_an_approval_the_next_held_call_is_still_compared_with_the_recording(bank, ledger):
    bank.run("extra = 0")
    trace = bank.record("pay(10 + extra), pay(20 + extra)")
    second = trace.fork(0, state={"extra": 1}).resume(approve=True)
    assert second.blocked.why == "The recording has amount=20."
    assert ledger.lines == ["10", "20", "11"]
