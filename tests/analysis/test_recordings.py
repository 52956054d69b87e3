"""The analyses on runs that the real recorder made, with the real OpenAI SDK."""

import doctest
import re
from pathlib import Path

import pytest

from agentvcr_nb.analysis import flame_layout, graph_layout
from agentvcr_nb.traces.base import readable
from tests.notebooks import KEY, refund_agent

TASK = 'run_agent("Refund order 992")'
LOWER = {"policy['limit']": 50}


@pytest.fixture
def trace(shell, server):
    shell.run(refund_agent(server))
    return shell.record(TASK)


def test_the_manuals_examples_hold(trace):
    page = (Path(__file__).parents[2] / "docs" / "looking.md").read_text()
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", page, re.DOTALL))
    examples = doctest.DocTestParser().get_doctest(source, {"trace": trace}, "looking.md", None, 0)
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert (result.failed, result.attempted) == (0, page.count(">>> "))


def test_a_replay_a_plain_fork_and_a_second_recording_do_not_differ(trace, shell):
    assert [trace.diff(other).first for other in (trace.replay(), trace.fork(2), shell.record(TASK))] == [
        None
    ] * 3


def test_ids_and_times_that_a_tool_draws_are_no_difference(shell, server):
    shell.run(refund_agent(server))
    shell.run("""
        import datetime, time, uuid
        def lookup_order(order_id):
            now = [str(datetime.datetime.now()), time.time()]
            return {"amount": 120, "request": str(uuid.uuid4()), "at": now}
        DISPATCH["lookup_order"] = lookup_order
    """)
    a, b = shell.record(TASK), shell.record(TASK)
    assert a[1].output != b[1].output
    assert a.diff(b).first is None


@pytest.mark.parametrize(
    "edit",
    [
        {"state": LOWER},
        {"input": {"messages[0]['content']": "Limit: 9"}},
        {"output": "No."},
        {"model": "gpt-4o"},
    ],
)
def test_paid_calls_are_those_that_the_server_got(trace, server, edit):
    before = server.calls
    branch = trace.fork(2, **edit)
    assert branch.summary().paid.calls == server.calls - before
    assert (trace.diff(branch).first, trace.diff(branch).saved.calls) == (2, 1)


def test_the_effects_table_agrees_with_the_ledger(trace, ledger):
    blocked = trace.fork(2, state=LOWER)
    for _ in range(2):
        blocked.resume(allow=["issue_refund"])
    refunds = trace.to_df("effects").query("name == 'issue_refund'")
    assert (
        [f"{asked['order_id']} {asked['amount']}" for asked in refunds.input]
        == ledger.lines
        == ["992 120", "992 50"]
    )


def test_the_graph_shows_the_held_call_and_who_asked_for_it(trace):
    graph = graph_layout.layout(readable(trace.fork(2, state=LOWER)))
    held, edge = graph.nodes[-1], graph.edges[-1]
    assert (held.label, held.held, graph.nodes[edge.source].step, graph.nodes[edge.target]) == (
        "issue_refund",
        True,
        2,
        held,
    )
    assert "policy['limit'] = 50" in graph.bands[1].title


def test_an_error_that_the_agent_catches_is_flagged(shell, server):
    shell.run(refund_agent(server))
    shell.run('def lookup_order(order_id): raise KeyError(order_id)\nDISPATCH["lookup_order"] = lookup_order')
    assert [(flag.kind, flag.steps) for flag in shell.record(TASK).summary().flags] == [
        ("swallowed_error", (1,))
    ]


def test_calls_from_a_pool_get_rows_of_their_own(shell):
    shell.run("""
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        together = threading.Barrier(3)
        @vcr.tool
        def fetch(n):
            together.wait(60)
            time.sleep(0.01)
    """)
    trace = shell.record("with ThreadPoolExecutor(3) as pool: list(pool.map(fetch, range(3)))")
    assert sorted(bar.row for bar in flame_layout.layout(readable(trace)).bars) == [0, 1, 2]


def test_a_secret_can_be_followed_without_being_shown(trace, shell):
    leaky = shell.record('run_agent("Refund order 992 with " + KEY)')
    found = leaky.provenance(KEY)
    assert found.source == "prompt"
    shown = [
        repr(found),
        trace.diff(leaky)._repr_html_(),
        repr(trace.diff(leaky)),
        leaky.flame().to_json(),
        leaky.graph().to_json(),
    ]
    assert KEY not in "".join(shown)
