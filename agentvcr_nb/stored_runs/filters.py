"""The arguments of `vcr.runs` as the values that a store has."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import get_args

from ..data.run import Status
from ..errors import VCRError
from ..state.previews import brief
from ..state.values.contents import MISSING
from ..store import cells
from ..store.cells import BUILT_IN, Cell
from ..store.listing import Listing, Where
from ..traces.base import RunHolder, readable, with_zone

_TEXTS = ("id", "name", "status", "parent")
_NUMBERS = ("forked_at", "duration_s", "steps", "input_tokens", "output_tokens", "cost_usd")


def read(given: Mapping[str, object]) -> Where:
    return {
        cells.scalar(column): [stored for value in _values(wanted) for stored in _as_stored(column, value)]
        for column, wanted in given.items()
    }


def _values(wanted: object) -> Iterable[object]:
    is_one = isinstance(wanted, str | bytes | Mapping | RunHolder) or not isinstance(wanted, Iterable)
    return [wanted] if is_one else wanted  # type: ignore[return-value]


def _as_stored(column: str, given: object) -> list[Cell]:
    if isinstance(given, RunHolder):
        given = readable(given).id
    value = cells.scalar(given)
    if value is None:
        return [None]
    if column == "started" and isinstance(given, datetime):
        return [with_zone(given, "local time").timestamp()]
    if column == "status" and value not in get_args(Status):
        raise _unknown("There is no status", str(given), get_args(Status))
    if column in _TEXTS and type(value) is str:
        if "\0" in value:  # no run has it, and PostgreSQL refuses it
            return []
        return cells.spellings(column, value)[:2] if column == "name" else [value]
    if column in _NUMBERS and type(value) in (int, float):
        return [value]
    if column == "pinned" and value in (True, False):
        return [int(value)]
    if column in (*_TEXTS, *_NUMBERS, "pinned", "started") or (
        value is MISSING and type(given) not in (list, dict)
    ):
        raise VCRError(
            f"{column}= cannot be {brief(given)}. vcr.runs takes a value of the column, or a list of them. "
            f"For any other condition, filter its table with pandas: runs[runs[{column!r}] > ...]."
        )
    return cells.spellings(column, given)


def _unknown(start: str, word: str, known: Iterable[str]) -> VCRError:
    known = list(known)
    near = difflib.get_close_matches(word, known, n=1)
    advice = f"Did you mean {near[0]!r}?" if near else f"There are {', '.join(map(brief, known[:40]))}."
    return VCRError(f"{start} {brief(word)}. {advice}")


def unknown_column(column: str, known: Iterable[str]) -> VCRError:
    return _unknown("No run has a field or a score", column, [*sorted(known), *BUILT_IN])


def applied(found: Listing, where: Where) -> Listing:
    """For the conditions that the store could not decide."""
    keep: Sequence[int] = range(len(found.id))
    for column, wanted in where.items():
        values = found.column(column)
        if column == "started":
            times = {None if each is None else round(each * 1e6) for each in wanted}
            keep = [at for at in keep if (values[at] and round(values[at] * 1e6)) in times]
            continue
        scalars = {each for each in wanted if not isinstance(each, list | dict)}
        keep = [
            at
            for at in keep
            if (values[at] in wanted if isinstance(values[at], list | dict) else values[at] in scalars)
        ]
    return found if len(keep) == len(found.id) else found.only(keep)
