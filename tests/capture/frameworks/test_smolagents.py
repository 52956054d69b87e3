import pytest

from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.demo._refunds import refund_agent
from tests.capture.frameworks.works import address, outline, survives_a_fault, tools, works

pytest.importorskip("smolagents")

START = """
from smolagents import CodeAgent, OpenAIServerModel, Tool, ToolCallingAgent, tool
model = OpenAIServerModel("gpt-4o-mini", api_base=URL, api_key=KEY)
"""
TOOLS = (
    tools("@tool")
    .replace('up."""', 'up.\n\n    Args:\n        order_id: Its id.\n    """')
    .replace(
        'refund."""', 'refund.\n\n    Args:\n        order_id: Its id.\n        amount: How much.\n    """'
    )
)
RUN = 'agent.run("Refund order 992")'
STEPS = [
    "agent clerk",
    "  llm_call openai.chat",
    "  tool_call lookup_order",
    "  llm_call openai.chat",
    "  tool_call issue_refund",
    "  llm_call openai.chat",
]


def newest_task(messages, tools):
    """smolagents joins a further task to the observation before it."""
    at = max(at for at, message in enumerate(messages) if "New task:" in message["content"])
    task = {"role": "user", "content": messages[at]["content"].rpartition("New task:")[2]}
    return refund_agent([messages[0], task, *messages[at + 1 :]], tools)


@pytest.fixture
def server():
    with ScriptedServer(newest_task) as scripted:
        yield scripted


def set_up(notebook, server, agent="ToolCallingAgent", source=TOOLS):
    notebook.run(address(server) + START + source)
    notebook.run(
        f"agent = {agent}([lookup_order, issue_refund], model, name='clerk', "
        "description='Refunds.', verbosity_level=-1)"
    )


@pytest.mark.parametrize("agent", ["ToolCallingAgent", "CodeAgent"])
@pytest.mark.parametrize("cell", [RUN, 'list(agent.run("Refund order 992", stream=True))[-1].output'])
def test_works(shell, server, ledger, agent, cell):
    set_up(shell, server, agent)
    works(shell, server, ledger, cell, steps=STEPS)
    assert {step.agent for step in shell["trace"]} == {"clerk"}
    assert shell["trace"][0].output == "Refunded 120"


@pytest.mark.parametrize("agent", ["ToolCallingAgent", "CodeAgent"])
def test_memory_is_restored_for_a_replay_and_rolled_back_after_a_fork(shell, server, ledger, agent):
    set_up(shell, server, agent)
    shell.run('agent.run("Refund order 7")')
    works(shell, server, ledger, 'agent.run("Refund order 992", reset=False)')
    assert len(shell["agent"].memory.steps) == 8
    assert "Refunded 120" in shell["agent"].memory.steps[-1].observations


def test_a_tools_changes_of_state_are_made_again_and_rolled_back(shell, server, ledger):
    source = "paid = []\n" + TOOLS.replace(
        '    return {"refunded"', '    paid.append(amount)\n    return {"refunded"'
    )
    set_up(shell, server, source=source)
    trace = shell.record(RUN)
    again = trace.replay()
    assert again.status == "ok"
    assert again.state_at(len(again))["paid"] == [120]
    assert trace.fork(2, output={"amount": 5}, allow=["issue_refund"]).status == "ok"
    assert shell["paid"] == [120]


def test_what_the_agent_remembers_can_be_edited(shell, server, ledger):
    set_up(shell, server)
    branch = shell.record(RUN).fork(3, state={"agent.memory.steps[1].observations": "{'amount': 30}"})
    assert branch.blocked.input == {"order_id": "992", "amount": 30}


def test_a_tool_class_keeps_its_own_state(shell, server, ledger):
    till = """
class Till(Tool):
    name, description, output_type = "issue_refund", "Pays.", "object"
    inputs = {"order_id": {"type": "string", "description": "Id."},
              "amount": {"type": "integer", "description": "Sum."}}

    def forward(self, order_id, amount):
        self.cash -= amount
        return {"refunded": amount}

issue_refund = Till()
issue_refund.cash = 1000
"""
    set_up(shell, server, source=TOOLS + till)
    trace = shell.record(RUN + "\nissue_refund.cash")
    assert (trace.result, trace.replay().result) == (880, 880)
    assert trace.fork(2, output={"amount": 5}, allow=["issue_refund"]).result == 995
    assert shell["issue_refund"].cash == 880


def test_a_tool_marked_safe_runs_in_a_fork(shell, server, ledger):
    set_up(shell, server, source=TOOLS.replace("@tool\n", "@tool\n@vcr.tool(safe=True)\n", 1))
    branch = shell.record(RUN).fork(2, input={"order_id": "5"})
    assert branch.status == "ok", (branch.error, branch.blocked, branch.divergence)
    assert (branch.status, branch[2].output["order_id"]) == ("ok", "5")


def test_the_task_for_a_managed_agent_can_be_edited(shell, ledger):
    def script(messages, tools):
        if "clerk" not in tools:
            return refund_agent(messages, tools)
        if len(messages) > 2:
            return {
                "tool_calls": [{"name": "final_answer", "arguments": {"answer": messages[-1]["content"]}}]
            }
        return {"tool_calls": [{"name": "clerk", "arguments": {"task": "Refund order 992"}}]}

    with ScriptedServer(script) as server:
        set_up(shell, server)
        shell.run(
            "boss = ToolCallingAgent([], model, managed_agents=[agent], name='boss', verbosity_level=-1)"
        )
        works(shell, server, ledger, 'boss.run("See to it")')
        assert outline(shell)[:4] == [
            "agent boss",
            "  llm_call openai.chat",
            "  agent clerk",
            "    llm_call openai.chat",
        ]
        branch = shell["trace"].fork(2, input={"task": "Refund order 5"})
        assert (branch.blocked.name, branch.blocked.input) == ("lookup_order", {"order_id": "5"})
        assert "Nothing to do" in shell["trace"].fork(2, output="Nothing to do").result


def test_what_a_models_code_draws_is_replayed(shell):
    code = "<code>\nimport random, time\nfinal_answer([random.random(), time.time()])\n</code>"
    with ScriptedServer(lambda messages: code) as server:
        set_up(shell, server, "CodeAgent")
        trace = shell.record(RUN)
        assert trace.replay().result == trace.result


@pytest.mark.parametrize("agent", ["ToolCallingAgent", "CodeAgent"])
def test_a_fork_after_a_restart_has_the_agents_memory(kernel, server, ledger, agent):
    set_up(kernel, server, agent)
    kernel.run('agent.run("Refund order 7")')
    kernel.run('%%record trace --quiet\nagent.run("Refund order 992", reset=False)')
    kernel.restart()
    set_up(kernel, server, agent)
    kernel.run("branch = vcr.load('trace').fork(4, output={'refunded': 7})")
    assert kernel.value("branch.status, str(branch.result), agent.memory.steps") == ("ok", "Refunded 7", [])
    assert ledger.lines == ["7 120", "992 120"]


def test_a_fault_in_the_adapter_is_only_a_warning(shell, ledger, monkeypatch, server):
    set_up(shell, server, "ToolCallingAgent")
    survives_a_fault(shell, ledger, monkeypatch, RUN)
