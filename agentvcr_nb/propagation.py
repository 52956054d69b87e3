"""`vcr.traceparent`: both ends of a call that crosses to another process."""

from contextlib import AbstractContextManager
from typing import overload

from .engine import trace_context
from .engine.context import current
from .engine.run import run_of
from .state.values.contents import MISSING


@overload
def traceparent() -> str: ...
@overload
def traceparent(header: str | bytes | None, /) -> AbstractContextManager[None]: ...
def traceparent(header: str | bytes | None = MISSING, /) -> str | AbstractContextManager[None]:
    """Ties a run in another process to the call that caused it. `trace.joined()` shows them as one.

    With no argument: the W3C `traceparent` of the running tool. It is empty outside a tool, and without
    `vcr.configure(propagate=True)`.

    >>> queue.put({"job": job, "traceparent": vcr.traceparent()})

    With one: runs that start in the block were caused by that call. A missing or malformed one is ignored.

    >>> with vcr.traceparent(message["traceparent"]):
    ...     tracked_function(message["job"])
    """
    if header is not MISSING:
        return trace_context.caused_by(header)
    context = current()
    if context is None or context.parent is None:
        return ""
    log, tape = run_of(context).log, run_of(context).plan.tape
    entry = log.entries[context.parent]
    # A new text in its arguments would make an old call look new. So the agent's own code, which every
    # fork runs again, gets none, and a tool that contains the fork point gets the one that it had.
    if all(step.head.entered for step in (entry, *log.ancestors(entry))):
        return ""
    if tape and entry.head.origin == "replayed" and context.recorded is not None:
        log, entry = tape, tape.entries[context.recorded]
    return trace_context.header(log, entry)
