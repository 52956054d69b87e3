"""W3C `traceparent`: names a call to another process, and tells a run there which call caused it.

The trace id is a mark, the tree and the run in which the call really ran. The parent id is the step, from 1.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from ..settings import settings
from ..tape.log import Entry, Log

_MARK = "61766372"
_HEADER = re.compile(r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}(-.*)?")


class Cause(NamedTuple):
    """The two ids of a `traceparent`."""

    trace: str
    span: str


_given: ContextVar[Cause | None] = ContextVar("agentvcr_cause", default=None)


def of_step(log: Log, entry: Entry) -> Cause:
    run, index = log.identity(entry)
    return Cause(f"{_MARK}{log.row.tree}{run}", f"{index + 1:016x}")


def header(log: Log, entry: Entry) -> str:
    """Empty while propagation is off."""
    on = settings.propagate
    if on is None:
        on = os.environ.get("AGENTVCR_PROPAGATE", "").lower() in ("1", "true")
    return "00-{}-{}-01".format(*of_step(log, entry)) if on else ""


def _parsed(text: object) -> Cause | None:
    text = text.decode("latin-1") if isinstance(text, bytes) else text
    found = _HEADER.fullmatch(text.strip()) if isinstance(text, str) else None
    # Only later versions may have more fields.
    return Cause(found[2], found[3]) if found and not (found[1] == "00" and found[4]) else None


@contextlib.contextmanager
def caused_by(text: object) -> Iterator[None]:
    token = _given.set(_parsed(text) or _given.get())
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # a generator that is closed in another context
            _given.reset(token)


def current() -> Cause | None:
    """The call in another process that causes a recording which starts here."""
    return _given.get() or _parsed(os.environ.get("TRACEPARENT"))
