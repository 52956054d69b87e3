"""Answers the requests that run no code."""

import os
from typing import Any, assert_never

from .. import stored_runs
from ..api.reports import diff, state, steps, why
from ..api.reports.answers import Next, Report
from ..api.reports.facts import facts
from ..api.reports.set_answers import NoteReport, RunsReport
from ..api.run_view import RunView
from ..errors import VCRError
from ..formats.masked import MaskedRun
from ..state.previews import brief, clip
from ..store.cells import BUILT_IN
from ..stored_runs import loading, sources
from ..trace import Trace
from ..traces import annotations
from ..traces.base import readable
from ..traces.recorded import RecordedRun
from . import selection
from .requests import Diff, Note, Problems, Reading, Runs, State, Steps, Why, Work

_MOST_FIELDS = 12
_WIDTH = 120
_SHOWN = ("id", "name", "status", "steps", "started", "parent", "forked_at", "result", "error", "cost_usd")


class Reader:
    """Finds runs, and reports on them. With `only_stored`, the name of a run is never taken for a file."""

    def __init__(self, store: str | None, *, only_stored: bool = False) -> None:
        self.store, self._only_stored = store, only_stored

    def trace(self, ref: str) -> Trace:
        if self._only_stored:
            found = (stored_runs.runs(self.store, **{column: ref})["id"] for column in ("id", "name"))
            ids = next((ids for ids in found if len(ids)), None)
            if ids is None:
                raise loading.unknown(ref, sources.of(self.store))
            ref = ids.iloc[-1]
        return stored_runs.load(ref, store=self.store)

    def lasting_name(self, ref: str, trace: Trace) -> str:
        """What finds this very run again, also when a newer one has taken its name."""
        is_a_file = not self._only_stored and ref not in (trace.id, trace.name) and os.path.exists(ref)
        return os.path.abspath(ref) if is_a_file else trace.id

    def _view(self, ref: str) -> tuple[RunView, str]:
        trace = self.trace(ref)
        run = readable(trace)
        if not isinstance(run, RecordedRun):  # another tool's trace may hold secrets
            run = MaskedRun(run, None, previews=False)
        return RunView(run), self.lasting_name(ref, trace)

    def answer(self, request: Reading) -> Report:
        if isinstance(request, Runs):
            return self._listed(request)
        view, ref = self._view(request.run)
        match request:
            case Steps(step=None, path=str()):
                raise VCRError("A path is a part of one step. Say which step, too.")
            case Steps(step=int() as index):
                return steps.one(view, ref, index, request.path, request.start)
            case Steps():
                return steps.listed(view, ref, request.search, request.start)
            case State():
                return state.state(view, ref, request.at, request.path, request.since, request.start)
            case Diff():
                other = request.other or view.run.parent
                if other is None:
                    raise VCRError(f"Run {view.run.id} is no branch. Name the other run to compare it with.")
                return diff.diff(view, ref, *self._view(other), request.start)
            case Why(value=None):
                return why.ending(view, ref)
            case Why():
                return why.origin(view, ref, str(request.value), request.start)
            case Problems():
                return why.check(view, ref, request.start)
        assert_never(request)

    def note(self, request: Note) -> NoteReport:
        """With nothing to add, it tells what the run has."""
        trace = self.trace(request.run)
        run = readable(trace)
        if request.step is not None:
            run.index(request.step, end=False)
        for name, value in request.scores.items():
            annotations.checked_score(name, value)
        if request.name is not None:
            annotations.rename(run, request.name)
        if request.text is not None:
            annotations.add_note(run, request.text, request.step)
        for name, value in request.scores.items():
            annotations.add_score(run, name, value, request.step)
        hint = Next("the runs that have notes", "runs", {"where": "notes != None", "forks": True})
        return NoteReport(facts(RunView(run)), next=[hint])

    def runs_of(self, request: Work) -> list[str]:
        """The runs that a request is about, as any process can find them."""
        refs = [request.run] if hasattr(request, "run") else request.runs
        named = [self.lasting_name(ref, self.trace(ref)) for ref in refs]
        where = getattr(request, "where", None)
        if named and not where:
            return list(dict.fromkeys(named))
        frame = selection.table(self.store, where, forks=bool(named))
        ended = frame["id"][~frame["status"].isin(["running", "paused"])]
        chosen = [run for run in ended if not named or run in named]
        if not chosen:
            raise VCRError("No recorded run matches." if where else "The store has no recorded run.")
        return chosen

    def _listed(self, request: Runs) -> RunsReport:
        frame = selection.table(self.store, request.where, forks=request.forks)
        stop = max(len(frame) - request.skip, 0)
        page = frame.iloc[max(stop - request.last, 0) : stop]
        own = [column for column in page.columns if column not in BUILT_IN and page[column].notna().any()]
        rows = selection.records(page, [*_SHOWN, "notes", *own[:_MOST_FIELDS]])
        shown = [{name: _short(value) for name, value in row.items() if value is not None} for row in rows]
        report = RunsReport(selection.location(self.store), len(frame), len(frame) - stop, shown)
        if stop > len(page):
            asked = {"where": request.where or None, "forks": request.forks, "last": request.last}
            report.next.append(Next("the older runs", "runs", asked | {"skip": request.skip + len(page)}))
        if failed := [row for row in rows if row["status"] != "ok"]:
            report.next.append(Next("why the last that is not ok ended", "why", {"run": failed[-1]["id"]}))
        elif rows:
            report.next.append(Next("the steps of the last", "steps", {"run": rows[-1]["id"]}))
        if len(frame) > 3:
            asked = {"where": request.where or None, "check": "status == 'ok'"}
            report.next.append(Next("what bad runs share; say what a good one is", "contrast", asked))
        return report


def _short(value: Any) -> object:
    if isinstance(value, str):
        return clip(value, _WIDTH)
    return brief(value, _WIDTH) if isinstance(value, list | dict) else value
