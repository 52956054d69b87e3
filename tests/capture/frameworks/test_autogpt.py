import pytest

from tests.capture.frameworks.works import address, outline, survives_a_fault, works

pytest.importorskip("forge.sdk")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

AGENT = """
import json
from forge.actions import action
from forge.agent import ForgeAgent
from forge.db import ForgeDatabase
from forge.sdk import LocalWorkspace, StepRequestBody, TaskRequestBody, chat_completion_request

def parameters(*names):
    return [{"name": name, "description": name, "type": "string", "required": True} for name in names]

@action("lookup_order", "Look an order up.", parameters("order_id"), "dict")
async def lookup_order(agent, task_id, order_id):
    return {"order_id": order_id, "amount": 120}

@action("issue_refund", "Pay a refund.", parameters("order_id", "amount"), "dict")
async def issue_refund(agent, task_id, order_id, amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order_id} {amount}\\n")
    agent.paid += amount
    return {"refunded": amount}

class Clerk(ForgeAgent):
    async def execute_step(self, task_id, step_request):
        step = await self.db.create_step(task_id=task_id, input=step_request, is_last=True)
        self.messages.append({"role": "user", "content": step_request.input})
        names = self.abilities.abilities
        tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in names]
        while True:
            reply = await chat_completion_request("openai/gpt-4o-mini", self.messages, tools=tools,
                                                  api_base=URL, api_key=KEY)
            said = reply.choices[0].message
            if not said.tool_calls:
                step.output = said.content
                return step
            self.messages.append(said.model_dump(exclude_none=True))
            for call in said.tool_calls:
                arguments = json.loads(call.function.arguments)
                result = await self.abilities.run_action(task_id, call.function.name, **arguments)
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

agent = Clerk(ForgeDatabase("sqlite:///agent.db"), LocalWorkspace("workspace"))
agent.messages, agent.paid = [], 0
agent.abilities.abilities.update(lookup_order=lookup_order.action, issue_refund=issue_refund.action)
"""
TASK = "task = await agent.create_task(TaskRequestBody(input='Refunds'))\n"
RUN = TASK + "(await agent.execute_step(task.task_id, StepRequestBody(input='Refund order 992'))).output"
STEPS = [
    "memory_call db.create_task",
    "agent Clerk",
    "  memory_call db.create_step",
    "  llm_call openai.chat",
    "  tool_call lookup_order",
    "  llm_call openai.chat",
    "  tool_call issue_refund",
    "  llm_call openai.chat",
]


def test_works(shell, server, ledger):
    shell.run(address(server) + AGENT)
    works(shell, server, ledger, RUN, steps=STEPS)
    assert shell.value("agent.paid, len(agent.messages), len((await agent.db.list_tasks())[0])") == (
        120,
        5,
        1,
    )
    branch = shell["trace"].fork(7)
    assert branch.state_at(len(branch))["agent"].paid == 120


def test_the_input_of_a_step_can_be_edited_and_is_stored_only_when_allowed(shell, server, ledger):
    shell.run(address(server) + AGENT)
    held = shell.record(RUN).fork(1, input={"input": "Refund order 5"})
    assert held.blocked.name == "db.create_step"
    assert held.resume(allow=["db.*"]).blocked.input == {"order_id": "5"}


def test_forges_own_agent_and_file_action_do_not_write_again(shell, server, folder):
    shell.run(address(server) + AGENT + "agent = ForgeAgent(agent.db, agent.workspace)")
    trace = shell.record(
        f"{RUN}\n"
        "await agent.abilities.run_action(task.task_id, 'write_file', file_path='note.txt', data='Hello')"
    )
    assert outline(shell)[-3:] == [
        "  memory_call workspace.write",
        "  memory_call db.create_artifact",
        "tool_call write_file",
    ]
    for file in list(folder.glob("workspace/*/*.txt")):
        file.unlink()
    assert trace.replay().result == trace.result
    assert trace.fork(5, input={"data": "Bye"}).status == "blocked"
    assert list(folder.glob("workspace/*/*.txt")) == []


def test_a_fork_after_a_restart(kernel, server, ledger):
    kernel.run(address(server) + AGENT)
    kernel.run(f"%%record trace --quiet\n{RUN}")
    kernel.restart()
    kernel.run(address(server) + AGENT)
    assert kernel.value("vcr.load('trace').fork(6, output={'refunded': 7}).result") == "Refunded 7"
    assert ledger.lines == ["992 120"]


def test_a_fault_in_the_adapter_is_only_a_warning(shell, ledger, monkeypatch, server):
    shell.run(address(server) + AGENT)
    survives_a_fault(shell, ledger, monkeypatch, RUN)
