"""The guard's side of a connection that a transport listens to.

Connecting is no effect by itself. It becomes one as soon as the connection carries what cannot be read, or
ends without having carried a request.
"""

import contextlib
import socket
from collections.abc import Callable

from .. import context as contexts
from ..calls.findings import Finding
from ..run import run_of
from . import effects, own_servers
from .housekeeping import is_housekeeping_effect

Address = tuple[str, int]
_UNREAD = "unread"


def may_listen() -> bool:
    """Whether the requests that the calling code writes to a socket are steps. In format 1 they were not."""
    context = contexts.current()
    if context is None or run_of(context).plan.matching == 1:
        return False
    return not is_housekeeping_effect("connect")


def at_the_end(owner: object, callback: Callable[[], None]) -> None:
    """Has `callback` called before the calling code's run ends. It replaces the owner's earlier one."""
    if context := contexts.current():
        run_of(context).control.on_finish[owner] = callback


def _numbers_of(host: str, port: int) -> list[str]:
    """The other names by which `allow=` may mean a host."""
    with contexts.within(None), contextlib.suppress(OSError, UnicodeError):
        found = {str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)}
        return [*found, *(f"{number}:{port}" for number in found)]
    return []


class Peer:
    """The other end of one connection, under the name that the client gave."""

    def __init__(self, address: Address, own_port: int | None = None) -> None:
        self.address, self._own_port = address, own_port
        self.is_readable = True
        self._numbers: list[str] = []
        self._unused: tuple[contexts.Context, Finding] | None = None
        """Who connected, until it is known what for."""

    def connecting(self) -> OSError | None:
        """Call it before a connect. It gives the error that the recording met here, if there was one."""
        context = contexts.current()
        assert context
        run, (host, port) = run_of(context), self.address
        finding = Finding(f"connecting to {host}:{port} before step {len(run.log.entries)}")
        self._unused, taped = (context, finding), finding.taped()
        if taped == _UNREAD:
            self.cannot_be_read()
        if isinstance(taped, OSError) and not run.is_past_prefix():
            return taped
        return None

    def failed(self, error: BaseException) -> None:
        """The connect or the handshake has failed, so nothing was sent."""
        if self._unused and isinstance(error, OSError):
            self._unused[1].keep(error)
        self._unused = None

    def carries_a_request(self) -> None:
        self._unused = None

    def cannot_be_read(self) -> None:
        """Call it before each use of such a connection. It stops the run, unless the code has permission."""
        self.is_readable = False
        if self._unused:
            self._unused[1].keep(_UNREAD)
            self._unused = None
        context = contexts.current()
        if context is None or own_servers.is_own_port(self._own_port):
            return
        plan = run_of(context).plan
        if context.guarded and (plan.allow or plan.rerun) and not self._numbers:
            self._numbers = _numbers_of(*self.address)
        effects.connects(self.address, *self._numbers)

    def ended(self, *, may_stop: bool) -> None:
        """A client may connect only to see whether it can, or to knock."""
        if self._unused is None:
            return
        context = self._unused[0]
        if not context.guarded or (may_stop and not run_of(context).control.latch):
            with contexts.within(context):
                self.cannot_be_read()
