"""Rule 4: says where a replay left its recording, and what the likely cause is."""

import datetime as dt
import functools
import re
from collections.abc import Iterator
from typing import Any

from ...data.json_values import map_text
from ...data.run import Divergence
from ...data.state import Change
from ...secrets.vault import vault
from ...state.codec.decode import Builder
from ...state.codec.encode import document
from ...state.codec.heap import ROOT, entries
from ...state.compare import differences
from ...state.previews import around_difference
from ...state.tracking.bytecode import same_code
from ...tape.log import Entry, Log
from ..call import Call

_FRESH = re.compile(
    r"[0-9a-f]{8}-[0-9a-f-]{27}|\b(0x)?[0-9a-f]{12,}\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*|\b1\d{9}(\.\d+)?\b"
)
_CACHED = type(functools.cache(len))
_TIMED = re.compile(r"time|duration|elapsed|latency|created|_at\b|_ms\b", re.IGNORECASE)


def as_recorded(value: Any) -> Any:
    """A live value as it would read from the store, so that the two can be compared."""
    nodes = map_text(document(value), vault.mask)
    return Builder(nodes, str, lambda: True).build(nodes[0])


def is_fresh(change: Change) -> bool:
    """An id or a time that a library drew. Those are not taped."""
    a, b = change.before, change.after
    if type(a) is str and type(b) is str:
        return _FRESH.sub("", a) == _FRESH.sub("", b)
    if type(a) is type(b) and isinstance(b, dt.datetime):
        # A day's slack, since a time with no zone may be in any.
        return abs(b.replace(tzinfo=None) - dt.datetime.now()) < dt.timedelta(days=1)
    if type(a) is type(b) and type(a).__name__ == "UUID":
        return True
    if type(a) is type(b) is int and b < 10**9 and not re.search(r"_(ms|ns)\b", change.path):
        return False  # a count, such as `times` or `timeout`
    return {type(a), type(b)} <= {int, float, dt.timedelta} and _TIMED.search(change.path) is not None


def of_call(log: Log, expected: Entry | None, call: Call, root: dict[str, Any]) -> Divergence:
    got = f"{call.name}({call.preview()})"
    if expected is None:
        return Divergence(len(log.entries), "the number of calls", "no further call", got, hint(log, root))
    recorded = f"{expected.name}({log.preview(expected.started)})"
    if (expected.kind, expected.name) != (call.kind, call.name):
        return Divergence(expected.index, "the call", recorded, got, hint(log, root))
    change = next(differences(log.input(expected), as_recorded(call.input)), None)
    if change is None:
        return Divergence(expected.index, "the target of the call", recorded, got, hint(log, root))
    return of_change(log, expected.index, change, root)


def of_change(log: Log, step: int, change: Change, root: dict[str, Any]) -> Divergence:
    recorded, got = around_difference(change.before, change.after)
    recorded, got = (
        "nothing" if change.change == "added" else recorded,
        "nothing" if change.change == "removed" else got,
    )
    return Divergence(step, change.path, recorded, got, hint(log, root, change))


def of_silence(log: Log, expected: Entry | None, what: str, root: dict[str, Any]) -> Divergence:
    if expected is None:
        return Divergence(len(log.entries), "the order of calls", "the end of the run", what, hint(log, root))
    recorded = f"{expected.name}({log.preview(expected.started)})"
    return Divergence(expected.index, "the call", recorded, what, hint(log, root))


def hint(log: Log, root: dict[str, Any], change: Change | None = None) -> str:
    causes = list(_causes(log, root, change)) or [
        "The agent read something that is not recorded: a file, a live handle, or an id that a library drew."
    ]
    return " ".join([*causes, "To go on from here with what is different, fork at this step."])


def _causes(log: Log, root: dict[str, Any], change: Change | None) -> Iterator[str]:
    with log.lock:
        nodes = log.nodes(log.state_position(len(log.entries)))
        code, env = (entries(nodes, entries(nodes, ROOT)[part]) for part in ("code", "env"))
    changed = [
        name.partition(":")[2] for name, now in root["code"].items() if not same_code(code.get(name), now)
    ]
    if changed:
        yield f"The code of {', '.join(changed[:5])} has changed since the recording."
    for space in root["spaces"].values():
        for name in space.names:
            if type(cached := space.values.get(name)) is _CACHED and cached.cache_info().currsize:
                yield f"{name} caches its results, and a cache is not rewound: try {name}.cache_clear()."
    if change is None:
        return
    before, after = str(change.before), str(change.after)
    for name, stored in env.items():
        if (value := log.events.text(stored)) != root["env"].get(name) and len(value) > 1 and value in before:
            yield f"The environment variable {name} has changed."
    if is_fresh(change):
        yield "It looks like a time or an id. Only those that your own code draws are taped."
    elif sorted(re.findall(r"\w+", before)) == sorted(re.findall(r"\w+", after)) and before != after:
        yield "Only the order differs: the order of a set changes between processes. Use sorted()."
