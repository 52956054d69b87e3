import pytest

from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.demo._refunds import refund_agent
from tests.capture.frameworks.works import address, outline, tools, works

pytest.importorskip("agents")

IMPORTS = """
from dataclasses import dataclass
import agents, openai
from agents import Agent, FunctionTool, RunContextWrapper, Runner, SQLiteSession, function_tool, handoff

client = openai.AsyncOpenAI(base_url=URL, api_key=KEY, max_retries=0)
model = agents.OpenAIResponsesModel("gpt-4o-mini", client)
"""
AGENT = """
agent = Agent("Refunds", instructions="The limit is 500.", tools=[lookup_order, issue_refund], model=model)
"""
TURN = ["agent Refunds", "  llm_call openai.responses"]
STEPS = [*TURN, "  tool_call lookup_order", *TURN, "  tool_call issue_refund", *TURN]
STUB = "stubs={'issue_refund': lambda order_id, amount: {'refunded': amount}}"


def run(agent="agent", options=""):
    return f"(await Runner.run({agent}, 'Refund order 992', {options})).final_output"


def set_up(notebook, server, *more, asynchronous=False):
    source = tools("@function_tool", asynchronous=asynchronous)
    notebook.run("\n".join([address(server), IMPORTS, source, AGENT, *more]))


@pytest.fixture
def desk():
    """A model that passes the task on to a colleague if it has one."""

    def script(messages, tools):
        if "issue_refund" in tools:
            own = [m for m in messages if m["role"] in ("system", "user") or "desk" not in str(m)]
            return refund_agent(own, tools)
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        return {"tool_calls": [{"id": "desk", "name": tools[0], "arguments": {"input": "Refund order 992"}}]}

    with ScriptedServer(script) as server:
        yield server


@pytest.mark.parametrize("asynchronous", [False, True], ids=["plain tools", "async tools"])
def test_an_agent_works(shell, server, ledger, asynchronous):
    set_up(shell, server, asynchronous=asynchronous)
    works(
        shell,
        server,
        ledger,
        "result = await Runner.run(agent, 'Refund order 992')\nresult.final_output",
        steps=STEPS,
    )
    assert {step.agent for step in shell["trace"]} == {"Refunds"}


def test_a_streamed_agent_works(shell, server, ledger):
    set_up(shell, server)
    cell = "streamed = Runner.run_streamed(agent, 'Refund order 992')\n"
    cell += "[event.type async for event in streamed.stream_events()], streamed.final_output"
    works(shell, server, ledger, cell, steps=STEPS)


def test_a_hand_off_works_and_can_be_edited(shell, desk, ledger):
    triage = """
from pydantic import BaseModel
class Note(BaseModel):
    input: str

notes = []
passing = handoff(agent, on_handoff=lambda context, note: notes.append(note.input), input_type=Note)
triage = Agent("Triage", handoffs=[passing], model=model)
"""
    set_up(shell, desk, triage)
    steps = ["agent Triage", TURN[1], "  message transfer_to_refunds", *STEPS]
    works(shell, desk, ledger, run("triage") + ", list(notes)", steps=steps)
    trace = shell["trace"]
    assert (trace[2].agent, trace[2].output, trace[2].data) == (
        "Triage",
        "Refunds",
        {"from": "Triage", "to": "Refunds"},
    )
    assert trace.fork(2, input={"input": "Be strict"}).result == ("Refunded 120", ["Be strict"])
    assert "output= cannot stand in" in trace.fork(2, output="Nobody").error


def test_an_agent_as_a_tool_works(shell, desk, ledger):
    set_up(shell, desk, "boss = Agent('Boss', tools=[agent.as_tool('delegate', 'Refunds.')], model=model)")
    boss = ["agent Boss", TURN[1]]
    works(
        shell,
        desk,
        ledger,
        run("boss"),
        steps=[*boss, "  tool_call delegate", *(f"    {s}" for s in STEPS), *boss],
    )
    assert shell["trace"].fork(2, input={"input": "Refund order 7"}).blocked.input == {"order_id": "7"}


def test_the_context_is_seen_edited_and_changed_again(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        @dataclass
        class Account:
            limit: int
            paid: int = 0

        @function_tool
        def issue_refund(run: RunContextWrapper[Account], order_id: str, amount: int) -> dict:
            open("ledger.txt", "a").write(f"{order_id} {amount}\\n")
            run.context.paid += amount
            return {"refunded": amount}

        def instructions(run, agent):
            return f"The limit is {run.context.limit}."

        agent = Agent("Refunds", instructions=instructions, tools=[lookup_order, issue_refund], model=model)
    """)
    trace = shell.record(
        "(await Runner.run(agent, 'Refund order 992', context=Account(500))).context_wrapper.context.paid"
    )
    assert (trace.state_at(6)["context"].paid, trace.replay().result) == (120, 120)
    assert trace.fork(3, state={"context.limit": 50}).blocked.input["amount"] == 50
    assert trace.fork(5, state={"context.paid": 1}, rerun=["issue_refund"]).result == 121
    assert ledger.lines == ["992 120"] * 2


def test_a_tool_that_raises_and_a_handmade_tool_replay(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        async def look(context, arguments):
            open("ledger.txt", "a").write("looked\\n")
            return '{"amount": 120}'

        @function_tool
        def issue_refund(order_id: str, amount: int):
            open("ledger.txt", "a").write("tried\\n")
            raise ValueError("no funds")

        agent.tools = [FunctionTool("lookup_order", "", lookup_order.params_json_schema, look), issue_refund]
    """)
    trace = shell.record(run())
    assert (outline(shell), trace[5].error) == (STEPS, "ValueError: no funds")
    assert (trace.replay().status, ledger.lines) == ("ok", ["looked", "tried"])


def test_a_fork_has_its_own_conversation_and_leaves_the_session_alone(shell, server, ledger):
    set_up(shell, server, "session = SQLiteSession('ann', 'sessions.db')")
    turn = run(options="session=session")
    shell.run(turn)
    works(shell, server, ledger, f"{turn}, len(await session.get_items())")
    assert shell["branch"].result == ("Refunded 7", 12)
    last = shell.record(f"{turn}\nstr((await session.get_items())[-1])")
    branch = last.fork(last.where(name="issue_refund").first().index, output={"refunded": 7})
    assert "Refunded 7" in branch.result
    kept = shell.value("await session.get_items()")
    assert (len(kept), "Refunded 7" in str(kept)) == (18, False)
    resumed = last.resume(last.where(name="issue_refund").first().index, output={"refunded": 7})
    assert resumed.blocked.name == "SQLiteSession.add_items"


def test_the_sdks_own_tracing_is_no_step(kernel, server, ledger):
    with ScriptedServer() as collector:
        set_up(kernel, server)
        kernel.run(f"""
            from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor

            exporter = BackendSpanExporter(api_key=KEY, endpoint="{collector.url}/traces")
            agents.set_trace_processors([BatchTraceProcessor(exporter, schedule_delay=0.01)])
            agents.set_tracing_disabled(False)
        """)
        works(kernel, server, ledger, f"said = {run()}\nagents.flush_traces()\nsaid", steps=STEPS)
        assert collector.calls


def test_a_breakpoint_and_a_fork_after_a_restart(kernel, server, ledger):
    set_up(kernel, server)
    kernel.run(f"%%record trace --quiet --break issue_refund\n{run()}")
    assert (kernel.value("trace.status"), ledger.lines) == ("paused", [])
    assert kernel.value("trace.resume().result") == "Refunded 120"
    kernel.restart()
    set_up(kernel, server)
    kernel.run(
        f"branch = vcr.load('trace').fork(3, state={{'agent.instructions': 'The limit is 50.'}}, {STUB})"
    )
    assert kernel.value("branch.result, agent.instructions") == ("Refunded 50", "The limit is 500.")
    assert ledger.lines == ["992 120"]
