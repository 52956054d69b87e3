"""What each button does to a run, together with the Python that does the same."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ..data.run import Status
from ..data.step_kinds import MODEL
from ..errors import EditError, VCRError
from ..state import paths
from ..traces.base import RunHolder
from . import family, lineage
from .answers.branches import DraftProblem, DraftReview
from .arguments import ActionName
from .editing import landing, python, trials
from .editing.drafted_fork import DraftedFork
from .editing.drafts import plan_typed
from .editing.typed import Typed
from .header import call_line
from .run_view import RunView

_NEEDED_STATUS: dict[ActionName, Status] = {
    "approve": "blocked",
    "reuse": "blocked",
    "sandbox": "blocked",
    "give": "blocked",
    "continue": "paused",
    "step": "paused",
    "abort": "paused",
}


@runtime_checkable
class Forkable(Protocol):
    """What the buttons need of a `Trace`. The arguments are those of `Trace.fork`."""

    def _check(self, at: int, **options: object) -> None:
        """Raises the `VCRError` that a fork with these arguments would. Runs nothing."""

    async def afork(self, at: int, **options: object) -> RunHolder: ...

    async def aresume(self, at: int | None = None, **options: object) -> RunHolder: ...

    def abort(self) -> RunHolder: ...


@dataclass(frozen=True)
class Click:
    """A press of one of the buttons that make a run, or let one go on. `StartRun` documents the fields."""

    name: ActionName
    typed: Typed
    anyway: bool = False
    effects_seen: int | None = None
    reply: tuple[int, int] | None = None


@dataclass(frozen=True)
class Action:
    """A button's work, which has been checked and has not started."""

    confirm: Callable[[], str | None]
    """Checks what can be known only once it is the work's turn. It raises, or gives a reason to doubt."""
    start: Callable[[], Awaitable[RunHolder]]
    lines: list[str]
    """Python that does the same. The last line is the call."""


def check(view: RunView, label: str, typed: Typed) -> DraftReview:
    """`label` is Python for the run."""
    fork, index = plan_typed(view, typed, label), typed.index
    if fork.options and not fork.problems and not view.is_imported:
        try:
            _forkable(view)._check(index, **fork.options)
        except VCRError as error:
            fork.problems.append(DraftProblem(target=None, path="", text=str(error)))
    if fork.problems or view.is_imported:
        lines = []
    elif view.status == "paused" and _is_held_at(view, index):
        lines = _python(label, fork, "resume", None)
    else:
        lines = assigned_to_branch(_python(label, fork, "fork", index))
    review = DraftReview(changes=fork.changes, problems=fork.problems, code=python.script(lines))
    if view.held and view.held.kind != MODEL and _is_held_at(view, index) and not fork.problems:
        given = view.held.input
        for edit in fork.edits.get("input", {}).values():
            given = paths.assign(given, edit.path, edit.after, in_place=False)
        review.call = call_line(view.held.name, given)
    return review


def prepare(view: RunView, label: str, click: Click) -> Action:
    run, name, index = _forkable(view), click.name, click.typed.index
    _check_it_is_due(view, click)
    fork = _with_a_tried_reply(view, label, click) if click.reply else plan_typed(view, click.typed, label)
    if fork.problems:
        raise EditError(fork.problems[0].text)
    if name == "abort":
        fork = DraftedFork()
    _check_the_edits_fit(view, click, fork)
    if name in ("approve", "step"):
        fork.set(name, True)
    if name == "reuse" and view.held:
        fork.add_names("reuse", [view.held.name])
    if name == "sandbox" and view.held:
        # A resume would write the branch's files over the user's, which nobody expects of a sandbox.
        fork.add_names("sandbox", [view.held.name])
        name = "fork"
    at = index if name in ("fork", "resume") else None
    if at is not None:
        run._check(at, **fork.options)
    method = name if name in ("fork", "abort") else "resume"

    def confirm() -> str | None:
        view.refresh()
        _check_it_is_due(view, click)
        found = landing.doubt(view, index, fork)
        return None if click.anyway else found

    async def start() -> RunHolder:
        if method == "abort":
            return run.abort()
        if method == "fork":
            return await run.afork(index, **fork.options)
        return await run.aresume(at, **fork.options)

    return Action(confirm, start, _python(label, fork, method, at))


def _check_it_is_due(view: RunView, click: Click) -> None:
    """A click may have waited in the kernel's queue, or come from a second view of the run."""
    name, index = click.name, click.typed.index
    needed = _NEEDED_STATUS.get(name)
    if needed and not (view.status == needed and _is_held_at(view, index)):
        raise VCRError(f"The run is no longer {needed} at step {index}.")
    if name in ("fork", "resume") or view.held is None:
        return
    sequels = lineage.sequels(view.run)
    if sequels and (view.status == "paused" or (name == "retry" and not click.typed.has_edits)):
        raise VCRError(f"The run has gone on from step {index} already, as run {sequels[-1].id}.")
    if name != "approve":
        return
    if approved := [run for run in sequels if lineage.is_an_approval(run)]:
        raise VCRError(f"This call has been approved already, in run {approved[-1].id}.")
    if click.effects_seen not in (None, family.effects(view).total):
        raise VCRError("Another call has really run since the list was drawn. Look at the list again.")


def _check_the_edits_fit(view: RunView, click: Click, fork: DraftedFork) -> None:
    """A button applies every edit that waits at its step, or else it refuses."""
    name = click.name
    if name == "retry" and fork.options and not _is_held_at(view, click.typed.index):
        raise EditError("Going on from where it stopped applies no edit. Use Resume, or discard the edits.")
    if name in ("approve", "reuse", "sandbox") and "output" in fork.options:
        raise EditError("A result has been typed for this call. Go on with that result, or discard it.")
    if name == "give" and "output" not in fork.options:
        raise EditError("No result has been typed for this call.")
    if name == "approve" and "state" in fork.options:
        raise EditError(
            "An edit of the state may change this call. Apply the edits first: the call is then held "
            "again, as the agent makes it with them."
        )


def _with_a_tried_reply(view: RunView, label: str, click: Click) -> DraftedFork:
    """The edits that the reply was tried with, and the reply as the step's output."""
    assert click.reply
    number, position = click.reply
    kept = trials.kept_at(view, click.typed.index)
    trial = next((each for each in kept if each.shown.number == number), None)
    if trial is None or not 0 <= position < len(trial.outputs):
        raise VCRError("The kernel does not have that reply any more.")
    if click.typed.has_edits and all(each.typed != click.typed for each in kept):
        raise EditError("This reply is not to the edits that are there now. Try them, or discard them.")
    fork = plan_typed(view, trial.typed, label)
    fork.set("output", trial.outputs[position])
    return fork


def _forkable(view: RunView) -> Forkable:
    if not isinstance(view.trace, Forkable):
        raise VCRError(f"Run {view.run.id} is only for looking at, and cannot be forked.")
    return view.trace


def _is_held_at(view: RunView, index: int) -> bool:
    return index < len(view.steps) and view.look(view.steps[index]) == "held"


def _python(label: str, fork: DraftedFork, method: str, at: int | None) -> list[str]:
    """The lines that call a method of the run with the fork's arguments."""
    arguments = fork.arguments() if at is None else [str(at), *fork.arguments()]
    return [*fork.before, f"{label}.{method}({', '.join(arguments)})"]


def assigned_to_branch(lines: list[str]) -> list[str]:
    return [*lines[:-1], f"branch = {lines[-1]}"]
