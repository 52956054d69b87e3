import sys

import pytest

from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.demo._refunds import refund_agent
from tests.capture.frameworks import refund_servers
from tests.capture.frameworks.works import address, outline, survives_a_fault, tools, works

pytest.importorskip("crewai")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

START = """
from crewai import LLM, Agent, Crew, Task
from crewai.tools import BaseTool, tool

llm = LLM(model="openai/gpt-4o-mini", base_url=URL, api_key=KEY)
"""
CREW = """
agent = Agent(role="Clerk", goal="Help", backstory="The limit is 500.",
              tools=[lookup_order, issue_refund], llm=llm)
task = Task(description="Refund order {order}", expected_output="The sum", agent=agent)
crew = Crew(agents=[agent], tasks=[task], cache=True)
"""
RUN = "(await crew.kickoff_async({'order': 992})).raw"
STEPS = [
    "agent Clerk",
    "  llm_call openai.chat",
    "  tool_call lookup_order",
    "  llm_call openai.chat",
    "  tool_call issue_refund",
    "  llm_call openai.chat",
]


def script(messages, tools):
    if any("python" in name for name in tools):  # an MCP tool's name is made from its server's command
        done = sum(message["role"] == "tool" for message in messages)
        asked = [{"order_id": "992"}, {"order_id": "992", "amount": 120}]
        return {"tool_calls": [{"name": tools[done], "arguments": asked[done]}]} if done < 2 else "Done"
    if "delegate_work_to_coworker" not in tools:
        return refund_agent(messages, tools)
    if results := [message["content"] for message in messages if message["role"] == "tool"]:
        return results[-1]
    work = {"task": "Refund order 992", "context": "Be quick", "coworker": "Clerk"}
    return {"tool_calls": [{"name": "delegate_work_to_coworker", "arguments": work}]}


@pytest.fixture
def server():
    with ScriptedServer(script) as scripted:
        yield scripted


def set_up(notebook, server, source=None):
    notebook.run(address(server) + START + (source or tools("@tool")) + CREW)


@pytest.mark.parametrize(
    "cell",
    [
        RUN,
        RUN.replace("kickoff_async", "akickoff"),
        "crew.kickoff({'order': 992}).raw",
        "agent.kickoff('Refund order 992').raw",
        "(await agent.kickoff_async('Refund order 992')).raw",
        CREW + RUN,
    ],
    ids=["kickoff_async", "akickoff", "kickoff", "agent", "async agent", "built in the cell"],
)
def test_works(shell, server, ledger, cell):
    set_up(shell, server)
    works(shell, server, ledger, cell, steps=STEPS)
    assert {step.agent for step in shell["trace"]} == {"Clerk"}


def test_works_with_a_model_that_writes_its_tool_calls_as_text(shell, server, ledger, monkeypatch):
    set_up(shell, server)
    monkeypatch.setattr(type(shell["llm"]), "supports_function_calling", lambda self: False)
    works(shell, server, ledger, RUN, steps=STEPS)


def test_the_tool_cache_and_the_tasks_output_are_rolled_back(shell, server, ledger):
    set_up(shell, server)
    shell.run(RUN.replace("992", "7"))
    works(shell, server, ledger, RUN)
    assert shell["task"].output.raw == "Refunded 120"
    assert shell.value(RUN) == "Refunded 120"


def test_the_conversation_and_the_agent_can_be_edited(shell, server, ledger):
    set_up(shell, server)
    trace = shell.record(RUN)
    assert "The limit is 500." in trace.state_at(3)["messages"][0]["content"]
    edit = {"messages[0]['content']": "The limit is 30."}
    branch = trace.fork(3, state=edit, stubs={"issue_refund": lambda order_id, amount: {"refunded": amount}})
    assert (branch.result, branch[5].messages[0]["content"]) == ("Refunded 30", "The limit is 30.")
    assert trace.fork(0, input={"task": "Refund order 5"}).blocked.input == {"order_id": "5"}
    assert shell["task"].description == "Refund order 992"


def test_a_tool_class_keeps_its_state_and_its_count(shell, server, ledger):
    till = """
class Till(BaseTool):
    name: str = "Issue Refund"
    description: str = "Pays."
    cash: int = 1000

    def _run(self, order_id: str, amount: int) -> dict:
        self.cash -= amount
        return {"refunded": amount}

issue_refund = Till()
"""
    set_up(shell, server, tools("@tool") + till)
    trace = shell.record(
        RUN + "\nissue_refund.cash, issue_refund.current_usage_count, " + "lookup_order.current_usage_count"
    )
    assert trace.result == trace.replay().result == (880, 1, 1)
    assert trace.fork(2, output={"amount": 5}, allow=["issue_refund"]).result == (995, 1, 1)
    assert shell["issue_refund"].cash == 880


def test_delegated_work_can_be_edited(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        boss = Agent(role="Boss", goal="Delegate", backstory="Busy.", allow_delegation=True, llm=llm)
        task = Task(description="See to it", expected_output="News", agent=boss)
        crew = Crew(agents=[boss, agent], tasks=[task])
    """)
    inside = ["  message delegate_work_to_coworker", *(f"    {line}" for line in STEPS)]
    works(shell, server, ledger, RUN, steps=["agent Boss", STEPS[1], *inside, STEPS[1]])
    assert shell["trace"].fork(2, input={"task": "Refund order 5"}).blocked.input == {"order_id": "5"}
    assert shell["trace"].fork(3, output="No").result == "No"


def test_a_fork_writes_to_the_crews_memory_only_when_allowed(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        from crewai import Memory
        memory = Memory(llm=llm, storage="memories", embedder=lambda texts: [[1.0, len(t)] for t in texts])
        note = "Order 992 is late"
    """)
    trace = shell.record("""
        memory.remember(note, scope="/", categories=["orders"], importance=0.5)
        [match.record.content for match in memory.recall("late", depth="shallow")]
    """)
    assert outline(shell) == ["memory_call Memory.remember", "memory_call Memory.recall"]
    assert trace.replay().result == trace.result == ["Order 992 is late"]
    assert trace.fork(0, input={"content": "Other"}).blocked.name == "Memory.remember"
    assert len(shell["memory"].list_records()) == 1


def test_a_crew_with_memory_replays(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        from crewai import Memory
        memory = Memory(llm=llm, storage="memories", embedder=lambda texts: [[1.0, len(t)] for t in texts])
        crew = Crew(agents=[agent], tasks=[task], memory=memory)
    """)
    trace = shell.record(RUN)
    kept, calls = len(shell["memory"].list_records()), server.calls
    assert "memory_call" in {step.kind for step in trace}
    again = trace.replay()
    assert (again.status, again.result) == ("ok", trace.result)
    assert (len(shell["memory"].list_records()), server.calls) == (kept, calls)


@pytest.mark.parametrize("option", ["async_execution=True", "output_file='answer.txt'", "human_input=True"])
def test_a_tasks_options_replay_and_stop(shell, server, ledger, folder, monkeypatch, option):
    typed = iter([""])
    monkeypatch.setattr("builtins.input", lambda *prompt: next(typed))
    shell.run(
        address(server) + START + tools("@tool") + CREW.replace("agent=agent", f"agent=agent, {option}")
    )
    trace = shell.record(RUN)
    (folder / "answer.txt").unlink(missing_ok="output_file" not in option)
    again = trace.replay()
    assert (again.status, again.result) == ("ok", "Refunded 120")
    assert trace.fork(2, output={"amount": 5}).blocked.name == "issue_refund"
    assert not (folder / "answer.txt").exists()


def test_a_streaming_crew_works(shell, server, ledger):
    shell.run(address(server) + START + tools("@tool") + CREW.replace("cache=True", "stream=True"))
    cell = "chunks = await crew.kickoff_async({'order': 992})\n"
    cell += "[chunk async for chunk in chunks]\nchunks.result.raw"
    works(shell, server, ledger, cell, steps=STEPS)


def test_the_tools_of_an_mcp_server_are_one_step_each(shell, server, ledger):
    pytest.importorskip("mcp")  # before a cell does: it keeps the stderr that it finds, for its servers
    stdio = f"MCPServerStdio(command={sys.executable!r}, args=['-P', {refund_servers.__file__!r}, 'stdio'])"
    crew = CREW.replace("tools=[lookup_order, issue_refund]", f"mcps=[{stdio}]")
    shell.run(address(server) + START + "from crewai.mcp import MCPServerStdio" + crew)
    trace = shell.record(RUN)
    _, refund = trace.where(kind="tool_call").all()
    assert trace.replay().result == "Done"
    assert trace.fork(refund.index, input={"amount": 5}).resume(approve=True).status == "ok"
    assert ledger.lines == ["992 120", "992 5"]


def test_a_flow_works(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        from crewai.flow.flow import Flow, listen, start

        class Refunds(Flow):
            @start()
            def pick(self):
                return 992

            @listen(pick)
            async def pay(self, order):
                return (await crew.kickoff_async({"order": order})).raw
    """)
    works(shell, server, ledger, "await Refunds().kickoff_async()", steps=STEPS)


def test_a_fork_after_a_restart_and_a_blocked_one_print_no_traceback(kernel, server, ledger):
    set_up(kernel, server)
    kernel.run(RUN.replace("992", "7"))
    kernel.run(f"%%record trace --quiet\n{RUN}")
    kernel.restart()
    set_up(kernel, server)
    kernel.run("trace = vcr.load('trace')\nbranch = trace.fork(4, output={'refunded': 7})")
    assert kernel.value("branch.status, branch.result, task.output") == ("ok", "Refunded 7", None)
    output = kernel.run("held = trace.fork(2, output={'amount': 5})")
    assert kernel.value("held.status") == "blocked"
    assert "Traceback" not in output.stderr + output.stdout
    assert ledger.lines == ["7 120", "992 120"]


def test_a_fault_in_the_adapter_is_only_a_warning(shell, ledger, monkeypatch, server):
    set_up(shell, server)
    survives_a_fault(shell, ledger, monkeypatch, RUN)
