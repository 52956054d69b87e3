"""Rule 4: says where a replay left its recording, and what the likely cause is."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...data.run import Divergence
from ...data.state import Change
from ...state import fresh
from ...state.codec.decode import as_recorded
from ...state.compare import differences
from ...state.previews import around_difference
from ...state.tracking.bytecode import same_code
from ...tape.log import Entry, Log
from ..call import Call
from ..recorder import now
from ..stop import NO_CAUSE

WAY_ON = "To go on from here with what is different, fork at this step."


Root = Mapping[str, Any]
"""The live root of the state. The hints look at its code, its variables and its environment."""


def is_fresh(change: Change, log: Log, replay: Log) -> bool:
    """Whether a replay differs only in an id or a time that a library drew. Those are not taped."""
    windows = [(log.row.started, log.row.started + (log.row.duration_s or 0)), (replay.row.started, now())]
    return fresh.is_fresh(change, windows)


def of_call(log: Log, expected: Entry | None, call: Call, root: Root) -> Divergence:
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


def of_change(log: Log, step: int, change: Change, root: Root) -> Divergence:
    recorded, got = around_difference(change.before, change.after)
    if change.change == "added":
        recorded = "nothing"
    elif change.change == "removed":
        got = "nothing"
    return Divergence(step, change.path, recorded, got, hint(log, root, change))


def of_silence(log: Log, expected: Entry | None, what: str, root: Root) -> Divergence:
    if expected is None:
        return Divergence(len(log.entries), "the order of calls", "the end of the run", what, hint(log, root))
    recorded = f"{expected.name}({log.preview(expected.started)})"
    return Divergence(expected.index, "the call", recorded, what, hint(log, root))


def hint(log: Log, root: Root, change: Change | None = None) -> str:
    causes = list(_causes(log, root, change)) or _own_writes(log) or [NO_CAUSE]
    return " ".join([*causes, WAY_ON])


def _own_writes(log: Log) -> list[str]:
    """What the recording did outside its steps is still there, as when a library keeps its memory on disk."""
    overwritten = [problem.message for problem in log.problems if problem.kind == "overwritten"]
    effects = [problem.message for problem in log.problems if problem.kind == "effect"]
    if effects and not overwritten:
        return ["The agent may be reading what the recording wrote outside its steps.", effects[0]]
    return overwritten[:2]


def _causes(log: Log, root: Root, change: Change | None) -> Iterator[str]:
    with log.lock:
        nodes = log.nodes(log.state_position(len(log.entries)))
        code, env = (log.texts(nodes, part) for part in ("code", "env"))
    changed = [
        name.partition(":")[2] for name, today in root["code"].items() if not same_code(code.get(name), today)
    ]
    if changed:
        yield f"The code of {', '.join(changed[:5])} has changed since the recording."
    if change is None:
        return
    before, after = str(change.before), str(change.after)
    for name, value in env.items():
        if value != root["env"].get(name) and len(value) > 1 and value in before:
            yield f"The environment variable {name} has changed."
    if fresh.is_fresh(change, fresh.ANY_TIME):
        yield "It looks like a time or an id. Only those that your own code draws are taped."
    elif sorted(re.findall(r"\w+", before)) == sorted(re.findall(r"\w+", after)) and before != after:
        yield "Only the order differs: the order of a set changes between processes. Use sorted()."
