"""Records one call of a tracked function. The caller gets what the function gives, as it gives it."""

import contextlib
from collections.abc import AsyncGenerator, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from ..engine.calls.streams import astepwise, stepwise
from ..engine.frames import bottom
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..engine.scope import Scope, within
from ..errors import warn
from ..store.locate import open_store
from . import launch, programs


@dataclass
class Tracked:
    function: Any
    style: str
    name: str
    tools: list[str]


@dataclass
class _Call:
    scope: Scope | None = None
    result: Any = None


def _begin(tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Operation | None:
    try:
        plan = Plan(open_store(), tracked.name, "track", tracked.tools)
        return launch.begin(programs.call(tracked.function, tracked.style, args, kwargs), plan)
    except Exception as error:
        with contextlib.suppress(Exception):
            warn(f"This call of {tracked.name} is not recorded: {error}")
        return None


@contextlib.contextmanager
def _recorded(tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[_Call]:
    started = _begin(tracked, args, kwargs)
    call, failure = _Call(started.run.scope if started else None), None
    try:
        yield call
    except BaseException as error:
        failure = error
        raise
    finally:
        if started:
            started.close(call.result, failure)


@bottom
def _plain(tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with _recorded(tracked, args, kwargs) as call, within(call.scope):
        call.result = tracked.function(*args, **kwargs)
    return call.result


@bottom
async def _coroutine(tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with _recorded(tracked, args, kwargs) as call, within(call.scope):
        call.result = await tracked.function(*args, **kwargs)
    return call.result


@bottom
def _generator(tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Generator[Any, Any, Any]:
    with _recorded(tracked, args, kwargs) as call:
        call.result = []
        inner = tracked.function(*args, **kwargs)
        return (yield from stepwise(inner, call.scope, call.result.append))


@bottom
async def _async_generator(
    tracked: Tracked, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> AsyncGenerator[Any, Any]:
    with _recorded(tracked, args, kwargs) as call:
        call.result = []
        async with contextlib.aclosing(
            astepwise(tracked.function(*args, **kwargs), call.scope, call.result.append)
        ) as items:
            async for item in items:
                yield item


STYLES: dict[str, Any] = {
    "plain": _plain,
    "coroutine": _coroutine,
    "generator": _generator,
    "async generator": _async_generator,
}
