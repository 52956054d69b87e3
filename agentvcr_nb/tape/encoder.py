"""Turns events into lines: masks secrets, takes long texts out, and signs."""

from collections.abc import Iterable
from math import isfinite
from typing import Any

from ..secrets.vault import MASK, vault
from . import blobs, events
from .blobs import MARK, to_bytes
from .event_lines import EventLines
from .events import Head
from .json_lines import exactly, quickly

_REMEMBERED_BYTES = 2**25


class EventEncoder:
    def __init__(self, events: EventLines) -> None:
        self.events = events
        self.signed: list[tuple[int, bytes]] | None = None
        """If a list, it gets each event as a row."""
        self.unnamed: list[str] = []
        """The masks that were written, and that no event has named yet."""
        self.named: set[str] = set()
        self.knew = len(vault.learned)
        """How many secrets the vault had at the start."""
        self._version, self._unchecked = vault.version(), 0
        self._stored_as: dict[str, str] = {}
        self._masked_as: dict[str, str] = {}
        """The same for the texts that hold a secret."""
        self._remembered, self._shortest = 0, vault.shortest()
        self._hid = self._hid_in_a_request = self._plain = False

    @property
    def unchecked(self) -> int:
        """How many events were written before the vault learned its newest secret."""
        return len(self.events) if self._version != vault.version() else self._unchecked

    def forget(self) -> None:
        self._stored_as, self._masked_as, self._remembered = {}, {}, 0

    def _masked(self, text: str) -> str:
        masked = vault.mask(text)
        if "[secret:" in masked:
            fresh = [mask for mask in dict.fromkeys(MASK.findall(masked)) if mask not in self.named]
            self.named.update(fresh)
            self.unnamed += fresh
        return masked

    def _stored(self, text: str) -> str:
        if (stored := self._masked_as.get(text)) is not None:
            self._hid = True
            return stored
        stored = masked = self._masked(text) if len(text) >= self._shortest else text
        if len(masked) >= blobs.SHORTEST or masked.startswith(MARK):
            data = to_bytes(masked)
            stored = blobs.reference(data)
            self.events.unsaved[stored] = data
            # So that the process still has its run if the store goes away.
            self.events.remember(stored, masked)
        if masked == text:
            self._stored_as[text] = stored
        else:
            self._masked_as[text], self._hid = stored, True
        self._remembered += len(text) + 100
        return stored

    def _items(self, values: Iterable[Any]) -> list[Any]:
        """A copy, with each text as it is stored. This loop sees every value of every event."""
        known = self._stored_as
        found: list[Any] = []
        for value in values:
            cls = type(value)
            if cls is str:
                value = known.get(value) or self._stored(value)
            elif cls is int or value is None:
                pass
            elif cls is list or cls is tuple:
                # Most lists are the number of a node.
                if value and (len(value) > 1 or type(value[0]) is not int):
                    value = self._items(value)
            elif cls is dict:
                value = self._table(value)
            elif not (cls is bool or (cls is float and isfinite(value))):
                value, self._plain = self._unusual(value), False
            found.append(value)
        return found

    def _table(self, table: dict[Any, Any]) -> dict[Any, Any]:
        known, found = self._stored_as, {}
        for key, value in zip(table, self._items(table.values()), strict=True):
            if type(key) is str:
                found[known.get(key) or self._stored(key)] = value
            else:
                found[self._unusual(key)], self._plain = value, False
        return found

    def _unusual(self, value: Any) -> Any:
        """`json` writes a subclass as its base, so the texts in one need masking too."""
        if isinstance(value, str):
            return self._stored(str.__str__(value))
        if isinstance(value, dict):
            return self._table(value)
        return self._items(value) if isinstance(value, list | tuple) else value

    def _line(self, value: Any) -> str:
        self._plain = True
        stored = self._items(value) if type(value) is list else self._table(value)
        return quickly(stored) if self._plain else exactly(stored)

    def lines(self, head: Head, body: Any, delta: Any) -> tuple[Head, tuple[str, ...]]:
        if self._version != (version := vault.version()):
            self._version, self._unchecked, self._shortest = version, len(self.events), vault.shortest()
            self.forget()
        elif self._remembered > _REMEMBERED_BYTES:
            self.forget()
        head = dict(head)
        for field in events.TEXTS:
            if text := head.get(field):
                head[field] = self._masked(text)
        self._hid = False
        stored_body = self._line(body) if body else ""
        if "key" in head:
            if body and "request" in body:
                # A request is stored as its difference from an earlier one, and hashed whole.
                self._hid = self._hid_in_a_request = self._hid_in_a_request or self._hid
            if self._hid:
                head["hides"] = True
        return head, (events.line(head), stored_body, self._line(delta) if delta else "")

    def append(self, head: Head, lines: tuple[str, ...]) -> None:
        row = self.events.add(head, lines)
        if self.signed is not None:
            self.signed.append((len(self.events) - 1, row))

    def name_masks(self) -> None:
        """So that a later process can say which secret it lacks."""
        masks, self.unnamed = self.unnamed, []
        if masks:
            head = {"e": "secrets", "names": {mask: vault.name_of(mask) for mask in masks}}
            self.append(head, (quickly(head), "", ""))
