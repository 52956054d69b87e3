"""The one way to the disk: commits a run's events, and packs them when it ends."""

import contextlib
import itertools
import time
import warnings
from collections.abc import Callable, Iterable, Iterator

from ..errors import StoreError, VCRWarning, warn
from ..secrets.vault import vault
from ..state.codec.nodes import Delta
from ..tape import masking
from ..tape.encoder import EventEncoder
from ..tape.event_lines import EventLines
from ..tape.events import Event
from ..tape.fields import Record
from ..tape.log import Log
from ..tape.row import RunRow
from . import pruning, spool, summaries
from .cipher import KeyProblem
from .fields import Fields
from .store import Store

_RETRY_S, _LONGEST_RETRY_S = 5.0, 120.0
_TIDY_S = 1.0


class RunWriter:
    """Writes one run. The caller holds the run's lock. With no store, the run stays in memory."""

    def __init__(self, row: RunRow, store: Store | None, on_failure: Callable[[StoreError], None]) -> None:
        self.row, self.store = row, store
        self.events = EventLines(row.id, store, own=True)
        self.failure: StoreError | None = None
        self.fields = Fields()
        self.log: Log | None = None
        """The run's own reader of `events`. It saves reading them again for the summary."""
        self._on_failure = on_failure
        self._encoder = EventEncoder(self.events)
        self._pending: list[tuple[int, bytes]] = []
        self._encoder.signed = self._pending if store else None
        self._saved: tuple[str, bool] | None = None
        self._saved_at = self._retry_at = 0.0
        self._retry_s = _RETRY_S
        self._spooled = (0, 0)
        """How many of the pending events, and of the unsaved blobs, are in the spool."""
        self._in_spool = self._is_alone = self._has_masked_again = False

    @property
    def state_bytes(self) -> int:
        return self._encoder.state_bytes

    def add(self, head: Event, body: Record | None = None, delta: Delta | None = None) -> None:
        encoder = self._encoder
        lines = encoder.lines(head, body, delta)
        # A mask is named before the event that has it, unless that is the first, which must come first.
        if encoder.unnamed and len(self.events):
            encoder.name_masks()
        encoder.append(head, lines)
        if encoder.unnamed:
            encoder.name_masks()

    def add_blobs(self, new: dict[str, bytes], masks: Iterable[str]) -> None:
        """For the pages and the contents of files, which have been masked already."""
        self.events.unsaved.update(new)
        self._encoder.met(masks)

    def commit(self, *, insist: bool = False) -> bool:
        """Whether all is in the store. After a failure it keeps everything, and tries again now and then."""
        now, row, store = time.monotonic(), self.row, self.store
        if store is None or self._is_alone:
            return True
        if self.failure and now < self._retry_at and not insist:
            self._spool(store, self.failure)
            return False
        # A fork finds the runs that had effects by their rows, so the first effect is saved at once.
        state = (row.status, row.effects > 0)
        due = state != self._saved or now - self._saved_at > 1
        try:
            store.write(row.id, self._pending, self.events.unsaved, row if due else None)
        except StoreError as error:
            self._failed(store, error)
            return False
        if due:
            self._saved, self._saved_at = state, now
        self._written()
        if not self.fields.is_saved:
            self._write_fields(store)
        if self.failure:
            self.failure, self._retry_s, self._spooled = None, _RETRY_S, (0, 0)
            with contextlib.suppress(StoreError):
                if self._in_spool:
                    spool.forget(store, row.id)
                self._in_spool = False
        return True

    def save_fields(self) -> None:
        """At once, so that the run is found by them while it runs. After a failure, the next commit does."""
        if self.store and self.events.in_store and not (self.failure or self.fields.is_saved):
            self._write_fields(self.store)

    def _write_fields(self, store: Store) -> None:
        # The end of the run tries again, and tells of a failure.
        self.fields.is_saved = True
        with contextlib.suppress(StoreError):
            summaries.update(store, self.row.id, self.fields.change())

    def _written(self) -> None:
        self._pending.clear()
        self.events.unsaved, self.events.in_store = {}, True

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """One transaction, in which no other run of the tree can have one of these.

        The events of the block are committed at its end, or else `StoreError` is raised. After any exception
        they are still pending.
        """
        store, row = self.store, self.row
        if store is None:
            yield
            return
        self._is_alone = True
        try:
            with store.writable.alone(row.tree):
                yield
                store.write(row.id, self._pending, self.events.unsaved, row)
        finally:
            self._is_alone = False
        self._written()

    def _failed(self, store: Store, error: StoreError) -> None:
        first = self.failure is None
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
        if self._spool(store, error):
            error = StoreError(
                f"{error} Its steps wait on this machine, and are delivered when the store is back."
            )
        self.failure = error
        if first:
            self._on_failure(error)

    def _spool(self, store: Store, cause: StoreError) -> bool:
        # A local store that has taken nothing of this run may never be writable, so nothing waits for it.
        if isinstance(cause, KeyProblem) or not (store.database.remote or self.events.in_store):
            return False
        events, texts = self._spooled
        unsaved = self.events.unsaved
        try:
            fresh = dict(itertools.islice(reversed(unsaved.items()), len(unsaved) - texts))
            spool.spool_of(store).write(self.row.id, self._pending[events:], fresh, self.row)
        except StoreError:
            return False
        self._spooled, self._in_spool = (len(self._pending), len(unsaved)), True
        return True

    def close(self) -> None:
        self._encoder.forget()
        store = self.store
        is_committed = self.commit(insist=True)
        if store is None:
            return
        # The rows that are committed stay readable if any of this fails.
        with contextlib.suppress(StoreError):
            # Rows that the spool may still deliver must not land between packed ones.
            if self._in_spool:
                summaries.update(spool.spool_of(store), self.row.id, self.fields.change())
            elif is_committed:
                try:
                    self._pack(store)
                finally:
                    self._summarize(store)
                spool.deliver(store)
                if self.row.made_by != "fork":
                    pruning.by_policy(store, self.row.tree)
                self._tidy(store)

    def _tidy(self, store: Store) -> None:
        """It takes as long as a short run, so of many calls or forks in a row only some do it."""
        now = time.monotonic()
        is_one_of_many = self.row.made_by in ("track", "fork") and now - store.tidied_at < _TIDY_S
        if self._has_masked_again or not is_one_of_many:  # The journal still has what was masked.
            store.tidied_at = now
            store.database.tidy()

    def _summarize(self, store: Store) -> None:
        """The fields are masked again, for the secrets that the run has met since they were set."""
        try:
            ending = summaries.ending_of(self.log or Log(self.row, self.events))
        except StoreError:  # a listing tries again
            ending = None
        try:
            summaries.update(store, self.row.id, self.fields.change(), ending)
        except StoreError as error:
            if self.fields.by_column:
                with contextlib.suppress(Exception):
                    warn(f"{error} Run {self.row.id} may lack some of its fields.")

    def _pack(self, store: Store) -> None:
        events, late = self.events, vault.learned[self._encoder.knew :]
        if not (masking.holds_any(events, late, self._encoder.unchecked) and self._mask_again(store)):
            rows, texts = events.segments()
            store.write(
                self.row.id, rows, texts, self.row, uses={*texts, *events.references()}, pages=events.pages()
            )

    def _mask_again(self, store: Store) -> bool:
        """Packs the run with masks for the secrets that the vault learned only after they were written."""
        self._has_masked_again = True
        try:
            before = {*self.events.references(), *self.events.file_references()}
            masked = masking.with_known_secrets_masked(self.events)
            rows, texts = masked.whole()
            store.write(self.row.id, rows, texts, self.row, uses=texts)
            self.events.become(masked)
            store.sweep(before - texts.keys())
        except Exception as error:  # never the agent's crash
            with contextlib.suppress(Exception):
                told = f"Run {self.row.id} may hold a secret from before it was known to be one: {error}"
                warnings.warn(f"{told} vcr.prune(ids=[...]) removes the run.", VCRWarning, stacklevel=1)
            return False
        return True
