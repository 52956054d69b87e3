"""Pools whose workers may be older than the run, so that starting them showed it nothing.

A job for another process cannot be recorded, so the guard stops it. A job for a thread is the run's work.
"""

from types import ModuleType
from typing import Any

from ..engine import Patches, Scope, Stop, check_effect, current


def _carried(scope: Scope, function: Any) -> Any:
    def job(*args: Any, **kwargs: Any) -> Any:
        try:
            with scope.lent_to_this_thread():
                return function(*args, **kwargs)
        except Stop:  # it would end the worker, and the pool would wait for ever
            raise RuntimeError("The run was stopped.") from None

    return job


def install(module: ModuleType, patches: Patches) -> None:
    threads = getattr(module, "ThreadPool", ())

    def hook(original: Any) -> Any:
        def submit(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
            scope = current()
            function = args[0] if args else kwargs.get("func")
            if scope and not isinstance(pool, threads):
                check_effect("subprocess", f"{type(pool).__name__}: {getattr(function, '__name__', 'a job')}")
            elif scope and args:
                args = (_carried(scope, function), *args[1:])
            elif scope:
                kwargs["func"] = _carried(scope, function)
            return original(pool, *args, **kwargs)

        return submit

    if hasattr(module, "Pool"):
        for method in ("apply_async", "_map_async", "imap", "imap_unordered"):
            patches.wrap(module.Pool, method, hook)
    else:
        patches.wrap(module.ProcessPoolExecutor, "submit", hook)
