"""The servers that a test starts itself, such as aiohttp's `TestServer`. They are the app under test.

Their code runs as part of the run, so a request to one is no step, and its reply is no effect.
"""

import contextlib
import socket
import weakref

from .. import context as contexts
from ..run import run_of


class _Bound(weakref.WeakSet[socket.socket]):
    """The sockets that a run has bound."""


def binds(bound: object) -> None:
    context = contexts.current()
    if context and isinstance(bound, socket.socket) and not context.in_call:
        run = run_of(context)
        if run.plan.made_by == "test" and run.plan.matching > 1:
            run.local(_Bound).add(bound)


def is_own_port(port: object) -> bool:
    context = contexts.current()
    for bound in list(run_of(context).local(_Bound)) if context else ():
        with contextlib.suppress(OSError):  # It is closed.
            if bound.getsockname()[1:2] == (port,):
                return True
    return False
