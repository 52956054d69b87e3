"""The server as a coding agent uses it: the SDK's own client, over stdio.

The scripted server's count proves that no model was called, and the ledger that there was no effect.
"""

import contextlib
import json
import os
import sys
import threading

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.demo._refunds import refund_agent as script
from tests.cli import shop
from tests.cli.shop import IS_RIGHT, STUB
from tests.cli.test_notebooks import write_notebook
from tests.notebooks import RECORD, refund_agent

mcp = pytest.importorskip("mcp")
anyio = pytest.importorskip("anyio")

STUBBED = {"stub_with": {"issue_refund": STUB}}


class Agent:
    def __init__(self, session):
        self.session = session

    async def result(self, tool, arguments):
        return (await self.session.call_tool(tool, arguments)).model_dump(by_alias=True)

    async def call(self, tool, **arguments):
        result = await self.result(tool, arguments)
        assert not result["isError"], result["content"]
        return result["structuredContent"] | {"text": result["content"][0]["text"]}

    async def refused(self, tool, **arguments):
        result = await self.result(tool, arguments)
        assert result["isError"], result["content"]
        return result["content"][0]["text"]

    async def follow(self, answer, why):
        hint = next(hint for hint in answer["next"] if why in hint["why"])
        return await self.call(hint["tool"], **hint["arguments"])

    async def tools(self):
        listed = (await self.session.list_tools()).tools
        return {tool.name: tool.model_dump(by_alias=True, exclude_none=True) for tool in listed}


@contextlib.asynccontextmanager
async def served(*options):
    command, *words = [*shop.COMMAND, "mcp", *options]
    started = mcp.StdioServerParameters(command=command, args=words, env=dict(os.environ))
    async with mcp.stdio_client(started, sys.__stderr__) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        yield Agent(session)


def play(scene, *options):
    async def main():
        async with served(*options) as agent:
            await scene(agent)

    anyio.run(main)


@pytest.fixture
def runs(folder, server):
    shop.record(folder, server)
    return list(vcr.runs()["id"])


def test_without_a_budget_it_only_reads(folder, runs, server, ledger):
    paid, calls = ledger.lines, server.calls
    vcr.load(runs[0]).save("run.avcr")

    async def scene(agent):
        assert list(await agent.tools()) == ["runs", "steps", "state", "diff", "why", "contrast"]
        page = await agent.call("runs", where="due > 1000", last=2)
        assert [row["order"] for row in page["runs"]] == ["6", "9"]
        assert [row["order"] for row in (await agent.follow(page, "older"))["runs"]] == ["3"]
        assert (
            "policy['limit'] = 5000"
            in (await agent.call("state", run="handle", at=2, path="policy.limit"))["text"]
        )
        for tool in ("fork", "blame", "retest", "note"):
            assert "only reads" in await agent.refused(tool, run=runs[0], at=0, check="true")
        assert "no run" in await agent.refused("steps", run="run.avcr")
        assert "steps takes: run, step" in await agent.refused("steps", run=runs[0], stpe=1)

    play(scene)
    assert (ledger.lines, server.calls, len(vcr.runs())) == (paid, calls, 9)


def test_a_coding_agent_gets_from_failing_runs_to_a_proven_fix(folder, runs, server, ledger):
    paid, calls = ledger.lines, server.calls

    async def scene(agent):
        tools = await agent.tools()
        assert len(tools) <= 10 and len(json.dumps(list(tools.values()))) <= 8000
        shared = await agent.call("contrast", check=IS_RIGHT)
        assert (shared["verdict"], shared["failing"]) == ("found", runs[2::3])
        origin = await agent.call("why", run=shared["failing"][0], value=1)
        assert (await agent.follow(origin, "first appears"))["step"]["name"] == "lookup_order"
        assert (await agent.follow(shared, "after a fix"))["variants"][0]["fails"] == 3
        assert server.calls == calls

        shop.edit(folder / "shop.py", shop.FAULT, shop.FIX)
        proof = await agent.call("retest", check=IS_RIGHT, **STUBBED)
        assert proof["variants"][0].items() >= {"repaired": 3, "passes": 6, "broken": 0}.items()
        assert "4 of 10 model calls" in proof["text"]
        await agent.call("note", run=runs[2], text="parse() cut the price at its comma")

    play(scene, "--max-calls", "10")
    assert (ledger.lines, server.calls - calls) == (paid, 6)
    assert "comma" in vcr.load(runs[2]).notes[0].text


def test_no_argument_lets_an_effect_run(folder, runs, server, ledger):
    paid, code = ledger.lines, "open('ledger.txt', 'a').write('x')"
    (folder / "checks.py").write_text(
        f"def good(trace): return trace[1].output\ndef bad(*a, **k): return {code}\npay = bad"
    )
    shop.agentvcr(
        "fork", runs[1], "--at", "5", "--stub-with", "issue_refund=shop:issue_refund", "--name", "mine"
    )
    edited = {"run": runs[1], "at": 2, "state": {"policy['limit']": 5}}

    async def scene(agent):
        for permission in ("allow", "rerun", "sandbox", "approve", "trust", "notebook", "unguarded"):
            assert "never lets a side effect run" in await agent.refused(
                "fork", **edited, **{permission: True}
            )
        assert "unknown field" in await agent.refused("fork", **edited, access={"allow": ["*"]})
        assert "unknown field" in await agent.refused(
            "retest", check="true", variants={"a": {"allow": ["*"]}}
        )
        assert "no function open" in await agent.refused("runs", where="open('ledger.txt', 'w')")
        assert "Cannot use" in await agent.refused("fork", **edited, check=code)
        assert "started with" in await agent.refused("contrast", check="checks.py:pay")
        assert "only an expression" in await agent.refused(
            "fork", **edited, stub_with={"issue_refund": "shop:issue_refund"}
        )
        assert "not a path" in await agent.refused("fork", run=runs[1], at=2, state={f"policy[{code}]": 1})

        assert "lets no check do" in await agent.refused("contrast", check="bad")

        blocked = await agent.call("fork", **edited, reuse=["*"])
        assert blocked["run"]["status"] == "blocked" and "approve" not in blocked["text"]
        assert "Handling \\x1b[2J" in blocked["text"]
        assert "there is no bad" in await agent.refused("fork", **edited, stub_with={"issue_refund": "bad"})
        assert "does not take over" in await agent.refused("fork", run="mine", at=2)
        as_data = {"py/reduce": [{"py/function": "shop.issue_refund"}, {"py/tuple": ["1", 1]}]}
        branch = await agent.call("fork", **edited, stubs={"issue_refund": as_data}, check="good")
        assert branch["passed"] and "py/reduce" in branch["steps"][1]["output"]

        shop.edit(folder / "shop.py", "if __name__", "issue_refund('import', 1)\nif __name__")
        assert "would have an effect" in await agent.refused("fork", **edited)

    play(scene, "--max-calls", "10", "--check", "checks.py:good", "--check", "checks.py:bad")
    assert ledger.lines == paid


def test_the_budget_holds_in_parallel_and_through_crashes(folder, runs, server):
    calls, source = server.calls, (folder / "shop.py").read_text()

    async def scene(agent):
        shop.edit(
            folder / "shop.py", "            return said.content", "            __import__('os')._exit(7)"
        )
        said = await agent.refused("fork", run=runs[0], at=2)
        assert "code 7" in said and "3 of 5 model calls" in said
        (folder / "shop.py").write_text(source)
        async with anyio.create_task_group() as calling:
            for run in runs[:3]:
                calling.start_soon(agent.result, "fork", {"run": run, "at": 2, "max_calls": 100})
        last = await agent.call("blame", run=runs[2], check=IS_RIGHT)
        assert (last["spent"]["calls"], last["budget"]) == (0, "Budget left: 0 of 5 model calls.")

    play(scene, "--max-calls", "5")
    assert server.calls - calls == 5


def test_a_cancelled_call_ends_its_process_and_is_charged(folder):
    is_asked, may_answer, is_slow = threading.Event(), threading.Event(), threading.Event()

    def slow(messages, tools):
        if is_slow.is_set():
            is_asked.set()
            may_answer.wait(60)
        return script(messages, tools)

    async def scene(agent):
        is_slow.set()
        async with anyio.create_task_group() as calling:
            calling.start_soon(agent.result, "fork", {"run": "handle", "at": 0})
            await anyio.to_thread.run_sync(is_asked.wait, 60)
            assert (await agent.call("runs", forks=True, last=1))["runs"][0]["status"] == "running"
            calling.cancel_scope.cancel()
        after = await agent.call("fork", run="handle", at=5)
        assert after["budget"] == "Budget left: 2 of 3 model calls."

    with ScriptedServer(slow) as server:
        shop.record(folder, server)
        calls = server.calls
        try:
            play(scene, "--max-calls", "3")
        finally:
            may_answer.set()
        assert server.calls - calls == 1 and list(vcr.runs()["status"][-2:]) == ["interrupted", "ok"]


def test_a_cap_on_money_holds_across_calls(runs, server):
    calls = server.calls

    async def scene(agent):
        first = await agent.call("fork", run=runs[0], at=0)
        assert (first["spent"]["calls"], first["run"]["held"]["reason"]) == (1, "cap")
        assert (await agent.follow(first, "go on"))["spent"]["calls"] == 0

    play(scene, "--max-cost", "0.000001")
    assert server.calls - calls == 1


def test_a_notebook_that_the_user_named_is_read_anew_and_stays_guarded(shell, folder, server, ledger):
    shell.run(refund_agent(server))
    shell.run(RECORD)
    write_notebook(folder / "n.ipynb", refund_agent(server), RECORD)

    async def scene(agent):
        lower = refund_agent(server).replace("500", "50")
        write_notebook(folder / "n.ipynb", lower, "issue_refund('set-up', 1)", RECORD)
        found = await agent.call("retest", check="result == 'Refunded 50'", **STUBBED)
        assert found["variants"][0]["repaired"] == 1 and "was stopped" in found["set_up"][0]

    play(scene, "--max-calls", "5", "--notebook", "n.ipynb")
    assert ledger.lines == ["992 120"]


def test_a_missing_sdk_is_told_with_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert 'pip install "agentvcr-nb[mcp]"' in cli("mcp", code=1)
