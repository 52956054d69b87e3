"""Records one call of a tracked function. The caller gets what the function gives, as it gives it."""

import contextlib
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..engine.call import Arguments
from ..engine.calls.streams import as_it_is_now, astepwise, stepwise
from ..engine.context import Context, within
from ..engine.frames import bottom
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..errors import VCRError, warn
from ..store.locate import open_store
from ..tape.bodies import CallStyle
from ..tape.log import Log
from . import file_options, launch, programs
from .programs.functions import is_importing


@dataclass
class Tracked:
    """A function under `@vcr.track` or `--each`."""

    function: Callable[..., Any]
    style: CallStyle
    name: str
    plan: Callable[[], Plan]
    has_files: bool
    on_end: Callable[[Log], None] = lambda log: None
    run: Callable[..., Any] = field(init=False)
    """What is called. That is the function, unless a hook has taken the place of its code."""

    def __post_init__(self) -> None:
        self.run = self.function


def plan_for(name: str, tools: list[str], files: list[str]) -> Plan:
    return Plan(open_store(), name, "track", tools, file_options.of_a_recording(files))


@dataclass
class _Call:
    context: Context | None = None
    result: object = None


def _begin(tracked: Tracked, args: tuple[object, ...], kwargs: Arguments) -> Operation | None:
    if is_importing.get():
        raise VCRError(
            f"The run's module calls {tracked.name} when it is imported, which would pay and act again. "
            'Put that call under `if __name__ == "__main__":`.'
        )
    try:
        program = programs.call(tracked.function, tracked.style, args, kwargs)
        started = launch.begin(program, tracked.plan())
        started.on_close.append(lambda: tracked.on_end(started.run.log))
        return started
    except Exception as error:
        if tracked.has_files and isinstance(
            error, VCRError
        ):  # it must not work on files that a fork has rewound
            raise
        with contextlib.suppress(Exception):
            warn(f"This call of {tracked.name} is not recorded: {error}")
        return None


@contextlib.contextmanager
def _recorded(tracked: Tracked, args: tuple[object, ...], kwargs: Arguments) -> Iterator[_Call]:
    started = _begin(tracked, args, kwargs)
    call, failure = _Call(started.run.context if started else None), None
    try:
        yield call
    except BaseException as error:
        failure = error
        raise
    finally:
        if started:
            started.close(call.result, failure)


@bottom
def _plain(tracked: Tracked, args: tuple[object, ...], kwargs: Arguments) -> object:
    with _recorded(tracked, args, kwargs) as call, within(call.context):
        call.result = tracked.run(*args, **kwargs)
    return call.result


@bottom
async def _coroutine(tracked: Tracked, args: tuple[object, ...], kwargs: Arguments) -> object:
    with _recorded(tracked, args, kwargs) as call, within(call.context):
        call.result = await tracked.run(*args, **kwargs)
    return call.result


@bottom
def _generator(
    tracked: Tracked, args: tuple[object, ...], kwargs: Arguments
) -> Generator[object, object, object]:
    with _recorded(tracked, args, kwargs) as call:
        items: list[object] = []
        call.result = items
        inner = tracked.run(*args, **kwargs)
        return (yield from stepwise(inner, call.context, lambda item: items.append(as_it_is_now(item))))


@bottom
async def _async_generator(
    tracked: Tracked, args: tuple[object, ...], kwargs: Arguments
) -> AsyncGenerator[object, None]:
    with _recorded(tracked, args, kwargs) as call:
        items: list[object] = []
        call.result = items
        async with contextlib.aclosing(
            astepwise(
                tracked.run(*args, **kwargs), call.context, lambda item: items.append(as_it_is_now(item))
            )
        ) as passed:
            async for item in passed:
                yield item


STYLES: dict[CallStyle, Callable[[Tracked, tuple[object, ...], Arguments], object]] = {
    "plain": _plain,
    "coroutine": _coroutine,
    "generator": _generator,
    "async generator": _async_generator,
}
