"""Reads a run that stopped, and the runs that went on from there, as one branch.

Each approval makes a run of its own. To the user those are one branch of the run that they forked.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..data.step import Step
from ..errors import StoreError
from ..state.compare import same
from ..store.store import Store
from ..tape.log import Log
from ..traces import catalog
from ..traces.base import ReadableRun
from ..traces.recorded import RecordedRun
from .run_view import RunView


class Counterpart(NamedTuple):
    """The call that an earlier run made in the place of a held one."""

    run: ReadableRun
    step: Step


def goes_on_from(child: ReadableRun, parent: ReadableRun) -> bool:
    """Whether the child takes up the parent's held call, and is no experiment beside it."""
    if not (isinstance(child, RecordedRun) and isinstance(parent, RecordedRun)) or child.parent != parent.id:
        return False
    if parent.status not in ("blocked", "paused") or not (held := parent.log.held):
        return False
    begin = child.log.begin_body()
    has_a_new_sandbox = len(begin.sandbox) > len(parent.log.begin_body().sandbox)
    takes_it_up = "resuming" in begin.modes or bool(begin.permits.approve) or has_a_new_sandbox
    return takes_it_up and child.log.begin.forked_at == held.index


def is_an_approval(run: ReadableRun) -> bool:
    """Whether the run was started with leave to really make a call."""
    if not isinstance(run, RecordedRun):
        return False
    permits = run.log.begin_body().permits
    return bool(permits.approve or permits.allow or permits.rerun)


def ancestors(run: ReadableRun) -> Iterator[ReadableRun]:
    """The parent first. They end early where one has been pruned."""
    seen = {run.id}
    while isinstance(run, RecordedRun) and run.parent and run.parent not in seen:
        seen.add(run.parent)
        try:
            run = RecordedRun(catalog.parent_of(run.log))
        except StoreError:
            return
        yield run


class Branch(NamedTuple):
    """A run with the stopped runs that it goes on from."""

    runs: list[ReadableRun]
    """The run itself is first."""
    origin: ReadableRun | None
    """The run that the first of them was forked from."""

    @property
    def name(self) -> str | None:
        return next(filter(None, (run.name for run in self.runs)), None)

    @property
    def forked_at(self) -> int | None:
        return self.runs[-1].forked_at

    @property
    def approvals(self) -> int:
        return sum(isinstance(r, RecordedRun) and bool(r.log.begin_body().permits.approve) for r in self.runs)


def branch_of(run: ReadableRun, earlier: Iterator[ReadableRun] | None = None) -> Branch:
    """`earlier` has the run's ancestors, where they are at hand. A recording is never part of a branch."""
    runs = [run]
    for parent in ancestors(run) if earlier is None else earlier:
        if parent.parent is None or not goes_on_from(runs[-1], parent):
            return Branch(runs, parent)
        runs.append(parent)
    return Branch(runs, None)


def sequels(run: ReadableRun) -> list[RecordedRun]:
    """The runs that have gone on from this one's held call, the oldest first."""
    if not isinstance(run, RecordedRun):
        return []
    children = map(RecordedRun, catalog.related(run.log, lambda row: row.parent == run.id))
    return [child for child in children if goes_on_from(child, run) and not child.log.stopped_early]


def progress_of_the_tree(run: ReadableRun) -> list[tuple[str, str, int]]:
    """It differs whenever a relative has started, ended or made an effect. No run is opened."""
    log: Log | None = run.log if isinstance(run, RecordedRun) else None
    if log is None or not isinstance(log.home, Store):
        return []
    return [(row.id, row.status, row.effects) for row in log.home.rows(tree=log.row.tree)]


def counterpart(view: RunView, index: int) -> Counterpart | None:
    """None unless the step is held. An equal call is preferred to the one that came at the same turn."""
    held = view.held
    if held is None or index >= len(view.steps) or view.look(view.steps[index]) != "held":
        return None
    turn = sum(step.name == held.name for step in view.steps[:index])
    for run in ancestors(view.run):
        calls = [step for step in run if step.name == held.name and step.duration_s is not None]
        if later := [step for step in calls[turn:] if not step.error]:
            return Counterpart(run, next((s for s in later if same(s.input, held.input)), later[0]))
    for run in (view.run, *ancestors(view.run)):
        if ended := [s for s in run if s.name == held.name and s.duration_s is not None and not s.error]:
            return Counterpart(run, ended[-1])
    return None
