import contextlib
import sys

import psutil
import pytest

from tests.capture.frameworks import refund_servers
from tests.capture.frameworks.refund_servers import heard, serving
from tests.capture.frameworks.works import address, outline, survives_a_fault, works

mcp = pytest.importorskip("mcp")

AGENT = """
import asyncio, contextlib, json, sys
import mcp, openai
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

model = openai.AsyncOpenAI(base_url=URL, api_key=KEY, max_retries=0)

async def run_agent(session, task="Refund order 992"):
    listed = (await session.list_tools()).tools
    tools = [{"type": "function", "function": {"name": tool.name, "parameters": {}}} for tool in listed]
    messages = [{"role": "user", "content": task}]
    while True:
        reply = await model.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools)
        said = reply.choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            result = await session.call_tool(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})

@contextlib.asynccontextmanager
async def connected():
    async with transport() as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        yield session

async def held_open():
    opened = asyncio.Future()

    async def hold():
        async with connected() as session:
            opened.set_result(session)
            await asyncio.Event().wait()

    return asyncio.create_task(hold()), await opened
"""
INSIDE = "async with connected() as session:\n    answer = await run_agent(session)\nanswer"
CLOSE = "holder.cancel()\nawait asyncio.wait([holder])"
STEPS = [
    "message tools/list",
    "llm_call openai.chat",
    "tool_call lookup_order",
    "llm_call openai.chat",
    "tool_call issue_refund",
    "llm_call openai.chat",
]


@pytest.fixture
def transport(request, folder):
    """Source that defines `transport()`."""
    kind = getattr(request, "param", "stdio")
    arguments = ["-P", refund_servers.__file__, "stdio"]
    stdio = f"StdioServerParameters(command={sys.executable!r}, args={arguments!r})"
    with contextlib.nullcontext() if kind == "stdio" else serving(kind, folder) as url:
        opened = {
            "stdio": f"stdio_client({stdio}, errlog=sys.__stderr__)",
            "http": f"streamable_http_client('{url}/mcp')",
            "sse": f"sse_client('{url}/sse', timeout=60)",
        }
        yield f"def transport():\n    return {opened[kind]}"


def set_up(notebook, server, transport):
    notebook.run(address(server) + AGENT + transport)


def stdio_servers():
    return [child for child in psutil.Process().children(recursive=True) if "stdio" in child.cmdline()]


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"], indirect=True)
def test_a_session_opened_in_the_cell_connects_only_for_a_call_that_runs(
    shell, server, ledger, folder, transport
):
    set_up(shell, server, transport)
    works(shell, server, ledger, INSIDE, steps=["message initialize", *STEPS])
    before = heard(folder)
    assert shell["trace"].replay().status == "ok"
    held = shell["trace"].fork(5, input={"amount": 5})
    assert (held.status, heard(folder)) == ("blocked", before)
    done = held.resume(approve=True)
    assert (done.result, ledger.lines) == ("Refunded 5", ["992 120", "992 5"])
    assert len(heard(folder)) > len(before)
    stopped = shell["trace"].fork(1, rerun=["tools/list"], max_calls=0)
    assert (stopped.status, stdio_servers()) == ("blocked", [])


@pytest.mark.parametrize("transport", ["stdio", "http"], indirect=True)
def test_a_session_opened_before_the_cell_works_and_stays_open(shell, server, ledger, transport):
    set_up(shell, server, transport)
    shell.run("holder, session = await held_open()")
    works(shell, server, ledger, "await run_agent(session)", steps=STEPS)
    assert shell["trace"].fork(4, input={"amount": 5}, allow=["issue_refund"]).result == "Refunded 5"
    assert shell.value("await run_agent(session)") == "Refunded 120"
    shell.run(CLOSE)


@pytest.mark.skipif(not hasattr(mcp, "Client"), reason="version 2 of the SDK has it")
@pytest.mark.parametrize("transport", ["stdio", "http"], indirect=True)
def test_the_high_level_client_works(shell, server, ledger, transport):
    set_up(shell, server, transport)
    cell = INSIDE.replace("connected()", "mcp.Client(transport())")
    works(shell, server, ledger, cell, steps=["message server/discover", *STEPS])
    assert shell["trace"].fork(5, input={"amount": 5}, allow=["issue_refund"]).result == "Refunded 5"


def test_a_failed_tool_shows_its_error_and_a_new_read_runs(shell, server, transport):
    set_up(shell, server, transport)
    trace = shell.record("""
        async with connected() as session:
            await session.call_tool("issue_refund", {})
            policy = await session.read_resource("policy://refund")
        policy.contents[0].text
    """)
    assert outline(shell)[1:] == ["tool_call issue_refund", "message resources/read"]
    assert "order_id" in trace[1].error
    assert trace.replay().result == "The refund policy"
    assert trace.fork(2, input={"uri": "policy://other"}).result == "The other policy"


def test_the_same_call_to_another_server_is_not_served(shell, server, ledger, transport):
    set_up(shell, server, transport)
    shell.run("(first, test), (holder, real) = await held_open(), await held_open()\nlive = False")
    trace = shell.record(
        'await (real if live else test).call_tool("issue_refund", {"order_id": "1", "amount": 5})'
    )
    assert trace.fork(0, state={"live": True}).status == "blocked"
    shell.run(f"{CLOSE}\nholder = first\n{CLOSE}")


def test_a_session_that_a_replay_leaves_open_can_be_used(kernel, server, ledger, transport):
    set_up(kernel, server, transport)
    for name in ("first", "second"):
        kernel.run(
            "%%record opened --replay --quiet\nopening = connected()\nsession = await opening.__aenter__()"
        )
        kernel.run(f"{name} = opening")
        assert kernel.value("await run_agent(session)") == "Refunded 120"
    assert kernel.value("opened[0].origin") == "replayed"


@pytest.mark.parametrize("before", [False, True], ids=["in the cell", "before the cell"])
def test_a_fork_after_a_restart_reaches_the_server(kernel, server, ledger, transport, before):
    def start():
        set_up(kernel, server, transport)
        kernel.run("holder, session = await held_open()" if before else "pass")

    start()
    kernel.run(f"%%record trace --quiet\n{'await run_agent(session)' if before else INSIDE}")
    kernel.restart()
    start()
    output = kernel.run("trace = vcr.load('trace')\nheld = trace.fork(len(trace) - 2, input={'amount': 5})")
    assert "Traceback" not in output.stderr
    assert kernel.value("held.status, held.resume(approve=True).result") == ("blocked", "Refunded 5")
    assert ledger.lines == ["992 120", "992 5"]


@pytest.mark.parametrize("transport", ["http"], indirect=True)
def test_a_fault_in_the_adapter_is_only_a_warning(shell, server, ledger, monkeypatch, transport):
    set_up(shell, server, transport)
    survives_a_fault(shell, ledger, monkeypatch, INSIDE)
