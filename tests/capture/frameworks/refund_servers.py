"""The refund desk as a real MCP or A2A server: `python refund_servers.py stdio|http|sse|a2a [SOCKET]`."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path


def note(file, line):
    with open(file, "a") as lines:
        lines.write(f"{line}\n")


def heard(folder):
    """One line for each start of a stdio server, and for each HTTP request."""
    file = Path(folder, "heard.txt")
    return file.read_text().splitlines() if file.exists() else []


@contextlib.contextmanager
def serving(kind, folder):
    """The server's URL. It listens at once, and answers when its process is up."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-P", __file__, kind, str(listener.fileno())]
        process = subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.wait()


def mcp_server():
    try:
        from mcp.server.mcpserver import MCPServer
    except ImportError:
        from mcp.server.fastmcp import FastMCP as MCPServer

    server = MCPServer("refunds", log_level="ERROR")

    @server.tool()
    def lookup_order(order_id: str) -> dict:
        note("lookups.txt", order_id)
        return {"order_id": order_id, "amount": 120}

    @server.tool()
    def issue_refund(order_id: str, amount: int) -> dict:
        note("ledger.txt", f"{order_id} {amount}")
        return {"refunded": amount}

    @server.resource("policy://{name}")
    def policy(name: str) -> str:
        return f"The {name} policy"

    return server


def a2a_app(url):
    from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface
    from starlette.applications import Starlette

    class Payments(AgentExecutor):
        async def execute(self, context, event_queue):
            verb, *details = context.get_user_input().split()
            amount = details[-1]
            note("ledger.txt", " ".join(details))
            if verb == "Pay":
                await event_queue.enqueue_event(new_text_message(f"Refunded {amount}"))
                return
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
            updater = TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact([new_text_part(f"Refunded {amount}")])
            await updater.complete()

        async def cancel(self, context, event_queue):
            raise NotImplementedError

    card = AgentCard(
        name="payments",
        description="Pays refunds.",
        version="1",
        capabilities=AgentCapabilities(streaming=True),
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    )
    handler = DefaultRequestHandler(
        agent_executor=Payments(), task_store=InMemoryTaskStore(), agent_card=card
    )
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


def serve(kind, descriptor):
    import uvicorn

    listener = socket.socket(fileno=int(descriptor))
    if kind == "a2a":
        app = a2a_app(f"http://127.0.0.1:{listener.getsockname()[1]}/")
    else:
        app = mcp_server().sse_app() if kind == "sse" else mcp_server().streamable_http_app()

    async def counted(scope, receive, send):
        if scope["type"] == "http":
            note("heard.txt", scope["method"])
        await app(scope, receive, send)

    uvicorn.Server(uvicorn.Config(counted, log_level="critical")).run([listener])


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        note("heard.txt", "started")
        mcp_server().run()
    else:
        serve(*sys.argv[1:])
