"""Sweeps whose forks run in the kernel."""

import io
import pickle

import pandas as pd
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import refund_agent

COUNTS = ["n", "passed", "failed", "blocked"]


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    monkeypatch.setattr("agentvcr_nb.experiments.scheduler._WORKERS", 1)


def test_a_sweep_compares_each_variant_with_an_unedited_control(refund, shell, server, ledger):
    sweep = refund.sweep(2, shell["LOWER"], n=4, **shell["USUAL"])
    assert isinstance(sweep, pd.DataFrame) and list(sweep.index) == ["control", "lower"]
    assert sweep[COUNTS].to_numpy().tolist() == [[4, 0, 4, 0], [4, 4, 0, 0]]
    lower = sweep.loc["lower"]
    assert (lower.pass_rate, lower.ci_high, lower.results) == (1, 1, 1)
    assert (lower.ci_low, lower.p_value) == pytest.approx((0.5101, 2 / 70), abs=1e-4)
    assert (sweep.spent.calls, sweep.saved.calls) == (server.calls - 3, 8) == (16, 8)
    assert sweep.cost_usd.sum() == pytest.approx(sweep.spent.cost_usd) and sweep.saved.cost_usd > 0
    assert vcr.load(sweep.forks.query("passed").id.iloc[0]).result == "Refunded 50"
    assert (ledger.lines, vcr.last(), sweep.stopped) == (["992 120"], refund, None)
    assert "8 forks ran one after another in the kernel." in sweep.notes


def test_blocked_forks_are_no_failures(refund, shell):
    sweep = refund.sweep(2, shell["LOWER"], n=2, check=shell["is_fifty"], progress=False)
    assert sweep[COUNTS].to_numpy().tolist() == [[2, 0, 2, 0], [2, 0, 0, 2]]
    assert pd.isna(sweep.pass_rate["lower"]) and sweep.forks.passed.isna().sum() == 2
    assert "2 forks: Blocked at step 3: issue_refund(order_id='992', amount=50)" in repr(sweep)


@pytest.mark.parametrize(
    "unsafe", [{"allow": ["issue_refund"]}, {"rerun": ["issue_refund"]}, {"rerun": "*"}, {"approve": True}]
)
def test_what_could_repeat_a_side_effect_is_refused_before_any_fork(refund, server, unsafe):
    with pytest.raises(vcr.EditError, match=r"variant 'bold'.*could repeat"):
        refund.sweep(2, {"mild": {"system": "Limit 5"}, "bold": unsafe})
    with pytest.raises(vcr.EditError, match="could repeat"):
        refund.sweep(2, **unsafe)
    with pytest.raises(vcr.EditError, match="could repeat"):
        refund.blame(lambda trace: False, **unsafe)
    assert server.calls == 3


def test_a_call_that_one_fork_was_allowed_is_served_to_the_sweep(refund, shell, ledger):
    refund.fork(2, **shell["LOWER"]["lower"], allow=["issue_refund"])
    sweep = refund.sweep(2, shell["LOWER"], n=2, check=shell["is_fifty"], progress=False)
    assert (sweep.passed["lower"], ledger.lines) == (2, ["992 120", "992 50"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variants": {"a": {"state": {"policy['limti']": 5}}}}, "In the variant 'a'.*Did you mean"),
        ({"variants": ["gpt-4o"]}, "dict of labels"),
        ({"variants": {"control": {"seed": 1}}}, "control=False"),
        ({"control": False}, "nothing to fork"),
        ({"model": "gpt-4o"}, "Put it into a variant"),
        ({"stub": {}}, "Did you mean stubs="),
        ({"worker": 2}, "Did you mean workers="),
        ({"n": 0}, "above 0"),
        ({"max_calls": "5"}, "whole number"),
        ({"executor": "dask"}, "Dask client"),
        ({"check": lambda trace: trace.reslut}, "check raised AttributeError.*No fork was made"),
    ],
)
def test_bad_arguments_cost_nothing(refund, server, arguments, message):
    with pytest.raises(vcr.VCRError, match=message):
        refund.sweep(2, **arguments)
    assert server.calls == 3


def test_a_cap_holds_for_all_forks_together(refund, shell, server):
    sweep = refund.sweep(2, shell["LOWER"], max_calls=5, **shell["USUAL"])
    assert (server.calls - 3, sweep.stopped) == (5, "max_calls=5 is reached")
    assert sweep[COUNTS].to_numpy().tolist() == [[2, 0, 1, 1], [1, 1, 0, 0]]

    cap = sweep.forks.cost_usd[0] * 1.1
    by_cost = refund.sweep(2, max_cost=cap, progress=False)
    assert (by_cost.spent.calls, by_cost.stopped) == (3, f"max_cost={cap} is reached")
    unknown = refund.sweep(4, {"own": {"model": "my-own"}}, control=False, max_cost=1, progress=False)
    assert unknown.spent.calls == 1 and "price is not known" in unknown.stopped


def test_an_interrupt_keeps_the_forks_that_are_done(refund, shell):
    seen = []

    def interrupting(order_id, amount):
        seen.append(amount)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return {"refunded": amount}

    sweep = refund.sweep(2, shell["LOWER"], stubs={"issue_refund": interrupting}, progress=False)
    assert sweep.n.tolist() == [2, 1] and "interrupted" in sweep.stopped
    assert refund.replay().status == "ok"


def test_forks_never_see_each_others_state_and_errors_are_failures(shell):
    shell.run("""
        seen = []
        @vcr.llm
        def ask(prompt): return prompt
    """)
    trace = shell.record("seen.append(ask('1')); print('noise'); [1 / int(text) for text in seen]")
    sweep = trace.sweep(
        0, {0: {"output": "0"}, 2: {"output": "2"}}, n=2, check=lambda t: t.result[0] < 1, workers=1
    )
    assert sweep.forks.result.fillna("").tolist() == ["[1.0]", "", "[0.5]"] * 2
    assert sweep.failed.tolist() == [2, 2, 0] and shell["seen"] == ["1"]
    assert "2 forks raised ZeroDivisionError" in repr(sweep)


def test_an_outage_is_no_failure_of_the_agent_but_a_refused_request_is(shell):
    def script(messages):
        assert messages[0]["role"] != "system", "Too long."
        return "Hello"

    with ScriptedServer(script) as server:
        shell.run(refund_agent(server))
        trace = shell.record(
            "client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': 'Hi'}])"
        )
        refused = trace.sweep(0, {"long": {"system": "..."}}, n=1, progress=False)
    assert refused[COUNTS].to_numpy().tolist() == [[1, 1, 0, 0], [1, 0, 1, 0]]
    down = trace.sweep(0, n=2, progress=False)
    assert down.blocked["control"] == 2 and "2 forks: The provider did not answer" in repr(down)


def test_a_check_that_raises_on_a_fork_fails_it_and_says_so(refund, shell):
    usual = {**shell["USUAL"], "check": lambda trace: 1 / (trace.result != "Refunded 50")}
    sweep = refund.sweep(2, shell["LOWER"], n=1, **usual)
    assert sweep.failed.tolist() == [0, 1] and "check raised ZeroDivisionError" in repr(sweep)


def test_the_table_and_the_plot_keep_labels_as_text_and_work_as_pandas_does(refund):
    sweep = refund.sweep(4, {"<img src=x>": {"seed": 1}}, n=1, progress=False)
    figure = sweep.plot()
    assert "<img" not in sweep._repr_html_() + str(figure.to_dict()) and figure.data[0].x == (1, 1)
    assert type(sweep.sort_values("pass_rate")) is pd.DataFrame
    assert pickle.loads(pickle.dumps(sweep)).equals(sweep.df)
    assert pd.read_csv(io.StringIO(sweep.to_csv())).passed.tolist() == [1, 1]


def test_the_progress_bar_leaves_no_widget_in_a_saved_notebook(kernel):
    kernel.run("import agentvcr_nb as vcr\nask = vcr.llm(lambda prompt: 'yes')")
    kernel.run("%%record trace --quiet\nask('Is it?')")
    shown = kernel.run(
        "swept = trace.sweep(0, {'same': {}}, check=lambda run: True, n=1, workers=1)"
    ).displays
    assert ["application/vnd.jupyter.widget-view+json" in each for each in shown] == [True, False]
