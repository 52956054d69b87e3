"""Hooks the submission of a job to a pool. Its workers may be older than the run, which never saw them start.

A job for another process cannot be recorded, so the guard stops it. A job for a thread is the run's work.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..engine import Patches, Scope, Stop, check_effect, current


def _in_scope(scope: Scope, function: Callable[..., object]) -> Callable[..., object]:
    def job(*args: object, **kwargs: object) -> object:
        try:
            with scope.lent_to_this_thread():
                return function(*args, **kwargs)
        except Stop:  # A `Stop` would end the worker, and the pool would wait for ever.
            raise RuntimeError("The run was stopped.") from None

    return job


def install(module: ModuleType, patches: Patches) -> None:
    threads = getattr(module, "ThreadPool", ())

    def hook(original: Callable[..., object]) -> Callable[..., object]:
        def submit(pool: object, /, *args: Any, **kwargs: Any) -> object:
            scope = current()
            if scope is None:
                return original(pool, *args, **kwargs)
            function: Any = args[0] if args else kwargs.get("func")
            if not isinstance(pool, threads):
                check_effect("subprocess", f"{type(pool).__name__}: {getattr(function, '__name__', 'a job')}")
            elif args:
                args = (_in_scope(scope, function), *args[1:])
            else:
                kwargs["func"] = _in_scope(scope, function)
            return original(pool, *args, **kwargs)

        return submit

    if hasattr(module, "Pool"):
        for method in ("apply_async", "_map_async", "imap", "imap_unordered"):
            patches.wrap(module.Pool, method, hook)
    else:
        patches.wrap(module.ProcessPoolExecutor, "submit", hook)
