"""What a run has paid for, and what it was served."""

from collections.abc import Iterable

from ...analysis import prices
from ...api.reports.set_answers import Usage
from ...data.step_kinds import MODEL
from ...tape.log import Entry, Log


def model_calls(log: Log, *, served: bool) -> list[Entry]:
    """A call that `output=` or a stub has answered is neither paid nor served."""
    calls = (entry for entry in log.entries if entry.kind == MODEL and not entry.head.given)
    return [entry for entry in calls if bool(entry.head.source) == served]


def usage(calls: Iterable[Entry]) -> Usage:
    found = [prices.of_entry(entry) for entry in calls]
    known = [price.usd for price in found if price.usd is not None]
    return Usage(len(found), sum(known) if known or not any(price.gap for price in found) else None)
