"""The one way to the disk: masks secrets, stores long texts once, signs, and commits."""

import contextlib
import json
import time
from collections.abc import Callable
from typing import Any

from ..model.errors import StoreError
from ..state.secrets import MASK, map_text, vault
from . import blobs
from .blobs import MARK, to_bytes
from .events import SEGMENT, Events, Head, sign
from .rows import Row
from .store import Store

_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_REMEMBERED_BYTES = 2**25
_RETRY_S = 5.0


class Writer:
    """Not safe for threads: the run's lock is around it. With no store, the run stays in memory."""

    def __init__(self, row: Row, store: Store | None, on_failure: Callable[[StoreError], None]) -> None:
        self.row, self.store = row, store
        self.events = Events(row.id, store)
        self.failure: StoreError | None = None
        self._on_failure = on_failure
        self._pending: list[tuple[int, bytes]] = []
        self._saved: tuple[Any, ...] = ()
        self._saved_at = self._retry_at = 0.0
        self._chain = ""
        self._refs: dict[str, str] = {}
        self._remembered = self._secrets = 0
        self._masks: dict[str, bool] = {}

    def _masked(self, text: str) -> str:
        text = vault.mask(text)
        if "[secret:" in text:
            self._masks.update({mask: False for mask in MASK.findall(text) if mask not in self._masks})
        return text

    def _stored(self, text: str) -> str:
        if len(text) < 8 and not text.startswith(MARK):
            return text
        stored = self._refs.get(text)
        if stored is None:
            stored = self._masked(text)
            if len(stored) >= blobs.SHORTEST or stored.startswith(MARK):
                data = to_bytes(stored)
                stored = blobs.reference(data)
                self.events.unsaved[stored] = data
            self._refs[text] = stored
            self._remembered += len(text) + 100
        return stored

    def add(self, head: Head, body: Any = None, delta: Any = None) -> None:
        if self._secrets != len(vault.names) or self._remembered > _REMEMBERED_BYTES:
            self._refs, self._remembered, self._secrets = {}, 0, len(vault.names)
        known = len(self._masks)
        head = {
            key: self._masked(value)
            if key in ("name", "error", "text", "agent", "model") and value
            else value
            for key, value in head.items()
        }
        lines = (
            _dumps(head),
            *(_dumps(map_text(part, self._stored)) if part else "" for part in (body, delta)),
        )
        if len(self._masks) > known and head["e"] != "begin":
            self._name_masks()
        self._append(head, lines)
        if head["e"] == "begin":
            self._name_masks()

    def _name_masks(self) -> None:
        """So that a later process can say which secret it lacks."""
        names = {
            mask: vault.mask(vault.names.get(mask, mask)) for mask, told in self._masks.items() if not told
        }
        if names:
            self._masks.update(dict.fromkeys(names, True))
            head = {"e": "secrets", "names": names}
            self._append(head, (_dumps(head), "", ""))

    def _append(self, head: Head, lines: tuple[str, ...]) -> None:
        text, seq = "\n".join(lines), len(self.events.heads)
        self._chain = sign(self._chain, text)
        signatures = self.events.signatures
        if seq % SEGMENT:
            signatures.pop(seq - 1, None)
        signatures[seq] = self._chain
        if self.store:
            self._pending.append((seq, to_bytes(f"{self._chain}\n{text}")))
        self.events.add(head, lines)

    def commit(self, *, insist: bool = False) -> bool:
        """Whether all is saved. After a failure it keeps everything, and tries again now and then."""
        now, row = time.monotonic(), self.row
        if self.store is None or (self.failure and now < self._retry_at and not insist):
            return self.store is None
        # A fork finds the runs that had effects by their rows, so the first effect is saved at once.
        state = (row.status, row.effects > 0)
        due = state != self._saved or now - self._saved_at > 1
        try:
            self.store.write(row.id, self._pending, self.events.unsaved, row if due else None)
        except StoreError as error:
            first, self.failure, self._retry_at = self.failure is None, error, time.monotonic() + _RETRY_S
            if first:
                self._on_failure(error)
            return False
        if due:
            self._saved, self._saved_at = state, now
        self.failure, self._pending, self.events.unsaved = None, [], {}
        return True

    def close(self) -> None:
        self._refs = {}
        if self.commit(insist=True) and self.store:
            # The rows that are committed stay readable if packing fails.
            with contextlib.suppress(StoreError):
                self.store.write(self.row.id, *self.events.segments(), self.row, replace=True)
                self.store.tidy()
