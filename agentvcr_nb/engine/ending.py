"""How a run came out: its status, the call that ended it, and whether a replay arrived."""

import asyncio
import dataclasses
from typing import Any

from ..model.run import Divergence, Status
from ..model.state import Change
from ..state.build import Builder
from ..state.compare import differences
from ..state.heap import ROOT, entries
from ..state.names import assigned_first
from . import divergence, raised
from .call import HTTP, MODEL
from .log import Log
from .program import Program
from .run import Run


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
    chain = {(id(link), raised.describe(link)) for link in raised.chain(error)}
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
    tape = run.player.tape
    tape.next()
    left = (m.entry for m in tape.remaining() if m.what == "start" and m.entry)
    if (expected := next(left, None)) is None:
        return None
    what = f"the run raised {raised.describe(error)}" if error else "the run ended"
    return divergence.of_silence(tape.log, expected, what, run.recorder.snapshots.tracker.root)


def arrival(run: Run, program: Program, result: Any, error: BaseException | None) -> Divergence | None:
    """Compares the end of a replay with the end of its recording."""
    assert run.player
    log, root = run.player.tape.log, run.recorder.snapshots.tracker.root
    step = len(log.entries)
    now = raised.describe(error) if status_of(error) != "ok" and error else None
    then = log.finish.get("error")
    if log.row.status not in ("ok", "error"):
        return Divergence(step, "the status", log.row.status, status_of(error), divergence.hint(log, root))
    if then != now and not divergence.is_fresh(change := Change("the error", "changed", then, now)):
        return divergence.of_change(log, step, change, root)
    nodes = log.body(log.positions["finish"][-1]).get("result", [None])
    changes = differences(log.look(nodes, nodes[0]), divergence.as_recorded(result), "result")
    assigned = assigned_first(program.codes)
    for change in [*changes, *_variables(log, run.log, program.variables.get("__name__", "__main__"))]:
        name = change.path.partition("[")[0].partition(".")[0]
        # A float in a variable is as likely to be a reading of the monotonic clock, which is not taped.
        measured = name != "result" and type(change.before) is type(change.after) is float
        if divergence.is_fresh(change):
            continue
        if not measured and (name == "result" or name in assigned):
            return divergence.of_change(log, step, change, root)
        found = divergence.of_change(log, step, change, root)
        run.note(
            f"The replay made the same calls, but {change.path} ended as {found.got}, not {found.recorded}."
        )
        break
    return None


def _variables(recorded: Log, replay: Log, module: str) -> list[Change]:
    ends = []
    for log in (recorded, replay):
        with log.lock:
            nodes = log.nodes(len(log.events.heads) - 1)
            builder = Builder(nodes, log.events.text, log.trusted)
            names = entries(nodes, entries(nodes, entries(nodes, ROOT)["spaces"]).get(module))
            ends.append({name: builder.build(value) for name, value in names.items()})
    shared = ends[0].keys() & ends[1].keys()
    found = differences(*({name: value for name, value in end.items() if name in shared} for end in ends))
    return [change for change in found if type(change.before).__name__ != "Handle"]


def stored(found: Divergence | None) -> dict[str, Any]:
    return {"diverged": dataclasses.asdict(found)} if found else {}
