import pytest

from agentvcr_nb.demo import ScriptedServer
from tests.capture.frameworks.works import address, examples, outline, result_of, tools, works

pytest.importorskip("pydantic_ai")

AGENT = """
from dataclasses import dataclass
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=URL, api_key=KEY))
refunds = Agent(model)
"""
MODEL = "  llm_call openai.chat"
STEPS = ["agent refunds", MODEL, "  tool_call lookup_order", MODEL, "  tool_call issue_refund", MODEL]
RUN = "result = await refunds.run('Refund order 992')\nresult.output"


def set_up(notebook, server, *, asynchronous=False):
    notebook.run(address(server) + AGENT + tools("@refunds.tool_plain", asynchronous=asynchronous))


@pytest.mark.parametrize("asynchronous", [False, True], ids=["plain tools", "async tools"])
def test_an_agent_works(shell, server, ledger, asynchronous):
    set_up(shell, server, asynchronous=asynchronous)
    works(shell, server, ledger, RUN, steps=STEPS)
    trace = shell["trace"]
    assert ({step.agent for step in trace}, trace[0].output) == ({"refunds"}, "Refunded 120")
    assert trace.fork(0, input={"user_prompt": "Refund order 7"}).blocked.input == {"order_id": "7"}


def test_a_streamed_agent_works(shell, server, ledger):
    set_up(shell, server)
    cell = "async with refunds.run_stream('Refund order 992') as stream:\n"
    cell += "    said = await stream.get_output()\nsaid"
    works(shell, server, ledger, cell, steps=STEPS)


def test_a_conversation_that_goes_on_from_an_earlier_cell_works(shell, server, ledger):
    set_up(shell, server)
    shell.run("result = await refunds.run('Refund order 1')")
    cell = (
        "result = await refunds.run('Refund order 992', message_history=result.all_messages())\nresult.output"
    )
    works(shell, server, ledger, cell, steps=STEPS)


def test_dependencies_are_seen_edited_and_changed_again(shell, server, ledger):
    set_up(shell, server)
    shell.run("""
        @dataclass
        class Account:
            limit: int
            paid: int = 0

        refunds = Agent(model, deps_type=Account, tools=[lookup_order])

        @refunds.instructions
        def limit(run: RunContext[Account]):
            return f"The limit is {run.deps.limit}."

        @refunds.tool
        def issue_refund(run: RunContext[Account], order_id: str, amount: int) -> dict:
            open("ledger.txt", "a").write(f"{order_id} {amount}\\n")
            run.deps.paid += amount
            return {"refunded": amount}

        account = Account(500)
    """)
    trace = shell.record("await refunds.run('Refund order 992', deps=account)\naccount.paid")
    assert (trace.state_at(5)["deps"].paid, trace.replay().result) == (120, 120)
    assert trace.fork(3, state={"deps.limit": 50}).blocked.input["amount"] == 50
    assert (ledger.lines, vars(shell["account"])) == (["992 120"], {"limit": 500, "paid": 120})


def test_parallel_calls_a_retry_a_delegate_and_a_structured_answer_replay(shell, ledger):
    def script(messages, tools):
        if not tools:
            return "fair"
        if messages[-1]["role"] == "tool":
            return {"tool_calls": [{"name": "final_result", "arguments": {"response": 2}}]}
        return {"tool_calls": [{"name": "review", "arguments": {"amount": amount}} for amount in (1, 2, 300)]}

    with ScriptedServer(script) as server:
        set_up(shell, server)
        shell.run("""
            boss, reviewer = Agent(model, output_type=int), Agent(model, name="Reviewer")

            @boss.tool_plain
            async def review(amount: int) -> str:
                open("ledger.txt", "a").write(f"{amount}\\n")
                if amount > 100:
                    raise ModelRetry("too much")
                return (await reviewer.run(f"Is {amount} fair?")).output
        """)
        trace = shell.record("[(await boss.run('Review')).output for _ in range(2)]")
        assert (trace.result, trace.warnings) == ([2, 2], [])
        assert outline(shell).count("    agent Reviewer") == 4
        calls = server.calls
        assert {trace.replay().status for _ in range(3)} == {"ok"}
        assert (server.calls, len(ledger.lines)) == (calls, 6)


def test_a_breakpoint_and_a_fork_after_a_restart(kernel, server, ledger):
    set_up(kernel, server)
    kernel.run(f"%%record trace --quiet --break issue_refund\n{RUN}")
    assert (kernel.value("trace.status"), ledger.lines) == ("paused", [])
    assert kernel.value("trace.resume().result") == "Refunded 120"
    kernel.restart()
    set_up(kernel, server)
    assert kernel.value("vcr.load('trace').fork(4, output={'refunded': 7}).result") == "Refunded 7"
    assert ledger.lines == ["992 120"]


def test_the_manuals_example_does_what_it_says(shell, server, ledger):
    set_up(shell, server)
    shell.record(RUN)
    [line] = examples("frameworks.md", "PydanticAI")
    assert result_of(shell, line).blocked.input == {"order_id": "7"}
    assert ledger.lines == ["992 120"]
