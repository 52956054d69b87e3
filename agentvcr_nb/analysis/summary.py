"""A run in a few numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from ..data.run import Status
from ..state.previews import clip
from ..traces.base import ReadableRun
from .columns import columns
from .failures import Failures, failures
from .flags import Flag, flags
from .markup import page, text
from .spend import Spend, is_served, spend
from .units import counted, seconds

if TYPE_CHECKING:
    import pandas as pd

_KINDS_SHOWN = 8
_NOTES_SHOWN = 5
_ERRORS_SHOWN = 3


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Mapping[str, Any]):
    """A run's totals and its signs of trouble.

    Read it as `summary.cost_usd` or as `summary["cost_usd"]`.
    """

    status: Status
    steps: int
    counts: dict[str, int]
    """The number of steps of each kind, the most common kind first."""
    duration_s: float | None
    input_tokens: int
    output_tokens: int
    tokens: int
    cost_usd: float | None
    """The total of all priced steps, served or not. None if no model that was used has a price."""
    errors: int
    """Steps that failed: those that raised, and those in `returned_errors`."""
    returned_errors: dict[int, str]
    """By step, the errors that tools returned and did not raise."""
    paid: Spend
    """What this run really sent."""
    served: Spend
    """What came from the tape, for free."""
    flags: list[Flag]
    _total: Spend
    _cost_notes: list[str]
    _error_notes: list[str]

    def __getitem__(self, name: str) -> Any:
        if name not in list(self):
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return (field.name for field in fields(self) if not field.name.startswith("_"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        lines = [self._headline(), *(f"  {label:<7}{value}" for label, value in self._lines())]
        return "\n".join(lines + [f"  ! {flag}" for flag in self.flags])

    def _repr_html_(self) -> str:
        rows = [*self._lines(), *(("⚠", str(flag)) for flag in self.flags)]
        cells = (
            f'<tr><th class="quiet number">{label}</th><td>{text(value)}</td></tr>' for label, value in rows
        )
        return page(f"<p><b>{text(self._headline())}</b></p><table>", *cells, "</table>")

    def _headline(self) -> str:
        took = "" if self.duration_s is None else f" in {seconds(self.duration_s)}"
        return f"{self.status}: {counted(self.steps, 'step')}{took}, {counted(self.errors, 'error')}"

    def _lines(self) -> Iterator[tuple[str, str]]:
        kinds = [f"{count:,} {clip(kind, 40)}" for kind, count in list(self.counts.items())[:_KINDS_SHOWN]]
        if len(self.counts) > _KINDS_SHOWN:
            kinds.append("…")
        if kinds:
            yield "steps", ", ".join(kinds)
        if self.tokens or self.cost_usd or self._total.unpriced:
            yield "tokens", f"{self.input_tokens:,} in, {self.output_tokens:,} out"
            yield "cost", self._total._money
            yield from (("", note) for note in self._cost_notes)
        yield from (("" if at else "errors", note) for at, note in enumerate(self._error_notes))
        if self.served.calls:
            yield "paid", str(self.paid)
            yield "served", str(self.served)


def _cost_notes(frame: "pd.DataFrame") -> Iterator[str]:
    """Why the total is only a lower bound."""
    notes = frame["cost_note"].dropna()
    for note in notes.unique()[:_NOTES_SHOWN]:
        rows = notes.index[notes == note]
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        yield f"step {rows[0]}{more}: {note}"


def _error_notes(frame: "pd.DataFrame", found: Failures, signs: list[Flag]) -> Iterator[str]:
    """The first errors that no flag tells of."""
    import numpy as np

    untold = found.failed.copy()
    untold[[at for flag in signs if flag.kind == "swallowed_error" for at in flag.steps]] = False
    rows = np.flatnonzero(untold)
    for at in rows[:_ERRORS_SHOWN].tolist():
        verb = "returned" if at in found.returned else "raised"
        error = found.returned.get(at) or frame["error"].iloc[at]
        yield f"step {at}: {clip(frame['name'].iloc[at], 40)} {verb} {clip(error, 100)}"
    if len(rows) > _ERRORS_SHOWN:
        yield f"and {len(rows) - _ERRORS_SHOWN:,} more"
    if found.returned and not found.is_complete:
        yield "Tools may have returned more errors: in a run this long, not every result is read."


def summarize(run: ReadableRun) -> Summary:
    import pandas as pd

    frame = columns(run)
    total, found = spend(frame), failures(run, frame)
    signs = flags(run, frame, found)
    # An edited request is sent like any other. An edited reply has no tokens.
    sent = frame["origin"].isin(["edited"]) & (frame["input_tokens"].fillna(0) > 0)
    paid = (frame["origin"].isin(["live"]) | sent).to_numpy(bool)
    duration = run.duration_s
    if duration is None and frame["timestamp"].notna().any():
        starts = (frame["timestamp"] - frame["timestamp"].min()) / pd.Timedelta(seconds=1)
        duration = float((starts + frame["duration_s"].fillna(0)).max())
    return Summary(
        status=run.status,
        steps=len(frame),
        counts={str(kind): int(count) for kind, count in frame["kind"].value_counts().items()},
        duration_s=duration,
        input_tokens=total.input_tokens,
        output_tokens=total.output_tokens,
        tokens=total.tokens,
        cost_usd=total.cost_usd,
        errors=int(found.failed.sum()),
        returned_errors=found.returned,
        paid=spend(frame, paid),
        served=spend(frame, is_served(frame)),
        flags=signs,
        _total=total,
        _cost_notes=list(_cost_notes(frame)) if total.unpriced else [],
        _error_notes=list(_error_notes(frame, found, signs)),
    )
