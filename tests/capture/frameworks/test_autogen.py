import pytest

from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.demo._refunds import refund_agent
from tests.capture.frameworks.works import address, outline, survives_a_fault, tools, works

pytest.importorskip("autogen_agentchat")
pytestmark = pytest.mark.filterwarnings("ignore:Resolved model mismatch")

START = """
from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.base import Response
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=URL, api_key=KEY)
"""
AGENT = """
agent = AssistantAgent(
    "clerk", model, tools=[lookup_order, issue_refund], max_tool_iterations=5, model_client_stream={stream},
    system_message="The limit is 500.",
)
"""
STOP = 'TextMentionTermination("Refunded") | MaxMessageTermination(4)'
TEAMS = {
    "round robin": "RoundRobinGroupChat([AssistantAgent('desk', model, system_message='Front desk'), "
    f"agent], termination_condition={STOP})",
    "swarm": "Swarm([AssistantAgent('desk', model, handoffs=['clerk']), agent], "
    f"termination_condition={STOP})",
    "selector": "SelectorGroupChat([AssistantAgent('desk', model), agent], model, "
    f"allow_repeated_speaker=True, termination_condition={STOP})",
}
STEPS = [
    "agent clerk",
    "  llm_call openai.chat",
    "  tool_call lookup_order",
    "  llm_call openai.chat",
    "  tool_call issue_refund",
    "  llm_call openai.chat",
]


def script(messages, tools):
    if "transfer_to_clerk" in tools:
        return {"tool_calls": [{"name": "transfer_to_clerk", "arguments": {}}]}
    if "clerk" in tools:
        asks = {"tool_calls": [{"name": "clerk", "arguments": {"task": "Refund order 992"}}]}
        return messages[-1]["content"] if messages[-1]["role"] == "tool" else asks
    if "role play" in messages[0]["content"]:
        return "clerk"
    return (
        "Please refund order 992" if messages[0]["content"] == "Front desk" else refund_agent(messages, tools)
    )


@pytest.fixture
def server():
    with ScriptedServer(script) as scripted:
        yield scripted


def set_up(notebook, server, *, team=None, asynchronous=False, stream=False):
    notebook.run(address(server) + START + tools(asynchronous=asynchronous) + AGENT.format(stream=stream))
    if team:
        notebook.run(f"team = {TEAMS[team]}")


def asks(who, task="Refund order 992"):
    return f"(await {who}.run(task={task!r})).messages[-1].content"


def remembered(notebook):
    return notebook.value("[str(m.content) for m in await agent.model_context.get_messages()]")


@pytest.mark.parametrize("asynchronous", [False, True])
def test_works(shell, server, ledger, asynchronous):
    set_up(shell, server, asynchronous=asynchronous)
    works(shell, server, ledger, asks("agent"), steps=STEPS)
    assert {step.agent for step in shell["trace"]} == {"clerk"}


def test_works_streamed(shell, server, ledger):
    set_up(shell, server, stream=True)
    cell = "[e async for e in agent.run_stream(task='Refund order 992')][-1].messages[-1].content"
    works(shell, server, ledger, cell, steps=STEPS)


def test_memory_is_restored_for_a_replay_and_rolled_back_after_a_fork(shell, server, ledger):
    set_up(shell, server)
    shell.run(asks("agent", "Refund order 7"))
    works(shell, server, ledger, asks("agent"))
    assert [text for text in remembered(shell) if text.startswith("Refunded")] == ["Refunded 120"] * 2


def test_the_system_message_can_be_edited(shell, server, ledger):
    set_up(shell, server)
    branch = shell.record(asks("agent")).fork(
        3, state={"agent._system_messages[0].content": "The limit is 30."}
    )
    assert branch.blocked.input == {"order_id": "992", "amount": 30}


@pytest.mark.parametrize("used", [False, True], ids=["new", "used"])
@pytest.mark.parametrize("team", TEAMS)
def test_a_team_works_and_goes_on_after_its_forks(shell, server, ledger, team, used):
    set_up(shell, server, team=team)
    if used:
        shell.run(asks("team", "Refund order 7"))
    works(shell, server, ledger, asks("team"))
    assert outline(shell)[-6:] == [f"  {line}" for line in STEPS]
    assert ("    message transfer_to_clerk" in outline(shell)) == (team == "swarm" and not used)
    assert "Refunded 7" not in remembered(shell)
    shell.run("held = [await trace.afork(looked.index, output={'amount': n}) for n in (1, 2, 3)]")
    assert shell.value("[branch.blocked.input['amount'] for branch in held]") == [1, 2, 3]
    assert shell.value(asks("team")) == "Refunded 120"


def test_a_message_between_agents_can_be_edited(shell, server, ledger):
    set_up(shell, server, team="round robin")
    trace = shell.record(asks("team", "Hello"))
    desk, clerk = trace.where(name="desk").first(), trace.where(name="clerk").first()
    assert clerk.input["messages"][-1] == {"source": "desk", "content": "Please refund order 992"}
    said = trace.fork(desk.index, output="Please refund order 5")
    heard = trace.fork(clerk.index, input={"messages[1]['content']": "Please refund order 6"})
    assert (said.blocked.input, heard.blocked.input) == ({"order_id": "5"}, {"order_id": "6"})
    done = said.resume(allow=["lookup_order", "issue_refund"])
    assert (done.status, done.replay().status, ledger.lines) == ("ok", "ok", ["992 120", "5 120"])


def test_a_blocked_team_prints_no_traceback(kernel, server, ledger):
    set_up(kernel, server, team="selector")
    kernel.run(f"%%record trace --quiet\n{asks('team')}")
    output = kernel.run(
        "held = await trace.afork(trace.where(name='lookup_order').first().index, output={'amount': 5})"
    )
    output.stderr += kernel.run("import asyncio, gc; gc.collect(); await asyncio.sleep(0.1)").stderr
    assert kernel.value("held.status") == "blocked"
    assert "Traceback" not in output.stderr
    assert "Task" not in output.stderr


def test_an_agent_as_a_tool_is_entered(shell, server, ledger):
    set_up(shell, server)
    shell.run("boss = AssistantAgent('boss', model, tools=[AgentTool(agent)])")
    steps = ["agent boss", "  llm_call openai.chat", "  message clerk", *(f"    {line}" for line in STEPS)]
    works(shell, server, ledger, asks("boss", "See to it"), steps=steps)


def test_a_person_is_not_asked_again_and_code_is_not_run_again(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

        def ask(prompt):
            open("ledger.txt", "a").write("asked\\n")
            return "```sh\\necho ran >> ledger.txt; echo done\\n```"

        runner = CodeExecutorAgent("runner", LocalCommandLineCodeExecutor(work_dir="."))
        team = RoundRobinGroupChat([UserProxyAgent("person", input_func=ask), runner], max_turns=2)
    """)
    trace = shell.record(asks("team"))
    assert outline(shell)[1:] == ["  message person", "  agent runner", "    tool_call execute_code"]
    assert trace.replay().result == trace.result == "done\n"
    assert trace.fork(1, output="```sh\necho other >> ledger.txt\n```").blocked.name == "execute_code"
    assert ledger.lines == ["asked", "ran"]


def test_an_agent_class_of_the_users_is_a_step(shell, server):
    set_up(shell, server)
    shell.run("""
        class Counter(BaseChatAgent):
            produced_message_types, count = (TextMessage,), 0

            async def on_messages(self, messages, cancellation_token):
                self.count += 1
                text = f"{messages[0].content} {self.count}"
                return Response(chat_message=TextMessage(source=self.name, content=text))

            async def on_reset(self, cancellation_token): ...

        counter = Counter("counter", "Counts.")
    """)
    trace = shell.record(asks("counter", "Hello"))
    assert outline(shell) == ["agent counter"]
    assert trace.fork(0, input={"messages[0]['content']": "Bye"}).result == "Bye 1"


def test_a_message_on_a_runtime_that_was_started_before_the_cell_can_be_edited(kernel, ledger):
    kernel.run(tools("@vcr.tool"))
    kernel.run("""
        from dataclasses import dataclass
        from autogen_core import AgentId, MessageContext, RoutedAgent, SingleThreadedAgentRuntime
        from autogen_core import message_handler

        @dataclass
        class Refund:
            amount: int

        class Clerk(RoutedAgent):
            @message_handler
            async def pay(self, message: Refund, ctx: MessageContext) -> Refund:
                return Refund(issue_refund("992", message.amount)["refunded"])

        runtime = SingleThreadedAgentRuntime()
        await Clerk.register(runtime, "clerk", lambda: Clerk("Pays."))
        runtime.start()
    """)
    cell = "(await runtime.send_message(Refund(120), AgentId('clerk', 'one'))).amount"
    kernel.run(f"%%record trace --quiet\n{cell}")
    assert outline(kernel) == ["agent clerk", "  tool_call issue_refund"]
    assert kernel.value("trace.replay().result") == 120
    assert kernel.value("trace.fork(0, input={'message.amount': 5}).blocked.input['amount']") == 5
    assert ledger.lines == ["992 120"]
    assert kernel.value(cell) == 120


@pytest.mark.parametrize("who", ["agent", "team"])
def test_a_fork_after_a_restart_has_the_agents_memory(kernel, server, ledger, who):
    set_up(kernel, server, team="round robin")
    kernel.run(asks("agent", "Refund order 7"))
    kernel.run(f"%%record trace --quiet\n{asks(who)}")
    kernel.restart()
    set_up(kernel, server, team="round robin")
    kernel.run("trace = vcr.load('trace')\nbranch = trace.fork(len(trace) - 2, output={'refunded': 7})")
    assert kernel.value("branch.status, branch.result") == ("ok", "Refunded 7")
    assert (remembered(kernel), ledger.lines) == ([], ["7 120", "992 120"])


def test_a_fault_in_the_adapter_is_only_a_warning(shell, ledger, monkeypatch, server):
    set_up(shell, server)
    survives_a_fault(shell, ledger, monkeypatch, asks("agent"))
