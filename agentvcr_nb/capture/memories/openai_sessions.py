"""The sessions of the OpenAI Agents SDK, which keep a conversation from one run to the next.

Every turn writes to the session, so every fork would be blocked at once. A fork therefore keeps its writes
to itself, and reads them back on top of the conversation that the recording read.
"""

import copy
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

from ...data.step_kinds import MEMORY
from ...engine import Call, Patches, Scope, current, unrecorded, wrap_everywhere
from ...state.codec.fingerprint import fingerprint


class _Conversation:
    """One session, as this run has read and written it."""

    def __init__(self) -> None:
        self.items: list[object] | None = None
        """The whole conversation, or None until it is read."""
        self.version = ""
        """A hash of the writes so far. It is part of a read's key, since they change what the read gives."""

    def wrote(self, method: str, items: list[object]) -> None:
        self.version = fingerprint([self.version, method, items])
        if method == "clear_session":
            self.items = []
        elif self.items is None:
            return
        elif method == "pop_item":
            self.items = self.items[:-1]
        else:
            self.items = self.items + copy.deepcopy(items)


class _Conversations(dict[str, _Conversation]):
    """The conversations of one run, by the names of their stores."""


def _described(
    scope: Scope, session: object, method: str, arguments: dict[str, object]
) -> tuple[Call, _Conversation]:
    name = type(session).__name__
    store = f"{name} {getattr(session, 'db_path', '')} {vars(session).get('session_id', '')}"
    known = scope.local(_Conversations).setdefault(store, _Conversation())
    target = f"{store} "
    if method in ("get_items", "pop_item"):
        target += known.version
    call = Call(MEMORY, f"{name}.{method}", arguments, target=target, opaque=True, data={"store": store})
    return call, known


def _read(original: Callable[..., Awaitable[list[object]]]) -> Callable[..., object]:
    async def get_items(session: object, limit: int | None = None, **options: object) -> list[object]:
        scope = current()
        if scope is None:
            return await original(session, limit, **options)
        call, known = _described(scope, session, "get_items", {"limit": limit})
        call.safe = True
        if known.items is not None:
            call.data["store"] = "this run's copy"

        async def make(arguments: dict[str, int | None]) -> list[object]:
            last = arguments["limit"]
            if not scope.has_tape or known.items is None:
                return await original(session, last, **options)
            if last is None:
                last = getattr(getattr(session, "session_settings", None), "limit", None)
            if last is None:
                return copy.deepcopy(known.items)
            return copy.deepcopy(known.items[max(0, len(known.items) - last) :])

        items = await scope.acall(call, make)
        if known.items is None and limit is None:
            known.items = copy.deepcopy(items)
        return items

    return get_items


def _write(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def write(session: object, *args: object, **options: object) -> object:
        scope = current()
        if scope is None:
            return await original(session, *args, **options)
        method = original.__name__
        arguments: dict[str, Any] = {}
        if method == "add_items":
            arguments["items"] = args[0] if args else options.pop("items")
        call, known = _described(scope, session, method, arguments)
        only_to_copy = not scope.keeps_state and known.items is not None and not scope.permits(call.name)
        if only_to_copy:
            call.safe, call.data["store"] = True, "this run's copy"
        written = arguments

        async def make(arguments: dict[str, object]) -> object:
            nonlocal written
            written = arguments
            if not only_to_copy:
                return await original(session, *arguments.values(), **options)
            if method == "pop_item" and known.items:
                return known.items[-1]
            return None

        result = await scope.acall(call, make)
        with unrecorded():
            known.wrote(method, written.get("items", []))
        return result

    return write


def install(module: ModuleType, patches: Patches) -> None:
    if hasattr(module, "SessionABC"):  # Otherwise `agents` is a package of the user's own.
        wrap_everywhere(module.SessionABC, ["get_items"], _read, patches)
        wrap_everywhere(module.SessionABC, ["add_items", "pop_item", "clear_session"], _write, patches)
