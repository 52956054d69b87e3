"""`vcr.traceparent`: both ends of a call that crosses to another process."""

from contextlib import AbstractContextManager
from typing import Any, overload

from .engine import trace_context
from .engine.calls import drivers

_UNSET: Any = object()


@overload
def traceparent() -> str: ...
@overload
def traceparent(header: str | bytes | None, /) -> AbstractContextManager[None]: ...
def traceparent(header: Any = _UNSET, /) -> Any:
    """Ties a run in another process to the call that caused it. `trace.joined()` shows them as one.

    With no argument: the W3C `traceparent` of the running tool. It is empty outside a tool, and without
    `vcr.configure(propagate=True)`.

    >>> queue.put({"job": job, "traceparent": vcr.traceparent()})

    With one: runs that start in the block were caused by that call. A missing or malformed one is ignored.

    >>> with vcr.traceparent(message["traceparent"]):
    ...     tracked_function(message["job"])
    """
    if header is not _UNSET:
        return trace_context.caused_by(header)
    scope = drivers.current()
    if scope is None or scope.parent is None:
        return ""
    log, tape = scope.run.log, scope.run.plan.tape
    entry = log.entries[scope.parent]
    # A new text in its arguments would make an old call look new. So the agent's own code, which every
    # fork runs again, gets none, and a tool that contains the fork point gets the one that it had.
    if all(step.head.get("entered") for step in (entry, *log.ancestors(entry))):
        return ""
    if tape and entry.origin == "replayed" and scope.recorded is not None:
        log, entry = tape, tape.entries[scope.recorded]
    return trace_context.header(log, entry)
