"""The object that users hold. It delegates."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Never, overload

from .data.check import Check
from .data.notes import Note, Score
from .data.run import Divergence, Edit, Held, Status
from .data.state import State
from .data.step import Retry, Step
from .errors import VCRError
from .runner import branching
from .runner.file_options import FileEdits
from .runner.options import Names
from .state.values.contents import MISSING
from .tape.log import Log
from .traces import annotations as noting
from .traces import files, saving
from .traces.base import At, ReadableRun, RunHolder
from .traces.joined import JoinedRun
from .traces.recorded import RecordedRun

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from .analysis.diff import Diff
    from .analysis.provenance import Provenance
    from .analysis.query import Query
    from .analysis.summary import Summary
    from .experiments.finding import Finding
    from .experiments.pickling import Setup
    from .experiments.sweep import Sweep
    from .views.editor import StateEditor
    from .views.timeline import Timeline


def _retry(step: Step, client: object, edits: dict[str, Any]) -> Retry:
    from .retry.resend import retry

    return retry(step, client, edits)


def _state_as_json(state: State) -> str:
    from .formats.writers.typed import state_as_json

    return state_as_json(state)


Step._retry = _retry
State._to_json = _state_as_json


def _given(method: Callable[..., object], arguments: Mapping[str, Any], *skipped: str) -> dict[str, Any]:
    """The keyword arguments that the caller has set. Unknown ones stay, so that the error can name them."""
    defaults = method.__kwdefaults__ or {}
    chosen = {
        name: arguments[name]
        for name, default in defaults.items()
        if name not in skipped and arguments[name] is not default
    }
    return {**chosen, **arguments["unknown"]}


class Trace(RunHolder):
    """One run of an agent: recorded, forked or imported. A finished trace never changes.

    Get one from `%%record`, `vcr.last()` or `vcr.load()`.

    >>> trace[2].input
    >>> branch = trace.fork(2, state={"policy['limit']": 50})
    """

    def __init__(self, run: ReadableRun, label: str | None = None) -> None:
        super().__init__(run)
        self._label = label
        self._widget: Timeline | None = None

    @classmethod
    def _of(cls, log: Log) -> Trace:
        return cls(RecordedRun(log))

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"A trace keeps no attribute that is set on it, so {name!r} would be lost. Use "
                f"trace.note(text), trace.score({name!r}, value) or trace.rename(name)."
            )
        super().__setattr__(name, value)

    # What it is.

    @property
    def id(self) -> str:
        """What `vcr.load` finds it by."""
        return self._run.id

    @property
    def name(self) -> str | None:
        """The name from `rename`, or else the one that it was recorded under. A new branch has none."""
        return self._run.name

    @property
    def status(self) -> Status:
        """`running`, `paused`, `ok`, `error`, `interrupted`, `blocked` or `diverged`."""
        return self._run.status

    @property
    def result(self) -> Any:
        """A copy of the cell's last expression, or of what the tracked function returned."""
        return self._run.result

    @property
    def error(self) -> str | None:
        """`Type: message` of the exception that ended the run."""
        return self._run.error

    @property
    def parent(self) -> str | None:
        """The id of the run that this one was forked from."""
        return self._run.parent

    @property
    def forked_at(self) -> int | None:
        """The first step that was not simply replayed."""
        return self._run.forked_at

    @property
    def edits(self) -> list[Edit]:
        """Who changed what, when, and from what to what, inherited edits included."""
        return self._run.edits

    @property
    def blocked(self) -> Held | None:
        """The call at which the run is blocked or paused, with its `name` and `input`. It has not run."""
        return self._run.blocked

    @property
    def divergence(self) -> Divergence | None:
        """Where a diverged run left its recording: `step`, `path`, `recorded`, `got` and a `hint`."""
        return self._run.divergence

    @property
    def warnings(self) -> list[str]:
        """What the run warned of."""
        return self._run.warnings

    def check(self) -> Check:
        """What was found while recording that could make a replay wrong, or stop it. It runs nothing.

        >>> for problem in trace.check().problems:
        ...     print(problem.kind, problem.steps, problem.message, problem.fix)
        """
        return self._recording().check()

    @property
    def started(self) -> datetime | None:
        """When it started, in UTC."""
        return self._run.started

    @property
    def duration_s(self) -> float | None:
        """How long it took. None while it runs."""
        return self._run.duration_s

    def __len__(self) -> int:
        return len(self._run)

    def __bool__(self) -> bool:
        return True

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self._run[at] for at in range(len(self))[index]]
        return self._run[index]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._run)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    # What people say of it. That stands beside the run, lasts, and travels in its `.avcr` file.

    @property
    def notes(self) -> list[Note]:
        """Each has `text`, `step`, `who` and `when`."""
        return self._run.notes

    @property
    def scores(self) -> list[Score]:
        """Each has `name`, `value`, `step`, `who` and `when`."""
        return self._run.scores

    def note(self, text: str, step: At | None = None) -> None:
        """Adds a note to the run, or to one step.

        >>> trace.note("The limit is not in the prompt", step=2)
        """
        noting.add_note(self._run, text, step)

    def remove_note(self, note: Note) -> None:
        """Removes one of `notes`."""
        noting.remove_note(self._run, note)

    def score(self, name: str, value: float | str | None, step: At | None = None) -> None:
        """Scores the run or one step, in place of any score of that name. None removes it.

        A run's scores are columns of `vcr.runs()`.
        """
        noting.add_score(self._run, name, value, step)

    def rename(self, name: str | None) -> None:
        """Gives the run or the branch a name, by which `vcr.load` finds it. None takes that away."""
        noting.rename(self._run, name)

    # Look.

    @property
    def df(self) -> pd.DataFrame:
        """One row per step, with short previews in place of payloads."""
        from .analysis import tables

        return tables.steps_frame(self._run)

    def to_df(self, table: str = "steps") -> pd.DataFrame:
        """`"steps"` with full payloads, `"messages"`, `"changes"`, `"files"`, or the tree's `"effects"`."""
        from .analysis import tables

        return tables.table(self._run, table)

    def where(self, /, **fields: object) -> Query:
        """The steps whose fields have these values.

        >>> trace.where(kind="tool_call").by(lambda step: step.error).first()
        """
        from .analysis.query import Query

        return Query(self._run).where(**fields)

    def search(self, text: str) -> Query:
        """The steps whose payloads hold the text, in any letter case."""
        return self.where().search(text)

    def state_at(self, at: At) -> State:
        """The variables just before a step, or at a time. `len(trace)` is the end.

        A naive time is local time in a recording and UTC in an imported run. A warning says which.
        """
        return self._run.state_at(at)

    def state_diff(self, i: At, j: At) -> pd.DataFrame:
        """How `state_at(j)` differs from `state_at(i)`."""
        from .analysis import tables

        return tables.state_diff(self._run, i, j)

    def files_at(self, at: At) -> Mapping[str, bytes]:
        """The files under `--files` just before a step, by their paths. `len(trace)` is the end.

        >>> trace.files_at(3)["repo/calc.py"].decode()
        """
        run = self._recording()
        return files.FilesAt(files.history_of(run.log), run.index(at))

    def files_diff(self, i: At, j: At) -> pd.DataFrame:
        """How `files_at(j)` differs from `files_at(i)`: each `path`, its `change` and a unified `diff`."""
        from .analysis import tables

        return tables.files_diff(self._run, i, j)

    def checkout(
        self, at: At, folder: str | os.PathLike[str], *, secrets: Mapping[str, str] | None = None
    ) -> Path:
        """Writes the files as they were just before a step into a new folder. `secrets` is as in `fork`."""
        run, path = self._recording(), Path(folder).expanduser()
        branching.check_out(run, at, path, secrets)
        return path

    def history(self, path: str) -> pd.DataFrame:
        """Each value that a state path had, with the first step that saw it."""
        from .analysis import tables

        return tables.history(self._run, path)

    def diff(self, other: Trace) -> Diff:
        """The two runs side by side. `.first` is the index of their first difference, or None."""
        from .analysis.diff import diff

        return diff(self, other)

    def summary(self) -> Summary:
        """Counts by kind, duration, tokens, cost, errors, and what looks wrong."""
        from .analysis.summary import summarize

        return summarize(self._run)

    def provenance(self, value: object) -> Provenance:
        """Where a value first appeared, and the steps that it passed through."""
        from .analysis.provenance import Provenance

        return Provenance(self._run, value, self._tagged)

    def joined(self) -> Trace:
        """This run with the runs that its calls caused in other processes, nested under those calls.

        It is for looking at, and has step indexes of its own. See `vcr.traceparent`.
        """
        if not isinstance(self._run, RecordedRun):
            return self
        return Trace(JoinedRun(self._run), f"{self._variable()}.joined()")

    def timeline(self) -> Timeline:
        """The widget. Its `step` is the selected step, to read and to set."""
        if self._widget is None:
            from .views.timeline import Timeline

            self._widget = Timeline(self, label=self._variable())
        return self._widget

    def editor(self, at: int) -> StateEditor:
        """The timeline's editor alone, on one step."""
        from .views.editor import StateEditor

        return StateEditor(self, at, label=self._variable())

    def flame(self, by: str = "time") -> Figure:
        """Where the `"time"`, the `"tokens"` or the `"cost"` went."""
        from .views.figures.flame import flame

        return flame(self._run, by)

    def graph(self, *, start: int | None = None, steps: int = 1000) -> Figure:
        """The call graph, with data flow and branches."""
        from .views.figures.graph import graph

        return graph(self._run, start=start, steps=steps)

    def growth(self) -> Figure:
        """The size of the context, and the cost, over the run."""
        from .views.figures.growth import growth

        return growth(self._run)

    def save(self, file: str | os.PathLike[str], *, state: bool = True) -> Path:
        """Writes one portable `.avcr` file, which `vcr.load` opens, and says what it holds.

        With `state=False` it has the calls and no variables, so it can be looked at but not forked.
        """
        path = Path(file).expanduser()
        if not isinstance(self._run, RecordedRun | JoinedRun):
            raise VCRError('An imported run has no tape to save. export("run.jsonl") keeps all of it.')
        path = path if path.suffix else path.with_suffix(".avcr")
        saving.save(self._recording().log, path, state=state)
        return path

    def export(self, file: str | os.PathLike[str], *, mask: Callable[[str], str] | None = None) -> Path:
        """Writes the format that the extension names. `mask` changes each text on the way."""
        from . import formats

        if Path(file).suffix.lower() != ".avcr":
            return formats.export(self._run, file, mask=mask)
        if mask is None or not isinstance(self._run, RecordedRun):
            return self.save(file)
        saving.save(self._run.log, path := Path(file).expanduser(), mask=mask)
        return path

    def masked(self) -> pd.DataFrame:
        """What was kept off the disk: each secret's `name`, `mask` and `steps`, and if it is `in_state`."""
        from .traces.masks import masked

        return masked(self._recording().log)

    # Change.

    def replay(self, *, secrets: dict[str, str] | None = None, trust: bool = False) -> Trace:
        """Runs the program again with every step served. The new trace is not saved.

        Its status is this one's, or `diverged`, or `blocked` at an effect that no step recorded.
        """
        return self._branch(branching.replay(self._recording(), {"secrets": secrets, "trust": trust}).now())

    def fork(
        self,
        at: At,
        *,
        state: Mapping[str, object] | None = None,
        input: Mapping[str, object] | None = None,
        output: object = MISSING,
        files: FileEdits | None = None,
        model: str | None = None,
        system: str | None = None,
        system_append: str | None = None,
        role: str | Step | int | None = None,
        params: Mapping[str, object] | None = None,
        seed: int | None = None,
        stubs: Mapping[str, object] | None = None,
        allow: Names = (),
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        approve: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        **unknown: Never,
    ) -> Trace:
        """Replays the steps before `at`, and goes on from there as a new run.

        Variables and files stay as they are.

        Model calls from `at` on are live. Any other call is served if this tree of forks has made it
        and its result is not stale, or else stubbed, or else run if it is safe or allowed. Otherwise the
        branch is `blocked`.

        >>> trace.fork(2, state={"policy['limit']": 50}, stubs={"issue_refund": {"refunded": 50}})

        state, input: path -> new value, in the variables at `at` or in that step's input
        output: the result of step `at`, which then does not run
        files: path -> its text or bytes at `at`, or None to remove it
        model, system, params, seed: for every model call from `at` on
        system_append: a paragraph to add to the system prompt of those calls
        role: a `step.role` or a step. Only that role's calls get `model`, `params` and the prompt.
        stubs: name -> a function or a value, for calls that the recording cannot serve
        allow: names or file patterns that may run where the recording has no match
        rerun: names that run even where it has one
        reuse: names that are served even where the recorded result is stale
        sandbox: names that run confined to the variables and to `--files`, with no network
        approve: run the held call, and no other
        max_calls, max_cost: caps on live model calls
        force: permit an edit to add a key or change a type
        secrets: name -> value, for secrets that this process does not have
        trust: run the code of someone else's trace
        """
        options = _given(Trace.fork, locals(), "at")
        return self._branch(branching.fork(self._recording(), at, options).now())

    def resume(
        self,
        at: At | None = None,
        *,
        step: bool = False,
        state: Mapping[str, object] | None = None,
        input: Mapping[str, object] | None = None,
        output: object = MISSING,
        files: FileEdits | None = None,
        model: str | None = None,
        system: str | None = None,
        system_append: str | None = None,
        role: str | Step | int | None = None,
        params: Mapping[str, object] | None = None,
        seed: int | None = None,
        stubs: Mapping[str, object] | None = None,
        allow: Names = (),
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        approve: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        **unknown: Never,
    ) -> Trace:
        """Like `fork`, but the notebook keeps the new run's variables and files.

        With no `at`, it goes on from where the run failed, was interrupted, blocked or paused.
        With `step`, a paused run pauses again before its next step.
        """
        options = _given(Trace.resume, locals(), "at", "step")
        return self._branch(branching.resume(self._recording(), at, step, options).now())

    async def areplay(self, *, secrets: dict[str, str] | None = None, trust: bool = False) -> Trace:
        """`replay`, for `await`."""
        return self._branch(
            await branching.replay(self._recording(), {"secrets": secrets, "trust": trust}).awaited()
        )

    async def afork(
        self,
        at: At,
        *,
        state: Mapping[str, object] | None = None,
        input: Mapping[str, object] | None = None,
        output: object = MISSING,
        files: FileEdits | None = None,
        model: str | None = None,
        system: str | None = None,
        system_append: str | None = None,
        role: str | Step | int | None = None,
        params: Mapping[str, object] | None = None,
        seed: int | None = None,
        stubs: Mapping[str, object] | None = None,
        allow: Names = (),
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        approve: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        **unknown: Never,
    ) -> Trace:
        """`fork`, for `await`."""
        options = _given(Trace.fork, locals(), "at")
        return self._branch(await branching.fork(self._recording(), at, options).awaited())

    async def aresume(
        self,
        at: At | None = None,
        *,
        step: bool = False,
        state: Mapping[str, object] | None = None,
        input: Mapping[str, object] | None = None,
        output: object = MISSING,
        files: FileEdits | None = None,
        model: str | None = None,
        system: str | None = None,
        system_append: str | None = None,
        role: str | Step | int | None = None,
        params: Mapping[str, object] | None = None,
        seed: int | None = None,
        stubs: Mapping[str, object] | None = None,
        allow: Names = (),
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        approve: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        **unknown: Never,
    ) -> Trace:
        """`resume`, for `await`."""
        options = _given(Trace.resume, locals(), "at", "step")
        return self._branch(await branching.resume(self._recording(), at, step, options).awaited())

    def abort(self) -> Trace:
        """Ends a paused run without making the held call."""
        branching.abort(self._recording())
        return self

    def debug(self, at: At) -> None:
        """Replays up to a step, and opens the Python debugger in your frame just before it."""
        branching.debug(self._recording(), at)

    # Experiment.

    def sweep(
        self,
        at: At,
        variants: Mapping[Any, Mapping[str, object]] | None = None,
        *,
        n: int = 5,
        check: Callable[[Trace], object] | None = None,
        control: bool = True,
        role: str | Step | int | None = None,
        stubs: Mapping[str, object] | None = None,
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        workers: int | None = None,
        executor: object = None,
        setup: Setup | None = None,
        progress: bool = True,
        **unknown: Never,
    ) -> Sweep:
        """Forks one step `n` times for each variant, and for an unedited control. Has no side effect.

        Gives a DataFrame of pass rates and their intervals, with `.forks`, `.notes` and `.plot()`.

        >>> trace.sweep(2, {"strict": {"system": "Never exceed 50."}}, n=10, check=lambda t: "50" in t.result)

        variants: label -> arguments of `fork`. `allow=` and `approve=` are refused.
        check: true of a good run. With none, a run is good if it raises nothing.
        role, stubs, rerun, reuse, sandbox, secrets, force, trust: as in `fork`, for every variant and the
        control
        max_calls, max_cost: caps on the live model calls of all forks together
        workers: how many forks run at a time, each in a process. With 1 they run in the kernel.
        executor: a Dask client, or a `concurrent.futures` executor of processes
        setup: a function that gives name -> value, or source, to rebuild clients in each worker
        progress: False hides the bar
        """
        from .experiments.sweep import sweep

        options = _given(Trace.sweep, locals(), "at", "variants", "n", "check", "control")
        return sweep(self._recording(), Trace._of, at, variants, n=n, check=check, control=control, **options)

    def blame(
        self,
        check: Callable[[Trace], object],
        *,
        confidence: float = 0.9,
        max_forks: int = 60,
        model: str | None = None,
        system: str | None = None,
        system_append: str | None = None,
        role: str | Step | int | None = None,
        params: Mapping[str, object] | None = None,
        stubs: Mapping[str, object] | None = None,
        rerun: Names = (),
        reuse: Names = (),
        sandbox: Names = (),
        secrets: Mapping[str, str] | None = None,
        force: bool = False,
        trust: bool = False,
        max_calls: int | None = None,
        max_cost: float | None = None,
        workers: int | None = None,
        executor: object = None,
        setup: Setup | None = None,
        progress: bool = True,
        **unknown: Never,
    ) -> Finding:
        """Finds the step after which this run no longer recovers, by forking it. Has no side effect.

        >>> found = trace.blame(lambda t: t.result == "Refunded 50", stubs={"issue_refund": fake_refund})
        >>> found.step, found.confidence, found.plot()

        check: true of a good run
        confidence, max_forks: it stops when it is this sure, or has made this many forks
        model, system, system_append, params: as in `fork`, for every fork
        role: a `step.role` or a step. Only that role's calls are blamed, and edited.
        rerun: safe tools to call again, whose steps can then be blamed too
        The other options are those of `sweep`. Without `workers`, the forks run in the kernel.
        """
        from .experiments.blame import blame

        options = _given(Trace.blame, locals(), "check", "confidence", "max_forks")
        run = self._recording()
        return blame(
            run, Trace._of, self._tagged, check, confidence=confidence, max_forks=max_forks, **options
        )

    # For views and analyses.

    def _recording(self) -> RecordedRun:
        if isinstance(self._run, JoinedRun):
            raise VCRError(
                "A joined trace is for looking at and exporting. Use the run that a step belongs to: "
                'vcr.load(step.data["run"]), where its index is step.data["step"].'
            )
        if not isinstance(self._run, RecordedRun):
            raise VCRError(
                "This run was imported, so it has no code to run again. To drive your own agent with its "
                "replies and tool results, use `%%record --replay FILE`. To send one model step again, use "
                "`trace[i].retry(...)`."
            )
        return self._run

    def _branch(self, log: Log) -> Trace:
        return self if log.id == self.id else Trace._of(log)

    def _variable(self) -> str:
        from .runner.programs.cells import shell

        variables = shell().user_ns if shell() else {}
        names = (
            name for name, value in list(variables.items()) if value is self and not name.startswith("_")
        )
        return self._label or next(names, None) or f"vcr.load({self.id!r})"

    def _check(self, at: int, **options: object) -> None:
        branching.fork(self._recording(), at, options)

    def _tagged(self, tags: dict[int, str]) -> Timeline:
        """The timeline, with these steps labelled."""
        return self.timeline()._tag(tags)

    def __repr__(self) -> str:
        from .views import static

        return static.text(self._run)

    def _repr_mimebundle_(self, **kwargs: object) -> object:
        from .runner.programs.cells import shell

        if getattr(shell(), "kernel", None) is None:
            from .views import static

            return {"text/plain": static.text(self._run), "text/html": static.html(self._run)}
        return self.timeline()._repr_mimebundle_(**kwargs)
