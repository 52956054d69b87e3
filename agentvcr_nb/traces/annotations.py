"""Adds notes, scores and names to runs."""

import time
import uuid
from collections.abc import Callable

from ..data.notes import Note
from ..errors import VCRError
from ..secrets.key import user_name
from ..secrets.vault import vault
from ..state.previews import brief
from ..state.values.contents import MISSING
from ..store import annotations, cells
from ..store.annotations import SCORES, Annotation, Change, Kind
from . import catalog
from .base import At, ReadableRun

LONGEST_NOTE = 20_000
_LONGEST_NAME = 100
# The clock and chance that user code sees are patched while a run is active.
_now, _uuid = time.time, uuid.uuid4


def _new(
    kind: Kind, value: cells.Cell, step: int | None = None, name: str = "", signature: str = ""
) -> Annotation:
    who = cells.scalar(user_name())
    return Annotation(
        id=_uuid().hex[:16],
        kind=kind,
        name=name,
        value=value,
        step=step,
        who=who,
        when=_now(),
        signature=signature,
    )


def _owner(run: ReadableRun, step: At | None) -> tuple[ReadableRun, int | None]:
    if step is None:
        return run.owner_of(None)
    if isinstance(step, bool):
        raise VCRError(f"A step is given by its index, a Step or a datetime, not by {step}.")
    return run.owner_of(run.index(step, end=False))


def _checked_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise VCRError(f"{what} is one line of 1 to {_LONGEST_NAME} characters, not {brief(name)}.")
    return vault.mask(cells.scalar(name).strip())


def add_note(run: ReadableRun, text: str, step: At | None = None) -> None:
    if not isinstance(text, str) or not text.strip():
        raise VCRError(f"A note is a text that is not empty, and not {brief(text)}.")
    if len(text) > LONGEST_NOTE:
        raise VCRError(f"A note has at most {LONGEST_NOTE:,} characters, and this one has {len(text):,}.")
    owner, index = _owner(run, step)
    owner.annotated.change(Change([_new("note", vault.mask(cells.scalar(text)), index)]))


def remove_note(run: ReadableRun, note: Note) -> None:
    """`note` is one of `run.notes`."""
    if note not in run.notes:
        raise VCRError(f"Run {run.id} has no such note. Give one of its `notes`.")

    def is_it(each: Annotation) -> bool:
        is_same = (each.kind, each.value, each.who) == ("note", note.text, note.who)
        return is_same and abs(each.when - note.when.timestamp()) < 2e-6

    _owner(run, note.step)[0].annotated.change(Change(remove=is_it))


def checked_score(name: object, value: object) -> tuple[str, cells.Cell]:
    """The name and the value as they are stored."""
    name = _checked_name(name, "The name of a score")
    if cells.scalar(value) is MISSING:
        raise VCRError(f"A score is a number, a bool or a text, and {name} is {brief(value)}.")
    return name, cells.cell(name, value)


def _is_score(name: str, step: int | None) -> Callable[[Annotation], bool]:
    return lambda each: each.kind in SCORES and (each.name, each.step) == (name, step)


def add_score(run: ReadableRun, name: str, value: object, step: At | None = None) -> None:
    """It replaces the score of that name on that step. None only removes that one."""
    owner, index = _owner(run, step)
    name, value = checked_score(name, value)
    added = [] if value is None else [_new("score", value, index, name)]
    owner.annotated.change(Change(added, _is_score(name, index)))


def add_computed(run: ReadableRun, scores: dict[str, cells.Cell]) -> None:
    """For what `checked_score` gave. These scores do not keep a run from being pruned."""
    added = [_new("computed", value, None, name) for name, value in scores.items() if value is not None]
    kept = run.owner_of(None)[0].annotated

    def is_replaced(each: Annotation) -> bool:
        return each.kind in SCORES and each.step is None and each.name in scores and each not in kept.brought

    kept.change(Change(added, is_replaced))


def rename(run: ReadableRun, name: str | None) -> None:
    """Gives a stored run a name that `vcr.load` finds. None takes it away.

    The name that it was recorded under stays its own too, and is the only one that `--replay` goes by.
    """
    kept = run.owner_of(None)[0].annotated
    added = []
    if name is not None:
        name = _checked_name(name, "A run's name")
        if catalog.ID.fullmatch(name):
            raise VCRError(f"{name!r} looks like the id of a run. Choose another name.")
        added = [_new("name", name, signature=annotations.signature(kept.key, name))]
    if kept.store is None and not kept.refusal:
        raise VCRError(
            f"Run {run.id} was opened from a file, so vcr.load would not find it by a name. Rename the file."
        )
    kept.change(Change(added, lambda each: each.kind == "name"))
