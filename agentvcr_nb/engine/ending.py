"""How a run came out: its status, the call that ended it, and whether a replay arrived."""

import asyncio
import dataclasses
import re
from typing import Any

from ..data.run import Divergence, Status
from ..data.state import Change, Handle
from ..data.step_kinds import HTTP, MODEL
from ..state.codec.encode import document
from ..state.compare import differences
from ..state.tracking.bytecode import assigned_first
from ..state.values.opaque import TOO_LARGE
from ..tape.log import Log
from . import exceptions
from .program import Program
from .recording.recorder import now, without_empty
from .replay import divergence
from .rewind.variables import variables
from .run import Run
from .stop import Latch


def status_of(error: BaseException | None) -> Status:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "ok"
    cut = isinstance(error, KeyboardInterrupt | asyncio.CancelledError | GeneratorExit)
    return "interrupted" if cut else "error"


def failed_steps(run: Run, error: BaseException | None) -> list[int]:
    """The calls whose error ended the run. A resume starts at the first."""
    if error is None:
        return []
    entries_ = run.log.entries
    chain = {(id(link), exceptions.describe(link)) for link in exceptions.chain(error)}
    found = [
        i for key, text, i in run.failures if (key, text) in chain and not entries_[i].head.get("entered")
    ]
    calls = [entry for entry in entries_ if not entry.head.get("entered")]
    # An SDK turns a bad status into an exception of its own, after its retries.
    last = entries_[found[0]] if found else None
    if last is None or last.kind not in (MODEL, HTTP):
        bad = (
            e
            for e in reversed(calls)
            if e.kind in (MODEL, HTTP) and e.end.get("error") and not e.end.get("cut")
        )
        candidate = next(bad, None)
        followed = candidate and any(e.lane == candidate.lane for e in calls if e.index > candidate.index)
        inside = last is None or (candidate and last in run.log.ancestors(candidate))
        last = candidate if candidate and not followed and inside else None
    tries: list[int] = []
    for entry in reversed([e for e in calls if last and e.lane == last.lane and e.index <= last.index]):
        if last is None or entry.head["key"] != last.head["key"] or not entry.end.get("error"):
            break
        tries.insert(0, entry.index)
    return list(dict.fromkeys(tries + found))


def unfinished(run: Run, error: BaseException | None) -> Divergence | None:
    """The program has ended while the tape has calls left."""
    assert run.player
    prefix = run.player.prefix
    prefix.next()
    left = (m.entry for m in prefix.remaining() if m.what == "start" and m.entry)
    if (expected := next(left, None)) is None:
        return None
    what = f"the run raised {exceptions.describe(error)}" if error else "the run ended"
    return divergence.of_silence(prefix.log, expected, what, run.recorder.snapshots.tracker.root)


def arrival(run: Run, program: Program, result: Any, error: BaseException | None) -> Divergence | None:
    """Compares the end of a replay with the end of its recording."""
    assert run.player
    log, root = run.player.prefix.log, run.recorder.snapshots.tracker.root
    step = len(log.entries)
    failure = exceptions.describe(error) if status_of(error) != "ok" and error else None
    then = log.finish.get("error")
    if log.row.status not in ("ok", "error"):
        return Divergence(step, "the status", log.row.status, status_of(error), divergence.hint(log, root))
    other = Change("the error", "changed", then, failure)
    if then != failure and not divergence.is_fresh(other):
        return divergence.of_change(log, step, other, root)
    nodes = log.body(log.positions["finish"][-1]).get("result", [None])
    changes = differences(log.look(nodes, nodes[0]), divergence.as_recorded(result), "result")
    if change := next((change for change in changes if not divergence.is_fresh(change)), None):
        return divergence.of_change(log, step, change, root)
    # What the last statement assigns is a result too. Other variables may hold what is not taped,
    # such as a reading of the monotonic clock or the name of a temporary file.
    answers = assigned_first(program.codes[-1:]) if program.assigns_last else set()
    module = program.variables.get("__name__", "__main__")
    changed = [change for change in _variables(log, run.log, module) if not divergence.is_fresh(change)]
    for change in changed:
        measured = type(change.before) is type(change.after) is float
        if re.split(r"[.\[]", change.path)[0] in answers and not measured:
            return divergence.of_change(log, step, change, root)
    if changed:
        found = divergence.of_change(log, step, changed[0], root)
        run.note(
            f"The replay made the same calls, but {found.path} ended as {found.got}, not {found.recorded}."
        )
    return None


def _variables(recorded: Log, replay: Log, module: str) -> list[Change]:
    ends = []
    for log in (recorded, replay):
        with log.lock:
            ends.append(variables(log, log.nodes(len(log.events.heads) - 1), module))
    then, later = ({name: end[name] for name in ends[0] if name in ends[1]} for end in ends)
    # What a handle holds is a library's own, such as a checkpointer's bytes under fresh ids.
    found = differences(then, later, into=lambda value: not isinstance(value, Handle))
    return [change for change in found if not isinstance(change.before, Handle)]


def _stored(found: Divergence | None) -> dict[str, Any]:
    return {"diverged": dataclasses.asdict(found)} if found else {}


def finish(run: Run, program: Program, result: Any, error: BaseException | None) -> None:
    """Writes the last event."""
    player = run.player
    for callback in list(run.on_finish.values()):
        callback()
    if not run.latch:
        run.recorder.look([])
        run.recorder.write({"e": "state"}, state=True)
    for path in sorted(run.recorder.snapshots.too_large):
        run.note(f"{path} is {TOO_LARGE}. vcr.configure sets the limit.")
    run.editor.close(reached=len(run.log.entries) - bool(run.latch and run.latch.status != "blocked"))
    if player and not run.latch and status_of(error) != "interrupted":
        found = unfinished(run, error)
        if found is None and not player.forks and not run.plan.lenient and run.plan.checks_end:
            found = arrival(run, program, result, error)
        if found and run.plan.lenient:
            run.note(f"The run ended before step {found.step} of the recording, {found.recorded}.")
        elif found:
            run.latch_on(
                Latch("diverged", divergence=found, error=exceptions.describe(error) if error else None)
            )
    latch, row = run.latch, run.log.row
    status = latch.status if latch else status_of(error)
    failure = error if status in ("error", "interrupted") and not latch else None
    body = {"result": document(result), **_stored(latch.divergence if latch else None)}
    if failure:
        body["traceback"] = exceptions.formatted(failure)
    head = {
        "status": status,
        "error": latch.error if latch else failure and exceptions.describe(failure),
        "failed": failed_steps(run, failure) or None,
        "early": latch and latch.early,
        "skip": sorted(run.plan.skip) or None,
        "at": row.forked_at,
        "d": round(now() - row.started, 6),
    }
    run.recorder.write({"e": "finish", **without_empty(head)}, body, state=True)
    row.status, row.duration_s = status, head["d"]  # type: ignore[assignment]
