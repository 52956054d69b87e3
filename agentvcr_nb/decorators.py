"""Marks what cannot be found automatically. Outside a run, `tool`, `memory` and `llm` do nothing."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from .capture.local_models import LocalModelCall
from .data.step_kinds import AGENT, MEMORY, MODEL, TOOL
from .engine import context, exceptions
from .engine.call import Call
from .engine.hooks.swap import style_of
from .engine.tools.functions import MARK, Callee, marked
from .errors import VCRError
from .runner import tracked_calls
from .state.values import usercode
from .workspace import roots

F = TypeVar("F", bound=Callable[..., Any])
_READS = {"get", "read", "search", "query", "recall", "retrieve", "load", "lookup", "find", "fetch", "list"}
_ALSO_WRITES = {"or", "and", "then"}


def _wrapped(function: Any, call: Callable[[tuple[Any, ...], dict[str, Any]], Any]) -> Any:
    """A function of the same kind that hands its calls to `call`, and leaves no frame in a traceback."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(args, kwargs)
        except BaseException as error:
            exceptions.tidy(error)
            raise

    def generator(*args: Any, **kwargs: Any) -> Any:
        try:
            return (yield from call(args, kwargs))
        except BaseException as error:
            exceptions.tidy(error)
            raise

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call(args, kwargs)
        except BaseException as error:
            exceptions.tidy(error)
            raise

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        try:
            async with contextlib.aclosing(call(args, kwargs)) as items:
                async for item in items:
                    yield item
        except BaseException as error:
            exceptions.tidy(error)
            raise

    kinds = {
        "plain": plain,
        "generator": generator,
        "coroutine": coroutine,
        "async generator": async_generator,
    }
    wrapper = functools.wraps(function)(kinds[style_of(function)])
    setattr(wrapper, MARK, function)
    return wrapper


def _marking(decorator: str, function: Any, mark: Callable[[Any], Any]) -> Any:
    """Lets a decorator be used with and without arguments, and above `@staticmethod` and `@classmethod`."""
    if function is None:
        return lambda function: _marking(decorator, function, mark)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(mark(function.__func__))
    if not inspect.isroutine(function) and not isinstance(
        function, functools.partial | functools._lru_cache_wrapper
    ):
        raise VCRError(
            f"@vcr.{decorator} takes a function, not {type(function).__name__}. "
            "Put it directly above the def, under any other decorator, and give its options by name."
        )
    return mark(function)


def _step(function: Any, describe: Callable[..., Call], outside: Any = None, **fields: Any) -> Any:
    callee = Callee(function, describe, **fields)
    if callee.defers:
        raise VCRError(
            f"{fields['name']} is a plain wrapper around a coroutine or a generator. "
            "Put the vcr decorator directly above the def."
        )
    with contextlib.suppress(TypeError):
        marked.add(function)

    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if found := context.current():
            return callee.drive(found, function, args, kwargs)
        if outside and not context.of_plumbing():
            return outside(args, kwargs)
        return function(*args, **kwargs)

    wrapper = _wrapped(function, call)
    # For a framework's adapter, which sees the call first.
    wrapper.__agentvcr_fields__ = fields
    return wrapper


def _name(function: Any, name: str | None) -> str:
    return name or getattr(function, "func", function).__name__


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, safe: bool = False, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, safe: bool = False, name: str | None = None) -> Any:
    """Makes each call a `tool_call` step. A `safe` tool has no side effect, and runs freely in a fork.

    >>> @vcr.tool(safe=True)
    ... def lookup_order(order_id): ...
    """
    return _marking("tool", function, lambda f: _step(f, Call, kind=TOOL, name=_name(f, name), safe=safe))


@overload
def memory(function: F, /) -> F: ...
@overload
def memory(*, safe: bool | None = None, name: str | None = None) -> Callable[[F], F]: ...
def memory(function: Any = None, /, *, safe: bool | None = None, name: str | None = None) -> Any:
    """Makes each call a `memory_call` step. On a class, it marks every public method.

    A read runs freely in a fork, and a write does not. A function is a read if its name starts with get,
    read, search, query, recall, retrieve, load, lookup, find, fetch or list. `safe` says it outright.
    """

    def mark(function: Any) -> Any:
        called = _name(function, name)
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", called).lower())
        reads = bool(words) and words[0] in _READS and _ALSO_WRITES.isdisjoint(words)
        owner = getattr(function, "__qualname__", "").rpartition(".")[0]
        data = {"store": owner or getattr(function, "__module__", "")}
        return _step(
            function, Call, kind=MEMORY, name=called, safe=reads if safe is None else safe, data=data
        )

    if isinstance(function, type):
        for attribute, member in list(vars(function).items()):
            public = inspect.isfunction(getattr(member, "__func__", member)) and not attribute.startswith("_")
            if public and not hasattr(getattr(member, "__func__", member), MARK):
                setattr(function, attribute, _marking("memory", member, mark))
        return function
    if function is None:
        return lambda function: memory(function, safe=safe, name=name)  # type: ignore[call-overload]
    return _marking("memory", function, mark)


@overload
def llm(function: F, /) -> F: ...
@overload
def llm(*, name: str | None = None) -> Callable[[F], F]: ...
def llm(function: Any = None, /, *, name: str | None = None) -> Any:
    """Makes each call an `llm_call` step: for a model that runs in this process. It is live in a fork.

    >>> @vcr.llm(name="smollm")
    ... def generate(messages, temperature=0.0): ...
    """

    def mark(function: Any) -> Any:
        called = _name(function, name)
        return _step(function, LocalModelCall, kind=MODEL, name=called, model=called, safe=True, opaque=True)

    return _marking("llm", function, mark)


@overload
def track(function: F, /) -> F: ...
@overload
def track(
    *,
    name: str | None = None,
    tools: list[str] | None = None,
    files: Sequence[roots.Given] | roots.Given = (),
) -> Callable[[F], F]: ...
def track(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    tools: list[str] | None = None,
    files: Sequence[roots.Given] | roots.Given = (),
) -> Any:
    """Records each call as a run, which `vcr.last()` then gives. Inside a run, a call is an `agent` step.

    `tools` names functions to record that no request offers, as `--tools` does. `files` is as `--files`.

    >>> @vcr.track
    ... def run_agent(task): ...
    """

    def mark(function: Any) -> Any:
        called, style = _name(function, name), style_of(function)
        if module := getattr(inspect.unwrap(function), "__module__", None):
            usercode.adopt(module)
        paths = roots.listed("files=", files)
        plan = functools.partial(tracked_calls.plan_for, called, tools or [], paths)
        tracked = tracked_calls.Tracked(function, style, called, plan, has_files=bool(paths))
        outside = functools.partial(tracked_calls.STYLES[style], tracked)
        return _step(function, Call, outside, kind=AGENT, name=called)

    return _marking("track", function, mark)
