"""Turns events into lines: masks secrets, takes long texts out, and signs."""

from typing import Any

from ..state.secrets import MASK, map_text, vault
from . import blobs, heads
from .blobs import MARK, to_bytes
from .events import Events
from .heads import Head, dumps
from .signing import sign

_REMEMBERED_BYTES = 2**25


class Scribe:
    def __init__(self, events: Events) -> None:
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
        self._altered: set[str] = set()
        self._remembered, self._shortest = 0, vault.shortest()
        self._hid = self._hid_in_a_request = False

    @property
    def unchecked(self) -> int:
        """How many events were written before the vault learned its newest secret."""
        return len(self.events.heads) if self._version != vault.version() else self._unchecked

    def forget(self) -> None:
        self._stored_as, self._altered, self._remembered = {}, set(), 0

    def _masked(self, text: str) -> str:
        masked = vault.mask(text)
        if "[secret:" in masked:
            fresh = [mask for mask in dict.fromkeys(MASK.findall(masked)) if mask not in self.named]
            self.named.update(fresh)
            self.unnamed += fresh
        return masked

    def _stored(self, text: str) -> str:
        if len(text) < self._shortest and not text.startswith(MARK):
            return text
        stored = self._stored_as.get(text)
        if stored is None:
            stored = masked = self._masked(text)
            if masked != text:
                self._altered.add(text)
            if len(masked) >= blobs.SHORTEST or masked.startswith(MARK):
                data = to_bytes(masked)
                stored = blobs.reference(data)
                self.events.unsaved[stored] = data
                # So that the process still has its run if the store goes away.
                self.events.remember(stored, masked)
            self._stored_as[text] = stored
            self._remembered += len(text) + 100
        if text in self._altered:
            self._hid = True
        return stored

    def lines(self, head: Head, body: Any, delta: Any) -> tuple[Head, tuple[str, ...]]:
        if self._version != (version := vault.version()):
            self._version, self._unchecked, self._shortest = version, len(self.events.heads), vault.shortest()
            self.forget()
        elif self._remembered > _REMEMBERED_BYTES:
            self.forget()
        head = dict(head)
        for field in heads.TEXTS:
            if text := head.get(field):
                head[field] = self._masked(text)
        self._hid = False
        stored_body = dumps(map_text(body, self._stored)) if body else ""
        if "key" in head:
            if body and "request" in body:
                # A request is stored as its difference from an earlier one, and hashed whole.
                self._hid = self._hid_in_a_request = self._hid_in_a_request or self._hid
            if self._hid:
                head["hides"] = True
        return head, (heads.line(head), stored_body, dumps(map_text(delta, self._stored)) if delta else "")

    def append(self, head: Head, lines: tuple[str, ...]) -> None:
        text, events = "\n".join(lines), self.events
        signature = sign(events.signature, text)
        if self.signed is not None:
            self.signed.append((len(events.heads), to_bytes(f"{signature}\n{text}")))
        events.add_signed(head, lines, signature)

    def name_masks(self) -> None:
        """So that a later process can say which secret it lacks."""
        masks, self.unnamed = self.unnamed, []
        if masks:
            head = {"e": "secrets", "names": {mask: vault.name_of(mask) for mask in masks}}
            self.append(head, (dumps(head), "", ""))
