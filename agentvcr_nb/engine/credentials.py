"""Who a tool acts as, where no argument says so: the keys in its clients, and the user's context.

They are stored with the call as hashes. A call that would now act as someone else is stale.
"""

import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from ..secrets.names import is_secret_in_transit
from ..secrets.vault import vault
from ..state.codec.fingerprint import digest
from ..state.values import contents, kinds
from ..tape.log import Log
from .call import Call
from .outcomes import OutcomeDraft
from .rewind.resource import Rewindable
from .rewind.variables import Variables

PREFIX = "@"
"""Starts the name of such an entry in `CallBody.depends_on`."""
_LOGS_IN = "_logs_in"
_PARTIES = {"user", "tenant", "account", "org", "organization", "customer", "workspace", "project", "behalf"}


def names_the_caller(header: str) -> bool:
    """Whether a header such as `X-User-Id` says on whose behalf a request is made."""
    return header.lower() != "user-agent" and not _PARTIES.isdisjoint(header.lower().split("-"))


def _of_a_client(client: object) -> Iterator[tuple[str, object]]:
    for name, held in list((contents.own_dict(client) or {}).items()):
        if (type(held) is str and is_secret_in_transit(name, held)) or (
            name.lstrip("_") == "auth" and type(held) is tuple
        ):
            yield name, held
        elif name.endswith("headers") and isinstance(held, Mapping):
            for header, value in held.items():
                if names_the_caller(str(header)) or is_secret_in_transit(str(header), str(value)):
                    yield str(header).lower(), value


def _of(value: object) -> list[tuple[str, object]]:
    if type(value) is ContextVar:
        return [("", held)] if type(held := value.get(None)) in (str, int) else []
    if type(value) is threading.local:
        return [(name, held) for name, held in vars(value).items() if type(held) is str]
    is_a_librarys = kinds.kind_of(type(value)) in (kinds.HANDLE, kinds.FOREIGN)
    return list(_of_a_client(value)) if is_a_librarys and not issubclass(type(value), kinds.CODE) else []


def of_call(call: Call, variables: Variables) -> dict[str, str]:
    found = ((name, _of(value)) for name, value in variables.at_hand(call).items())
    return {
        f"{PREFIX}{name}": f"who:{digest(vault.fingerprint(repr(sorted(parts, key=repr))))}"
        for name, parts in found
        if parts
    }


def are_set_by_a_step(log: Log) -> bool:
    """A served step does not log in again. So the live clients then say nothing of who would be calling."""
    return any(_LOGS_IN in log.outcome_body(entry).data for entry in log.entries if entry.head.code)


class Logins(Rewindable):
    """Marks the outcome of each call that changes who the agent acts as."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._open: dict[int, dict[str, str]] = {}

    def step_starts(self, call: Call, lane: str) -> None:
        self._open[id(call)] = of_call(call, self._variables)

    def step_ends(self, call: Call, draft: OutcomeDraft | None) -> None:
        before = self._open.pop(id(call))
        if draft and of_call(call, self._variables) != before:
            draft.body.data[_LOGS_IN] = True
