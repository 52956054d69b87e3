import pytest

from agentvcr_nb.demo import ScriptedServer
from tests.capture.frameworks.works import address, examples, outline, result_of, tools, works
from tests.notebooks import KEY, stored_bytes

pytest.importorskip("langgraph")

GRAPH = """
from typing import Annotated
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

model = ChatOpenAI(model="gpt-4o-mini", base_url=URL, api_key=KEY, max_retries=0)

class State(MessagesState):
    limit: int

def build(*tools, **options):
    def think(state):
        system = SystemMessage(f"The limit is {state['limit']}.")
        return {"messages": [model.bind_tools(tools).invoke([system, *state["messages"]])]}

    builder = StateGraph(State).add_node(think).add_node("tools", ToolNode(tools))
    builder.add_edge(START, "think").add_edge("tools", "think")
    builder.add_conditional_edges("think", tools_condition)
    return builder.compile(**options)

def ask(order=992):
    return {"messages": [("user", f"Refund order {order}")], "limit": 500}

THREAD = {"configurable": {"thread_id": "1"}}
"""
THINK = ["agent think", "  llm_call openai.chat"]
STEPS = [
    *THINK,
    "agent tools",
    "  tool_call lookup_order",
    *THINK,
    "agent tools",
    "  tool_call issue_refund",
    *THINK,
]
STUB = {"issue_refund": lambda order_id, amount: {"refunded": amount}}
LIMIT = {"state['limit']": 50}


def set_up(notebook, server, options="", more=""):
    build = f"graph = build(lookup_order, issue_refund, {options})"
    notebook.run("\n".join([address(server), GRAPH, tools("@tool"), more, build]))


def said(trace):
    assert (trace.status, trace.error) == ("ok", None), trace
    return trace.result["messages"][-1].content


def test_a_graph_works(shell, server, ledger):
    set_up(shell, server)
    works(shell, server, ledger, "graph.invoke(ask())", steps=STEPS)
    trace = shell["trace"]
    assert [step.agent for step in trace][:4] == ["think", "think", "tools", "tools"]
    assert trace[8].output["messages"][0].content == "Refunded 120"


def test_an_async_stream_with_a_checkpointer_works(kernel, server, ledger):
    set_up(kernel, server, "checkpointer=InMemorySaver()")
    cell = "''.join([m.content async for m, _ in graph.astream(ask(), THREAD, stream_mode='messages')])"
    works(kernel, server, ledger, cell, steps=STEPS)


def test_each_node_of_a_long_async_stream_keeps_its_lane_in_a_replay(shell, server, ledger):
    """With another lane, it could be taken for a later run of the same node."""
    set_up(shell, server, "checkpointer=InMemorySaver()")
    trace = shell.record("""
        for order in range(4):
            async for _ in graph.astream(ask(order), THREAD, stream_mode="messages"):
                pass
    """)
    lanes = [step.lane for step in trace.where(kind="agent")]
    for again in (trace.replay(), trace.replay()):
        assert (again.status, [step.lane for step in again.where(kind="agent")]) == ("ok", lanes)
    assert (len(lanes), len(ledger.lines)) == (20, 4)


@pytest.mark.parametrize(
    "cell", ["graph.invoke(ask())", "await graph.ainvoke(ask())"], ids=["plain", "async"]
)
@pytest.mark.parametrize("at", [0, 2, 3, 4, 5], ids=lambda at: STEPS[at].strip())
def test_an_edit_of_the_state_holds_for_the_rest_of_the_graph(shell, server, ledger, at, cell):
    set_up(shell, server)
    trace = shell.record(cell)
    assert trace.state_at(at)["state"]["limit"] == 500
    branch = trace.fork(at, state=LIMIT, stubs=STUB)
    assert (said(branch), branch.result["limit"], branch.warnings) == ("Refunded 50", 50, [])
    assert (said(branch.replay()), ledger.lines) == ("Refunded 50", ["992 120"])


def test_the_conversation_of_a_prebuilt_agent_can_be_edited(shell, server, ledger):
    agent = (
        "from langchain.agents import create_agent\nagent = create_agent(model, [lookup_order, issue_refund])"
    )
    set_up(shell, server, more=agent)
    trace = shell.record("agent.invoke(ask())")
    cheaper = trace.fork(5, state={"state['messages'][2].content": '{"amount": 30}'}, stubs=STUB)
    assert said(cheaper) == "Refunded 30"
    messages = trace.state_at(5)["state"]["messages"]
    shorter = trace.fork(5, state={"state['messages']": messages[:1]}, allow=["lookup_order"])
    assert (shorter[5].tool_calls[0]["name"], said(shorter)) == ("lookup_order", "Refunded 120")
    assert (len(shorter.result["messages"]), ledger.lines) == (6, ["992 120"])


def test_a_node_can_be_given_its_output(shell, server, ledger):
    set_up(shell, server)
    trace = shell.record("graph.invoke(ask())")
    branch = trace.fork(4, output={"messages": [("ai", "No refund.")]})
    assert (said(branch), said(branch.replay()), server.calls) == ("No refund.", "No refund.", 3)


SAVERS = {
    "in memory": "saver = InMemorySaver()",
    "sqlite": "import sqlite3\nfrom langgraph.checkpoint.sqlite import SqliteSaver\n"
    "saver = SqliteSaver(sqlite3.connect('threads.db', check_same_thread=False))",
}
SAVED = "[m.content for m in graph.get_state(THREAD).values['messages'] if m.type == 'ai' and m.content]"


@pytest.fixture(params=SAVERS)
def saver(request):
    if request.param == "sqlite":
        pytest.importorskip("langgraph.checkpoint.sqlite")
    return SAVERS[request.param]


def test_a_checkpointer_is_rewound_for_a_fork_and_left_as_it_was(shell, server, ledger, saver):
    set_up(shell, server, "checkpointer=saver", saver)
    shell.run("graph.invoke(ask(1), THREAD)")
    trace = shell.record("graph.invoke(ask(2), THREAD)\ngraph.invoke(ask(3), THREAD)")
    shell.run("graph.invoke(ask(4), THREAD)")
    calls, paid = server.calls, ledger.lines

    again = trace.replay()
    assert (said(again), again.warnings, len(again.result["messages"])) == ("Refunded 120", [], 18)
    assert server.calls == calls
    branch = trace.fork(trace.where(name="think").first().index, state=LIMIT, stubs=STUB)
    answers = [m.content for m in branch.result["messages"] if m.type == "ai" and m.content]
    assert answers == ["Refunded 120", "Refunded 50", "Refunded 120"]
    assert (shell.value(SAVED), ledger.lines) == (["Refunded 120"] * 4, paid)


def test_an_async_checkpointer_in_a_database_works(shell, server, ledger, folder):
    pytest.importorskip("langgraph.checkpoint.sqlite")
    set_up(shell, server)
    shell.run("""
        import aiosqlite
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        connection = await aiosqlite.connect("threads.db")
        graph = build(lookup_order, issue_refund, checkpointer=AsyncSqliteSaver(connection))
    """)
    try:
        works(shell, server, ledger, "await graph.ainvoke(ask(), THREAD)")
        saved = shell.value("[m.content for m in (await graph.aget_state(THREAD)).values['messages']]")
        assert (saved[5:], KEY.encode() in stored_bytes(folder)) == (["Refunded 120"], False)
    finally:
        shell.run("await connection.close()")


def test_a_resume_saves_its_checkpoints_and_its_edit(shell, server, ledger, saver):
    set_up(shell, server, "checkpointer=saver", saver)
    trace = shell.record("graph.invoke(ask(), THREAD)")
    at = trace.where(name="think").first().index
    unsaved = trace.resume(at, state=LIMIT, stubs=STUB)
    assert ("were not saved" in str(unsaved.warnings)) == ("Sqlite" in saver)
    trace.resume(at, state=LIMIT, stubs=STUB, allow=["SqliteSaver.put"])
    assert shell.value(f"{SAVED}, graph.get_state(THREAD).values['limit']") == (["Refunded 50"], 50)


def test_a_checkpointed_graph_is_forked_after_a_restart(kernel, server, ledger):
    set_up(kernel, server, "checkpointer=InMemorySaver()")
    kernel.run("graph.invoke(ask(1), THREAD)")
    kernel.run("%%record trace --quiet\ngraph.invoke(ask(2), THREAD)")
    kernel.restart()
    set_up(kernel, server, "checkpointer=InMemorySaver()")
    kernel.run(
        f"branch = vcr.load('trace').fork(4, state={LIMIT}, stubs={{'issue_refund': {{'refunded': 50}}}})"
    )
    assert kernel.value("branch.status, branch[7].input['amount'], len(branch.result['messages'])") == (
        "ok",
        50,
        12,
    )
    assert (kernel.value("graph.get_state(THREAD).values"), ledger.lines) == ({}, ["1 120", "2 120"])


def test_an_interrupt_is_answered_in_another_cell(shell, server, ledger, saver):
    approving = """
@tool
def issue_refund(order_id: str, amount: int) -> dict:
    "Pay a refund."
    amount = interrupt(amount)
    open("ledger.txt", "a").write(f"{order_id} {amount}\\n")
    return {"refunded": amount}
"""
    set_up(shell, server, "checkpointer=saver", saver + approving)
    asked = shell.record("graph.invoke(ask(), THREAD)['__interrupt__'][0].value")
    answered = shell.record("graph.invoke(Command(resume=100), THREAD)")
    assert (asked.replay().result, said(answered.replay())) == (120, "Refunded 100")
    assert (server.calls, ledger.lines) == (3, ["992 100"])
    # One cell that does both makes the same call twice.
    shell.run("THREAD['configurable']['thread_id'] = '2'")
    shell.run("answer = 90")
    both = shell.record("graph.invoke(ask(), THREAD)\ngraph.invoke(Command(resume=answer), THREAD)")
    assert both.fork(0, state={"answer": 0}).blocked.name == "issue_refund"
    assert (said(both.replay()), ledger.lines) == ("Refunded 90", ["992 100", "992 90"])


@pytest.mark.parametrize("cell", ["graph.invoke(ask())", "await graph.ainvoke(ask())"])
def test_parallel_tool_calls_replay_and_one_that_changed_blocks(kernel, ledger, cell):
    def script(messages):
        if messages[-1]["role"] == "tool":
            return "Done"
        limit = int(messages[0]["content"].split()[-1][:-1])
        amounts = [min(limit, amount) for amount in (10, 20, 300)]
        return {
            "tool_calls": [
                {"name": "issue_refund", "arguments": {"order_id": "1", "amount": n}} for n in amounts
            ]
        }

    with ScriptedServer(script) as server:
        set_up(kernel, server)
        kernel.run(f"%%record trace --quiet\n{cell}")
        assert outline(kernel) == [*THINK, "agent tools", *["  tool_call issue_refund"] * 3, *THINK]
        assert kernel.value("{trace.replay().status for _ in range(5)}") == {"ok"}
        kernel.run(f"held = trace.fork(0, state={LIMIT})")
        assert kernel.value("held.status, held.blocked.input['amount']") == ("blocked", 50)
        assert kernel.value("held.resume(approve=True).status") == "ok"
        assert sorted(ledger.lines) == ["1 10", "1 20", "1 300", "1 50"]


def test_a_fan_out_and_a_subgraph_nest(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        top = StateGraph(MessagesState).add_node("refunds", graph)
        top.add_conditional_edges(START, lambda state: [Send("refunds", ask(n)) for n in (1, 2)])
        top = top.compile()
    """)
    trace = shell.record("top.invoke({'messages': []})")
    refunds = trace.where(name="issue_refund").all()
    assert {(step.agent, trace[trace[step.parent].parent].name) for step in refunds} == {
        ("refunds", "refunds")
    }
    assert {trace.replay().status for _ in range(5)} == {"ok"}
    for at in range(len(trace)):
        assert said(trace.fork(at)) == "Refunded 120"
    assert sorted(ledger.lines) == ["1 120", "2 120"]


def test_a_served_command_answers_the_forks_own_request(shell, ledger):
    commanding = """
@tool
def issue_refund(
    order_id: str, limit: Annotated[int, InjectedState("limit")], id: Annotated[str, InjectedToolCallId]
):
    "Pay a refund."
    open("ledger.txt", "a").write(f"{order_id} {limit}\\n")
    return Command(update={"limit": 0, "messages": [ToolMessage("paid", tool_call_id=id)]})
"""

    def script(messages):
        call = {"id": f"call_{server.calls}", "name": "issue_refund", "arguments": {"order_id": "1"}}
        return "Done" if messages[-1]["role"] == "tool" else {"tool_calls": [call]}

    with ScriptedServer(script) as server:
        set_up(shell, server, more=commanding)
        trace = shell.record("graph.invoke(ask())")
        branch = trace.fork(0)
        assert (said(branch), branch[3].origin, branch.result["limit"]) == ("Done", "reused", 0)
        assert branch.result["messages"][2].tool_call_id == "call_3"
        assert trace.fork(0, state=LIMIT).blocked.input == {"order_id": "1", "limit": 50}
        assert ledger.lines == ["1 500"]


def test_the_functional_api_replays(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        from langgraph.func import entrypoint, task

        @task
        def pay(amount):
            return issue_refund.invoke({"order_id": "1", "amount": amount})["refunded"]

        @entrypoint(checkpointer=InMemorySaver())
        def pay_all(amounts):
            return sum(future.result() for future in [pay(amount) for amount in amounts])
    """)
    trace = shell.record("pay_all.invoke([1, 2], THREAD)")
    assert sorted(step.output for step in trace.where(name="pay")) == [1, 2]
    assert (trace.replay().result, sorted(ledger.lines)) == (3, ["1 1", "1 2"])


@pytest.mark.parametrize("cell", ["graph.invoke(ask(), THREAD)", "await graph.ainvoke(ask(), THREAD)"])
def test_a_breakpoint_holds_a_tool_inside_the_graph(kernel, server, ledger, cell):
    set_up(kernel, server, "checkpointer=InMemorySaver()")
    kernel.run(f"%%record trace --quiet --break issue_refund\n{cell}")
    assert (kernel.value("trace.status"), ledger.lines) == ("paused", [])
    kernel.run("done = trace.resume(input={'amount': 60})")
    assert kernel.value("done.status, done.result['messages'][-1].content") == ("ok", "Refunded 60")
    assert (kernel.value(SAVED), ledger.lines, server.calls) == (["Refunded 60"], ["992 60"], 3)


def test_the_manuals_examples_do_what_they_say(shell, server, ledger):
    set_up(shell, server)
    shell.record("graph.invoke(ask())")
    lines = examples("frameworks.md", "LangGraph and LangChain")
    given, wrote, limited, emptied, replaced = (result_of(shell, line) for line in lines)
    assert (given["limit"], [m.type for m in given["messages"]]) == (500, ["human", "ai", "tool"])
    assert wrote["messages"][0].tool_calls[0]["args"] == {"order_id": "992", "amount": 120}
    assert (limited.status, limited.blocked.input) == ("blocked", {"order_id": "992", "amount": 50})
    assert limited.state_at(6)["state"]["limit"] == 50
    assert said(emptied) == "Sorry, I could not complete the refund."
    assert (said(replaced), len(replaced)) == ("No refund.", 5)
    assert ledger.lines == ["992 120"]


@pytest.mark.parametrize(
    "inner",
    [
        "StateGraph(dict).add_node('count', lambda state: {{'n': {}}}).set_entry_point('count').compile()",
        "RunnableLambda(dict) | RunnableLambda(lambda state: {{'n': {}}})",
    ],
)
def test_a_tool_that_runs_a_graph_is_stale_after_an_edit_of_a_node(shell, inner):
    shell.run("""
        from langchain_core.runnables import RunnableLambda
        from langgraph.graph import StateGraph

        @vcr.tool(safe=True)
        def delegate(): return inner.invoke({'n': 0})['n']
    """)
    shell.run(f"inner = {inner.format(1)}")
    trace = shell.record("delegate()")
    shell.run(f"inner = {inner.format(1)}")
    assert trace.fork(0)[0].origin == "reused"
    shell.run(f"inner = {inner.format(2)}")
    assert trace.fork(0).result == 2
