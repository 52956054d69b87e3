"""Picks steps out of a run."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..data.step import Step
from ..errors import StepError, VCRError, VCRWarning
from ..state.compare import same
from ..traces.base import ReadableRun
from .columns import DTYPES, columns
from .conversations import Conversations
from .values import leaves

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_ON_STEP = ("input", "output", "data", "preview", "messages", "text", "tool_calls", "usage")
_SHOWN = 20


class Query:
    """Some steps of a run, in order. Each method gives a new query.

    >>> trace.where(kind="tool_call").by(lambda step: step.input.get("amount", 0) > 100).first()
    """

    def __init__(self, run: ReadableRun, _rows: np.ndarray | None = None) -> None:
        import numpy as np

        self._run = run
        self._rows = np.arange(len(run)) if _rows is None else _rows

    def where(self, /, **fields: object) -> Query:
        """The steps with these values, in a `Step` field, a column of `df`, or else a key of `step.data`.

        None matches a missing value, a set matches any of its members, and a function is a test of
        the values that are there: `where(name={"search", "fetch"}, duration_s=lambda s: s > 2)`.
        """
        rows = self._rows
        # Columns go first, so that payloads are loaded only for the steps that are left.
        for name in sorted(fields, key=lambda name: name not in DTYPES):
            if len(rows):
                rows = rows[_matching(self._values(name, rows), fields[name], name)]
        return Query(self._run, rows)

    def by(self, test: Callable[[Step], object]) -> Query:
        """The steps of which `test` is true."""
        if not callable(test):
            raise VCRError(
                f"by() takes a function of a step, not {test!r:.80}. To match a field, use where()."
            )
        return Query(self._run, self._rows[[at for at, step in enumerate(self) if test(step)]])

    def search(self, text: str) -> Query:
        """The steps that hold the text, in any case. A model call's old messages don't count."""
        import numpy as np

        if not isinstance(text, str):
            raise VCRError(f"search() takes a string, not {text!r:.80}. To follow a value, use provenance().")
        run = self._run
        found = run.steps_holding(text) if run.searches_itself else _search(run, text)
        return Query(self._run, self._rows[np.isin(self._rows, np.fromiter(found, "int64"))])

    def first(self) -> Step | None:
        return self[0] if self else None

    def last(self) -> Step | None:
        return self[-1] if self else None

    def all(self) -> list[Step]:
        return list(self)

    @property
    def df(self) -> pd.DataFrame:
        """These steps' rows of `trace.df`."""
        return columns(self._run).take(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Step]:
        return (self._run[int(index)] for index in self._rows)

    def __getitem__(self, at: int) -> Step:
        if not hasattr(at, "__index__") or not -len(self) <= at < len(self):
            raise StepError(f"There is no match {at!r} among {len(self)}. Use all() for a list of them.")
        return self._run[int(self._rows[at])]

    def __repr__(self) -> str:
        lines = [f"{len(self):,} of {len(self._run):,} steps"]
        lines += [f"  {self[at]!r}" for at in range(min(len(self), _SHOWN))]
        if len(self) > _SHOWN:
            lines.append("  ...")
        return "\n".join(lines)

    def _values(self, name: str, rows: np.ndarray) -> pd.Series[Any] | list[object]:
        import pandas as pd

        run = self._run
        if name == "index":
            return pd.Series(rows)
        if name in DTYPES:
            known = columns(run, priced=name == "cost_usd")[name]
            # An event log may have a `role` of its own.
            if name != "role" or known.notna().any():
                return known.take(rows)
        if name in _ON_STEP:
            return [getattr(run[int(index)], name) for index in rows]
        values: pd.Series[Any] | list[object]
        if run.searches_itself:
            column: Any = run.data_column(name)  # pandas takes any iterable, which its stubs deny
            values = pd.Series(column).take(rows)
            absent = bool(values.isna().all())
        else:
            values = [run[int(index)].data.get(name) for index in rows]
            absent = all(value is None for value in values)
        if absent and name not in DTYPES:
            near = difflib.get_close_matches(name, [*DTYPES, *_ON_STEP, "index"], 1, 0.75)
            if near:
                warnings.warn(f"No step has {name!r}. Did you mean {near[0]!r}?", VCRWarning, stacklevel=3)
        return values


def _matching(values: pd.Series[Any] | Sequence[object], wanted: object, name: str) -> np.ndarray:
    import numpy as np
    import pandas as pd

    if not isinstance(values, pd.Series):
        return np.fromiter((_matches(value, wanted) for value in values), bool, len(values))
    missing = values.isna().to_numpy()
    if wanted is None:
        return missing
    if name == "error" and isinstance(wanted, bool):
        return missing != wanted
    # No column holds lists, so there a list can only mean a choice.
    if isinstance(wanted, set | frozenset | range) or (
        name in (*DTYPES, "index") and isinstance(wanted, list | tuple)
    ):
        return values.isin(wanted).to_numpy(bool) | (missing & (None in wanted))
    if pd.api.types.is_scalar(wanted):
        return (values == wanted).to_numpy(bool, na_value=False)
    return _matching([None if gone else v for v, gone in zip(values, missing, strict=True)], wanted, name)


def _matches(value: object, wanted: object) -> bool:
    if callable(wanted):
        return value is not None and bool(wanted(value))
    if isinstance(wanted, set | frozenset) and not isinstance(value, set | frozenset):
        return any(_matches(value, member) for member in wanted)
    try:
        return bool(value == wanted) or same(value, wanted)
    except (TypeError, ValueError):  # arrays have no single truth
        return same(value, wanted)


def _search(run: ReadableRun, text: str) -> Iterator[int]:
    text = text.casefold()
    conversations = Conversations()
    for step in run:
        messages = step._shared("messages") if step.kind == "llm_call" else []
        if messages:
            said = [[m["content"], m.get("tool_calls")] for _, m in conversations.added(messages)]
            parts: list[object] = [said, step.text, step.tool_calls]
        else:
            parts = [step.input, step.output, step.data]
        found = leaves([step.name, step.model, step.error, parts], keys=True)
        if any(text in str(leaf).casefold() for _, leaf in found):
            yield step.index
