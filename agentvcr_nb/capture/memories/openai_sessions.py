"""The sessions of the OpenAI Agents SDK, which keep a conversation from one run to the next.

Every turn writes to the session, so every fork would be blocked at once. A fork therefore keeps its writes
to itself, and reads them back on top of the conversation that the recording read.
"""

import copy
from types import ModuleType
from typing import Any

from ...data.step_kinds import MEMORY
from ...engine import (
    Call,
    Patches,
    Scope,
    current,
    unrecorded,
    wrap_everywhere,
)
from ...state.codec.fingerprint import fingerprint


class _Conversation:
    """One session, as this run has read and written it."""

    def __init__(self) -> None:
        self.items: list[Any] | None = None
        """None until it is read."""
        self.version = ""
        """A read after other writes is another read."""

    def wrote(self, method: str, items: list[Any]) -> None:
        self.version = fingerprint([self.version, method, items])
        if method == "clear_session":
            self.items = []
        elif self.items is not None:
            self.items = self.items[:-1] if method == "pop_item" else self.items + copy.deepcopy(items)


class _Conversations(dict[str, _Conversation]):
    """Those of one run, by their stores."""


def _described(
    scope: Scope, session: Any, method: str, arguments: dict[str, Any]
) -> tuple[Call, _Conversation]:
    name = type(session).__name__
    store = f"{name} {getattr(session, 'db_path', '')} {vars(session).get('session_id', '')}"
    known = scope.local(_Conversations).setdefault(store, _Conversation())
    target = f"{store} {known.version if method in ('get_items', 'pop_item') else ''}"
    return Call(
        MEMORY, f"{name}.{method}", arguments, target=target, opaque=True, data={"store": store}
    ), known


def _read(original: Any) -> Any:
    async def get_items(session: Any, limit: int | None = None, **options: Any) -> Any:
        if (scope := current()) is None:
            return await original(session, limit, **options)
        call, known = _described(scope, session, "get_items", {"limit": limit})
        call.safe = True
        if known.items is not None:
            call.data["store"] = "this run's copy"

        async def make(arguments: dict[str, Any]) -> Any:
            last = arguments["limit"]
            if not scope.has_tape or known.items is None:
                return await original(session, last, **options)
            if last is None:
                last = getattr(getattr(session, "session_settings", None), "limit", None)
            return copy.deepcopy(
                known.items if last is None else known.items[max(0, len(known.items) - last) :]
            )

        items = await scope.acall(call, make)
        if known.items is None and limit is None:
            known.items = copy.deepcopy(items)
        return items

    return get_items


def _write(original: Any) -> Any:
    async def write(session: Any, *args: Any, **options: Any) -> Any:
        if (scope := current()) is None:
            return await original(session, *args, **options)
        method = original.__name__
        arguments = {"items": args[0] if args else options.pop("items")} if method == "add_items" else {}
        call, known = _described(scope, session, method, arguments)
        own = not scope.keeps_state and known.items is not None and not scope.permits(call.name)
        if own:
            call.safe, call.data["store"] = True, "this run's copy"
        written = arguments

        async def make(arguments: dict[str, Any]) -> Any:
            nonlocal written
            written = arguments
            if not own:
                return await original(session, *arguments.values(), **options)
            return known.items[-1] if method == "pop_item" and known.items else None

        result = await scope.acall(call, make)
        with unrecorded():
            known.wrote(method, written.get("items", []))
        return result

    return write


def install(module: ModuleType, patches: Patches) -> None:
    if hasattr(module, "SessionABC"):  # else it is the user's own package of that name
        wrap_everywhere(module.SessionABC, ["get_items"], _read, patches)
        wrap_everywhere(module.SessionABC, ["add_items", "pop_item", "clear_session"], _write, patches)
