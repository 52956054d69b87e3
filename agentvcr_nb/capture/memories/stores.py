"""Makes the methods of a library's store `memory_call` steps."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from ...data.step_kinds import MEMORY
from ...engine import Call, Scope, as_arguments, by_name, current, describing
from ...state.values import kinds
from ...state.values.usercode import is_user_class

T = TypeVar("T")
_inside: ContextVar[Call | None] = ContextVar("agentvcr_store_call", default=None)


def _changes_the_store() -> None:
    """Stands for the library's code, so that a write still matches its recording after an upgrade."""


def variable_of(scope: Scope, store: object) -> str | None:
    """The path of a store that was there when the run started, which tells it from others of its class."""
    path = scope.path_at_start(store)
    if path is None:
        return None
    return ".".join(map(str, path[2:]))


@dataclass
class Methods:
    """Describes the methods of one kind of store. Its `wrap` is the hook that makes one of them a step."""

    reads: Callable[[str, dict[str, object]], bool]
    """Whether the method of this name, with these arguments, only reads."""
    label: Callable[[Any], str | None] = lambda store: None
    """The store's own name, such as a collection's."""

    def wrap(self, original: Callable[..., Any]) -> Callable[..., object]:
        def method(*args: object, **kwargs: object) -> object:
            access = self._access(original, args, kwargs)
            if access is None:
                return original(*args, **kwargs)

            def make(arguments: dict[str, object]) -> object:
                with access.running():
                    return access.make(arguments)

            return access.ended(access.scope.call(access.call, make))

        async def amethod(*args: object, **kwargs: object) -> object:
            access = self._access(original, args, kwargs)
            if access is None:
                return await original(*args, **kwargs)

            async def make(arguments: dict[str, object]) -> object:
                with access.running():
                    return await access.make(arguments)

            return access.ended(await access.scope.acall(access.call, make))

        return amethod if inspect.iscoroutinefunction(original) else method

    def _access(
        self, original: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> "_Access | None":
        """Describes the call, or gives None if it is no step."""
        scope, outer = current(), _inside.get()
        # A store's methods call each other. An inner call is a step only if it is a write inside a read.
        if scope is None or (outer and not outer.safe):
            return None
        try:
            bound = inspect.signature(original).bind(*args, **kwargs)
        except TypeError:
            return None
        if outer and self.reads(original.__name__, bound.arguments):
            return None
        with describing(scope, original.__qualname__):
            return _Access(self, scope, original, bound)
        return None


class _Unwritten(dict[str, str]):
    """The stores that a run has opened itself, each with a write that was served and so did not reach it."""


class _Access:
    """One call of a store's method."""

    def __init__(
        self, methods: Methods, scope: Scope, original: Callable[..., object], bound: inspect.BoundArguments
    ) -> None:
        self.scope, self._original, self._bound, self._ran = scope, original, bound, False
        first, *self._parameters = (
            p for p in bound.signature.parameters.values() if p.name in bound.arguments
        )
        self._store = store = bound.arguments[first.name]
        for name, value in bound.arguments.items():
            if isinstance(value, Iterator):  # It can be read only once, and both we and the store need it.
                bound.arguments[name] = list(value)
        arguments, cls = by_name(self._parameters, bound.arguments), type(store)
        variable = variable_of(scope, store)
        label = f"{cls.__name__} {methods.label(store) or variable or ''}".strip()
        safe = methods.reads(original.__name__, arguments)
        self.call = Call(MEMORY, f"{cls.__name__}.{original.__name__}", arguments, safe=safe, target=label)
        self.call.data["store"] = label
        self._is_state = bool(kinds.parts_of(cls)) or is_user_class(cls)
        self._is_new = variable is None
        if self._is_state and not safe:
            self.call.function, self.call.receiver = _changes_the_store, store

    def make(self, arguments: dict[str, object]) -> Any:
        if arguments is not self.call.input:
            self._bound.arguments.update(as_arguments(self._parameters, arguments))
        return self._original(*self._bound.args, **self._bound.kwargs)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._ran = True
        scope, call = current(), self.call
        # A fork at the embedding call inside a write would run that write again. The guard cannot see a
        # store's native code, so the run is held here.
        if scope and not call.safe and scope.is_never_free and not self._is_state:
            scope.hold(call, "The fork point is inside this write to the real store.")
        token = _inside.set(call)
        try:
            yield
        finally:
            _inside.reset(token)

    def ended(self, result: T) -> T:
        """Warns when a real read may miss what a served write would have stored."""
        call, unwritten = self.call, self.scope.local(_Unwritten)
        if not call.safe and not self._ran and self._is_new and not self._is_state:
            unwritten[call.target] = call.name
        elif call.safe and self._ran and call.target in unwritten:
            write = unwritten[call.target]
            self.scope.warn(
                f"{call.name} reads a store that this run opened, and {write} was not run on it. "
                f"If the store started empty, pass rerun=[{write!r}], or fill it in a set-up cell."
            )
        return result
