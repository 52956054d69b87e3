"""What a tool writes straight to a LangGraph graph's state, as deepagents' file tools do.

Such a write is not in the tool's result. So it is kept with the step, and a served tool makes it again.
"""

import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from ...engine import AnsweredCall, Arguments, Call, Outcome, Scope
from ...state.values import kinds

_SEND, _KEPT = "__pregel_send", "_graph_writes"
Write = tuple[str, object]
"""A channel of the graph, and the value that it is sent."""


def has_only_the_graphs_files(body: object) -> bool:
    """Whether it is a file tool of deepagents' whose files are all in the graph's state."""
    if not inspect.isfunction(body) or body.__module__ != "deepagents.middleware.filesystem":
        return False
    backend = getattr(inspect.getclosurevars(body).nonlocals.get("self"), "backend", None)
    return kinds.type_name(type(backend)) == "deepagents.backends.state:StateBackend"


def _config() -> Any:
    from langchain_core.runnables.config import var_child_runnable_config

    return var_child_runnable_config


def _send() -> Callable[[Iterable[Write]], object] | None:
    return (_config().get() or {}).get("configurable", {}).get(_SEND)


@contextlib.contextmanager
def _noting(writes: list[Write]) -> Iterator[None]:
    if (send := _send()) is None:
        yield
        return

    def note(sent: Iterable[Write]) -> object:
        sent = list(sent)
        writes.extend(write for write in sent if not write[0].startswith("__"))
        return send(sent)

    config = _config().get()
    token = _config().set({**config, "configurable": {**config["configurable"], _SEND: note}})
    try:
        yield
    finally:
        _config().reset(token)


def _outcome(scope: Scope, call: Call, value: object, writes: list[Write]) -> Outcome:
    try:
        return Outcome(value, data={_KEPT: json.loads(json.dumps(writes))} if writes else {})
    except (TypeError, ValueError):
        scope.warn(f"{call.name} wrote to the graph what is no JSON. A replay lacks it: return a Command.")
        return Outcome(value)


def _served(ticket: AnsweredCall) -> object:
    writes: Any = ticket.outcome.data.get(_KEPT)
    if writes and (send := _send()):
        send([(channel, value) for channel, value in writes])
    return ticket.deliver()


def call_tool(scope: Scope, call: Call, make: Callable[[Arguments], object]) -> object:
    """`scope.call`, with the tool's writes."""
    ticket, writes = scope.begin(call, call.answered), list[Write]()
    if ticket is None:
        return make(call.input)
    if isinstance(ticket, AnsweredCall):
        ticket.start()
        ticket.close()
        return _served(ticket)
    with ticket.reporting(), ticket.inside(), _noting(writes):
        value = make(ticket.call.input)
    ticket.finish(_outcome(scope, call, value, writes))
    return value


async def acall_tool(scope: Scope, call: Call, make: Callable[[Arguments], Awaitable[object]]) -> object:
    ticket, writes = await scope.abegin(call, call.answered), list[Write]()
    if ticket is None:
        return await make(call.input)
    if isinstance(ticket, AnsweredCall):
        await ticket.astart()
        await ticket.aclose()
        return _served(ticket)
    with ticket.reporting(), ticket.inside(), _noting(writes):
        value = await make(ticket.call.input)
    ticket.finish(_outcome(scope, call, value, writes))
    return value
