"""How a run came out: its status, the call that ended it, and whether a replay arrived."""

import asyncio
import contextlib
import re

from ..data.run import Divergence, Status
from ..data.state import Change, Handle
from ..data.step_kinds import HTTP, MODEL
from ..state.codec.decode import as_recorded
from ..state.codec.encode import document
from ..state.codec.heap import are_alike, variables_in
from ..state.compare import differences
from ..state.tracking.bytecode import assigned_first
from ..state.values.bulk import in_bulk
from ..state.values.opaque import TOO_LARGE
from ..tape.bodies import FinishBody
from ..tape.events import FinishEvent, StartEvent, StateEvent
from ..tape.log import Entry, Log
from . import exceptions
from .files import hint
from .modes import Mode
from .program import Program
from .recorder import now
from .replay import divergence
from .replay.player import Player
from .run import Run
from .sandbox.report import report
from .stop import Latch


def _status_of(error: BaseException | None) -> Status:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "ok"
    cut = isinstance(error, KeyboardInterrupt | asyncio.CancelledError | GeneratorExit)
    return "interrupted" if cut else "error"


def _failed_steps(run: Run, error: BaseException) -> list[int]:
    """The calls whose error ended the run. A resume starts at the first."""
    entries = run.log.entries
    chain = {(id(link), exceptions.describe(link)) for link in exceptions.chain(error)}
    raised = [f.step for f in run.failures if (f.id, f.text) in chain and not entries[f.step].head.entered]
    calls = [entry for entry in entries if not entry.head.entered]
    last = entries[raised[0]] if raised else None
    if last is None or last.kind not in (MODEL, HTTP):
        last = _refused_request(run.log, calls, last)
    return list(dict.fromkeys((_tries(calls, last) if last else []) + raised))


def _refused_request(log: Log, calls: list[Entry], inside: Entry | None) -> Entry | None:
    """An SDK turns a bad status into an exception of its own. That request is the last call of its lane."""
    bad = (e for e in reversed(calls) if e.kind in (MODEL, HTTP) and e.end.error and not e.end.cut)
    request = next(bad, None)
    if request is None or any(e.lane == request.lane for e in calls if e.index > request.index):
        return None
    return request if inside is None or inside in log.ancestors(request) else None


def _tries(calls: list[Entry], last: Entry) -> list[int]:
    """A failed request, and the SDK's failed tries of it just before."""
    tries: list[int] = []
    for entry in reversed([e for e in calls if e.lane == last.lane and e.index <= last.index]):
        if entry.head.key != last.head.key or not entry.end.error:
            break
        tries.insert(0, entry.index)
    return tries


def _unfinished(run: Run, player: Player, error: BaseException | None) -> Divergence | None:
    """Reports a program that has ended while the tape has calls left."""
    prefix = player.prefix
    prefix.next()
    left = (moment.entry for moment in prefix.remaining() if moment.what is StartEvent)
    if (expected := next(left, None)) is None:
        return None
    what = f"the run raised {exceptions.describe(error)}" if error else "the run ended"
    return divergence.of_silence(prefix.log, expected, what, run.recorder.variables.snapshots.tracker.root)


def _arrival(
    run: Run, log: Log, program: Program, result: object, error: BaseException | None
) -> Divergence | None:
    """Compares the end of a replay with the end of its recording."""
    step, root, status = len(log.entries), run.recorder.variables.snapshots.tracker.root, _status_of(error)

    def is_real(change: Change) -> bool:
        return not divergence.is_fresh(change, log, run.log)

    if log.row.status not in ("ok", "error"):
        return Divergence(step, "the status", log.row.status, status, divergence.hint(log, root))
    failure = exceptions.describe(error) if error and status != "ok" else None
    if log.error != failure and is_real(other := Change("the error", "changed", log.error, failure)):
        return divergence.of_change(log, step, other, root)
    changes = differences(log.look(log.finish_body().result), as_recorded(result), "result")
    if change := next(filter(is_real, changes), None):
        return divergence.of_change(log, step, change, root)
    # What the last statement assigns is a result too. Other variables may hold what is not taped,
    # such as a reading of the monotonic clock or the name of a temporary file.
    answers = assigned_first(program.codes[-1:]) if program.assigns_last else set()
    changed = list(filter(is_real, _changed_variables(log, run.log, program.module)))
    for change in changed:
        measured = type(change.before) is type(change.after) is float
        if re.split(r"[.\[]", change.path)[0] in answers and not measured:
            return divergence.of_change(log, step, change, root)
    if changed:
        found = divergence.of_change(log, step, changed[0], root)
        run.recorder.note(
            f"The replay made the same calls, but {found.path} ended as {found.got}, not {found.recorded}."
        )
    return None


def _changed_variables(recorded: Log, replay: Log, module: str) -> list[Change]:
    with recorded.lock, replay.lock, in_bulk():
        nodes = [log.last_nodes() for log in (recorded, replay)]
        old, new = (variables_in(each, module) for each in nodes)
        alike = {
            name for name in old.keys() & new.keys() if are_alike(nodes[0], old[name], nodes[1], new[name])
        }
        ends = [
            log.variables(each, module, alike) for log, each in zip((recorded, replay), nodes, strict=True)
        ]
    then, later = ({name: end[name] for name in ends[0] if name in ends[1]} for end in ends)
    # What a handle holds is a library's own, such as a checkpointer's bytes under fresh ids.
    found = differences(then, later, into=lambda value: not isinstance(value, Handle))
    return [change for change in found if not isinstance(change.before, Handle)]


def _check_the_end(
    run: Run, player: Player, program: Program, result: object, error: BaseException | None
) -> None:
    found = _unfinished(run, player, error)
    if found is None and run.plan.mode is Mode.REPLAY:
        found = _arrival(run, player.prefix.log, program, result, error)
    if found and run.plan.forks_where_it_differs:
        run.recorder.note(f"The run ended before step {found.step} of the recording, {found.recorded}.")
    elif found:
        run.control.latch_on(
            Latch("diverged", divergence=found, error=exceptions.describe(error) if error else None)
        )


def finish(run: Run, program: Program, result: object, error: BaseException | None) -> None:
    """Writes the last event."""
    control, recorder, row = run.control, run.recorder, run.log.row
    for callback in list(control.on_finish.values()):
        callback()
    if run.plan.sandbox:
        with recorder.shield("look at what the sandbox has refused"):
            report(recorder, run.plan, run.confiner.thrown_away())
    run.confiner.end()
    if run.files:
        run.files.finish()
    elif run.plan.tape is None:
        with recorder.shield("look at what the run has written"), contextlib.suppress(OSError):
            hint.suggest_files(recorder)
    if not control.latch:
        if run.plan.imported:
            run.plan.imported.end()
        recorder.look([])
        recorder.write(StateEvent(), state=True)
    for path in sorted(recorder.variables.snapshots.too_large):
        recorder.note(f"{path} is {TOO_LARGE}. vcr.configure sets the limit.")
        fix = "Raise the limit, with vcr.configure(max_array_bytes=...), max_value_bytes= or max_items=."
        recorder.problem("too large", f"{path} is {TOO_LARGE}.", fix)
    for name in recorder.variables.snapshots.partly_followed():
        message = f"{name} has too many parts to follow. Changes to some are neither seen nor rolled back."
        recorder.note(message)
        recorder.problem("too large", message, "If the agent changes it, make it in the recorded code.")
    if run.plan.mode is Mode.RECORD and (
        cost := recorder.burden.told(now() - row.started, recorder.writer.state_bytes)
    ):
        recorder.note(cost)
    for name in recorder.variables.snapshots.iterators():
        message = f"{name} is an iterator from before the run, and cannot be rewound."
        recorder.problem("handle", message, "Make it in the recorded code, or use a list.")
    for name in recorder.variables.snapshots.private_maps():
        message = f"{name} is a copy-on-write memory map, so its changes are neither seen nor rolled back."
        recorder.problem("handle", message, 'Open it with mode "r", or read it into an array.')
    reached = len(run.log.entries)
    if control.latch and control.latch.status != "blocked":
        reached -= 1  # the next call never came
    run.editor.close(reached=reached)
    if run.player and not control.latch and _status_of(error) != "interrupted":
        _check_the_end(run, run.player, program, result, error)
    head = FinishEvent(
        status=_status_of(error), skip=sorted(run.ledger.skipped), forked_at=row.forked_at, elapsed=0.0
    )
    body = FinishBody(result=document(result))
    if latch := control.latch:
        head.status, head.error, head.early, body.diverged = (
            latch.status,
            latch.error,
            latch.early,
            latch.divergence,
        )
    elif error and head.status != "ok":
        body.traceback = exceptions.formatted(error)
        head.error, head.failed = exceptions.describe(error), _failed_steps(run, error)
    head.elapsed = round(now() - row.started, 6)
    recorder.write(head, body, state=True)
    row.status, row.duration_s = head.status, head.elapsed
