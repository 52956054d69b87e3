"""What each button does to a run, together with the Python that does the same."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self, cast

from ...errors import EditError, VCRError
from ...traces.base import RunHolder
from ..run_view import RunView
from .drafts import DraftedFork, EditDraft, plan

_NEEDS = {"approve": "blocked", "give": "blocked", "continue": "paused", "step": "paused", "abort": "paused"}


class Forkable(RunHolder, ABC):
    """What the buttons need of a `Trace`. The arguments are those of `Trace.fork`."""

    @abstractmethod
    def _check(self, at: int, **options: object) -> None:
        """Raises the `VCRError` that a fork with these arguments would. Runs nothing."""

    @abstractmethod
    async def afork(self, at: int, **options: object) -> Self: ...

    @abstractmethod
    async def aresume(self, at: int | None = None, **options: object) -> Self: ...

    @abstractmethod
    def abort(self) -> Self: ...


@dataclass(frozen=True)
class Recipe:
    """Lines of Python after which `name` is some run."""

    name: str
    lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Action:
    start: Callable[[], Awaitable[Forkable]]
    source: Recipe
    lines: list[str]
    """Python that does the same. The last line is the call."""

    def recipe(self, *, branched: bool) -> Recipe:
        lines = _bound(self.lines) if branched else self.lines
        return Recipe("branch" if branched else self.source.name, (*self.source.lines, *lines))


def check(
    reader: RunView, recipe: Recipe, index: int, drafts: list[EditDraft], force: bool
) -> dict[str, Any]:
    """The drafts as a diff and as Python, or why they would be refused. Runs nothing."""
    made = _plan(reader, recipe, index, drafts, force)
    at_pause = reader.status == "paused" and reader.held is not None and index == reader.held.step
    if made.options and not made.problems:
        try:
            cast(Forkable, reader.trace)._check(index, **made.options)
        except VCRError as error:
            made.problems.append({"target": "", "path": "", "text": str(error)})
    lines = _write(recipe, made, "resume", None) if at_pause else _bound(_write(recipe, made, "fork", index))
    code = "" if made.problems else "\n".join(lines)
    return {"changes": made.changes, "problems": made.problems, "code": code}


def prepare(
    reader: RunView, recipe: Recipe, name: str, index: int, drafts: list[EditDraft], force: bool
) -> Action:
    run = cast(Forkable, reader.trace)
    # A click may have waited in the kernel's queue, or come from a second view of the run.
    if name in _NEEDS and not (reader.status == _NEEDS[name] and reader.held and _is_held(reader, index)):
        raise VCRError(f"The run is no longer {_NEEDS[name]} at step {index}.")
    made = _plan(reader, recipe, index, drafts, force)
    if made.problems:
        raise EditError(made.problems[0]["text"])
    if name == "abort":

        async def abort() -> Forkable:
            return run.abort()

        return Action(abort, recipe, _write(recipe, DraftedFork(), "abort", None))
    if name in ("approve", "step"):
        made.set(name, True)
    at = index if name in ("fork", "resume") else None
    if at is not None:
        run._check(at, **made.options)
    if name == "fork":
        return Action(lambda: run.afork(index, **made.options), recipe, _write(recipe, made, "fork", at))
    return Action(lambda: run.aresume(at, **made.options), recipe, _write(recipe, made, "resume", at))


def _is_held(reader: RunView, index: int) -> bool:
    return index < len(reader.steps) and reader.look(reader.steps[index]) == "held"


def _plan(reader: RunView, recipe: Recipe, index: int, drafts: list[EditDraft], force: bool) -> DraftedFork:
    made = plan(reader, index, drafts, recipe.name)
    if force and made.options.keys() & {"state", "input"}:
        made.set("force", True)
    return made


def _write(recipe: Recipe, made: DraftedFork, method: str, at: int | None) -> list[str]:
    arguments = made.arguments() if at is None else [str(at), *made.arguments()]
    return [*made.before, f"{recipe.name}.{method}({', '.join(arguments)})"]


def _bound(lines: list[str]) -> list[str]:
    return [*lines[:-1], f"branch = {lines[-1]}"]
