"""Fills in what a listing lacks: the summaries that were never written, and the costs.

What is found is kept in the store, so that it is worked out once. An older store is left as it is.
"""

import contextlib
import functools
from datetime import UTC, datetime

from ..analysis import prices
from ..data.bill import from_text
from ..data.chat import Usage
from ..errors import StoreError
from ..session import session
from ..store import annotations, summaries
from ..store.listing import Listing
from ..store.store import Store
from ..store.summaries import Cells, Ending, ModelCall, Priced
from ..traces import catalog


class _Unstored:
    def __init__(self) -> None:
        self.endings: dict[tuple[str, str], Ending | None] = {}
        """By store and run, those that their store did not take. A damaged run has none."""


_unstored = session.part(_Unstored)


def complete(store: Store, found: Listing) -> None:
    calls: dict[str, list[ModelCall]] = {}
    may_keep = store.takes_a_readers_findings()
    for at in _unsummarized(found):
        key = (store.location, run := found.id[at])
        is_new = key not in _unstored.endings
        ending = _read(store, run) if is_new else _unstored.endings[key]
        if ending and is_new and may_keep:
            # After one failure no other is tried, since each may wait for a lock.
            may_keep = _keep(store, run, ending, found.cells[at])
        if not (ending and may_keep):
            _unstored.endings[key] = ending
        if ending:
            found.input_tokens[at], found.output_tokens[at] = ending.input_tokens, ending.output_tokens
            found.cells[at].result, found.cells[at].error = ending.result, ending.error
            found.cost_usd[at], calls[run] = None, ending.calls
    priced = _price(store, found, calls)
    if priced and may_keep:
        with contextlib.suppress(StoreError):
            summaries.keep_prices(store, priced)


def _unsummarized(found: Listing) -> list[int]:
    """The runs that are over and have no summary: they were killed, or an older release recorded them."""
    if None not in found.input_tokens:
        return []
    lacking = (at for at, tokens in enumerate(found.input_tokens) if tokens is None)
    return [
        at
        for at in lacking
        if found.status[at] not in ("running", "paused") or found.duration_s[at] is not None
    ]


def _read(store: Store, run: str) -> Ending | None:
    with contextlib.suppress(StoreError):
        for row in store.rows(id=run):
            return summaries.ending_of(catalog.open_log(store, row))
    return None


def _keep(store: Store, run: str, ending: Ending, cells: Cells) -> bool:
    try:
        summaries.annotate(cells, annotations.read(store, run))
        summaries.update(store, run, ending=ending)
    except StoreError:
        return False
    return True


@functools.cache
def _price_list() -> str:
    from importlib.metadata import version

    return version("genai-prices")


def _price(store: Store, found: Listing, calls: dict[str, list[ModelCall]]) -> list[Priced]:
    """Gives the costs that are new to the store."""
    lacking = [
        at
        for at, (cost, cells) in enumerate(zip(found.cost_usd, found.cells, strict=True))
        if (cells.priced_with != _price_list() if cells.priced_with else cost is None)
        and found.input_tokens[at] is not None
    ]
    stored = summaries.model_calls(store, [found.id[at] for at in lacking if found.id[at] not in calls])
    priced = []
    for at in lacking:
        run, cells = found.id[at], found.cells[at]
        found.cost_usd[at], is_whole = cost_of(calls[run] if run in calls else stored.get(run, []))
        cells.priced_with = "" if is_whole else _price_list()
        if run in stored and (data := found.stored[at]):
            priced.append(Priced(run, found.cost_usd[at], cells, data))
    return priced


def cost_of(calls: list[ModelCall]) -> tuple[float | None, bool]:
    """What has a price, or None if nothing has, as in a run's summary; and whether that is all."""
    found = [
        prices.price(
            call.model,
            Usage(*call.usage),
            call.api,
            from_text(call.bill),
            datetime.fromtimestamp(call.time, UTC),
        )
        for call in calls
    ]
    amounts = [each.usd for each in found if each.usd is not None]
    is_whole = not any(each.gap for each in found)
    return float(sum(amounts)) if amounts or is_whole else None, is_whole
