"""Refuses the fork arguments that would let an experiment have a side effect.

One fork with `allow=` runs a call once. Twenty forks of a model that words the call differently each
time would run it twenty times, and two that run side by side could not even see the other's twin.
"""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ..data.step_kinds import MEMORY, TOOL
from ..errors import EditError
from ..runner import options
from ..tape.log import Log

_INSTEAD = (
    "Give it a stub with stubs=, or mark it @vcr.tool(safe=True) if it only reads. To really run it, make "
    "one trace.fork(..., allow=[...]) first: every later fork that makes the same call is served its result."
)


def check_harmless(logs: Log | Sequence[Log], given: Mapping[str, object]) -> None:
    read = options.read(dict(given))
    if read.allow or read.approve:
        argument = f"allow={list(read.allow)}" if read.allow else "approve=True"
        raise EditError(f"{argument} is refused here: each fork could repeat the side effect. {_INSTEAD}")
    if not read.rerun:
        return
    entries = [entry for log in ([logs] if isinstance(logs, Log) else logs) for entry in log.entries]
    calls = [entry for entry in entries if entry.kind in (TOOL, MEMORY)]
    safe = {entry.name for entry in calls} - {entry.name for entry in entries if entry.head.unsafe}
    for name in read.rerun:
        if name not in safe:
            raise EditError(
                f"rerun=[{name!r}] is refused here: the recording has no safe call of that name, so "
                "each fork could repeat a side effect. If it only reads, mark it @vcr.tool(safe=True), and "
                "record again."
            )


def check_names(given: Mapping[str, object], taken: tuple[str, ...], advice: str) -> None:
    """`advice` is for an argument that `fork` has, and that is not `taken`."""
    for name in given.keys() - {*taken, "allow", "approve"}:
        if name in (field.name for field in fields(options.Options)):
            raise EditError(f"{name}= {advice}")
        near = difflib.get_close_matches(name, taken, n=1)
        hint = f"Did you mean {near[0]}=?" if near else f"The options are: {', '.join(taken)}."
        raise EditError(f"There is no argument {name}=. {hint}")


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise EditError(f"{name}= takes a whole number above 0, not {value!r}.")
