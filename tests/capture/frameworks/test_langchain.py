import pytest

from agentvcr_nb.demo import ScriptedServer
from tests.capture.frameworks.works import address, outline, tools, works

pytest.importorskip("langchain")

MODEL = """
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, Tool, ToolException, tool
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="gpt-4o-mini", base_url=URL, api_key=KEY, max_retries=0)
ASK = {"messages": [{"role": "user", "content": "Refund order 992"}]}
"""
AGENT = 'agent = create_agent(model, [lookup_order, issue_refund], name="refunds")'
LOOP = """
def run_agent(task):
    tools = {t.name: t for t in (lookup_order, issue_refund)}
    messages = [HumanMessage(task)]
    while True:
        messages.append(reply := model.bind_tools(tools.values()).invoke(messages))
        if not reply.tool_calls:
            return reply.content
        messages += [tools[call["name"]].invoke(call) for call in reply.tool_calls]
"""
ASKED = ["agent model", "  llm_call openai.chat"]
STEPS = [
    *ASKED,
    "agent tools",
    "  tool_call lookup_order",
    *ASKED,
    "agent tools",
    "  tool_call issue_refund",
    *ASKED,
]


def set_up(notebook, server, *more, decorator="@tool", asynchronous=False):
    notebook.run("\n".join([address(server), MODEL, tools(decorator, asynchronous=asynchronous), *more]))


def test_a_loop_of_the_users_own_works(shell, server, ledger):
    set_up(shell, server, LOOP)
    model = "llm_call openai.chat"
    steps = [model, "tool_call lookup_order", model, "tool_call issue_refund", model]
    works(shell, server, ledger, 'run_agent("Refund order 992")', steps=steps)


def test_an_agent_works(shell, server, ledger):
    set_up(shell, server, AGENT)
    works(shell, server, ledger, "agent.invoke(ASK)", steps=STEPS)
    assert {step.agent for step in shell["trace"] if step.kind != "agent"} == {"refunds"}


@pytest.mark.parametrize("asynchronous", [False, True], ids=["plain tools", "async tools"])
def test_an_async_agent_works(kernel, server, ledger, asynchronous):
    set_up(kernel, server, AGENT, asynchronous=asynchronous)
    works(kernel, server, ledger, "await agent.ainvoke(ASK)", steps=STEPS)


def test_a_streamed_agent_works(shell, server, ledger):
    set_up(shell, server, AGENT)
    cell = "''.join(m.content for m, _ in agent.stream(ASK, stream_mode='messages'))"
    works(shell, server, ledger, cell, steps=STEPS)
    assert server.requests[0]["stream"]


def test_an_agent_that_is_built_in_the_recorded_cell_works(kernel, server, ledger):
    kernel.run(address(server))
    cell = "\n".join([MODEL, tools("@tool"), AGENT, "agent.invoke(ASK)['messages'][-1].content"])
    works(kernel, server, ledger, cell, steps=STEPS)


def test_a_tool_class_has_its_changes_made_again(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        class Wallet(BaseTool):
            name: str = "pay"
            description: str = "Pays."
            paid: list = []

            def _run(self, amount: int, run_manager=None):
                self.paid.append(amount)
                print(amount, file=open("ledger.txt", "a"), flush=True)

        wallet = Wallet()
    """)
    trace = shell.record("wallet.invoke({'amount': 5})\nlist(wallet.paid)")
    assert (trace[0].name, trace[0].input) == ("pay", {"amount": 5})
    assert (trace.replay().result, ledger.lines, shell["wallet"].paid) == ([5], ["5"], [5])
    assert trace.fork(0, input={"amount": 6}, allow=["pay"]).result == [6]
    assert (ledger.lines, shell["wallet"].paid) == (["5", "6"], [5])


def test_a_single_input_tool_and_a_handled_error_replay(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        def find(text):
            open("ledger.txt", "a").write(text + "\\n")
            raise ToolException(f"no {text}")

        search = Tool("search", find, "Searches.", handle_tool_error=True)
    """)
    trace = shell.record("search.invoke('shoes')")
    assert (trace[0].input, trace.result) == ({"tool_input": "shoes"}, "no shoes")
    assert "ToolException" in trace[0].error
    assert (trace.replay().result, ledger.lines) == ("no shoes", ["shoes"])


def test_a_tool_marked_safe_runs_in_a_fork(shell, server, ledger):
    set_up(shell, server, decorator="@tool\n@vcr.tool(safe=True)")
    trace = shell.record("lookup_order.invoke({'order_id': '992'})")
    assert outline(shell) == ["tool_call lookup_order"]
    assert trace.fork(0, input={"order_id": "7"}).result == {"order_id": "7", "amount": 120}


def test_a_structured_answer_is_no_missing_tool(shell, folder):
    def script(messages):
        return {"tool_calls": [{"name": "Verdict", "arguments": {"fair": True}}]}

    with ScriptedServer(script) as server:
        set_up(shell, server, "from pydantic import BaseModel\nclass Verdict(BaseModel):\n    fair: bool")
        shell.run("from langchain.agents.structured_output import ToolStrategy")
        for ask in (
            "model.with_structured_output(Verdict, method='function_calling').invoke('Fair?')",
            "create_agent(model, response_format=ToolStrategy(Verdict)).invoke(ASK)['structured_response']",
        ):
            trace = shell.record(f"[{ask}.fair for _ in range(2)]")
            assert (trace.result, trace.warnings) == ([True, True], [])


def test_langsmiths_own_tracing_is_no_step(kernel, server, ledger):
    with ScriptedServer() as collector:
        kernel.restart(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=collector.url, LANGSMITH_API_KEY="unused")
        set_up(kernel, server, AGENT, "from langchain_core.tracers.langchain import wait_for_all_tracers")
        works(kernel, server, ledger, "said = agent.invoke(ASK)\nwait_for_all_tracers()\nsaid", steps=STEPS)
        assert collector.calls


def test_nothing_stays_patched(shell, server, ledger):
    set_up(shell, server, AGENT, "from langchain_core.tools import StructuredTool")
    look = "[dict(vars(cls)) for cls in (BaseTool, StructuredTool)]"
    shell.run(f"before = {look}")
    shell.record("agent.invoke(ASK)")
    assert shell.value(f"before == {look}")
