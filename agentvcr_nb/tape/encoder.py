"""Turns events into lines: masks secrets, takes long texts out, and signs."""

import functools
from collections.abc import Iterable
from itertools import chain, groupby
from math import isfinite
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from ..data.json_values import map_text
from ..data.run import Divergence
from ..secrets.names import label_of
from ..secrets.vault import MASK, vault
from ..state.codec.nodes import Delta, Document, Put, Puts, StoredChange, delta_from
from ..state.values.bulk import in_bulk
from ..state.values.chunks import Chunk
from . import blobs, heads
from .blobs import MARK, to_bytes, to_text
from .bodies import CallBody, RequestField
from .event_lines import EventLines
from .events import Event, SecretsEvent, StartEvent
from .fields import Masking, Record, fields_of
from .json_lines import convert, exactly, parse, quickly

_REMEMBERED_BYTES = 2**25
_MANY_CHANGES = 200
_SHARED_BYTES = 2**25
"""How much text is kept in memory for the next run's sake."""


@functools.cache
def _texts_in(head: type[Event]) -> list[str]:
    """The fields of a head that may hold the user's data."""
    masked = (Masking.TEXT, Masking.SHORTENED)
    return [field.name for field in fields_of(head) if field.is_text and field.masking in masked]


def _read_back(puts: Puts) -> Delta:
    def whole(text: str) -> str:
        return to_text(puts.blobs[text]) if text.startswith(MARK) else text

    return delta_from(convert(map_text(parse(puts.line, object), whole), list[StoredChange]))


class EventEncoder:
    """The only way by which an event becomes text, so that none escapes masking."""

    def __init__(self, events: EventLines) -> None:
        self.events = events
        self.signed: list[tuple[int, bytes]] | None = None
        """Where the writer collects the signed rows, if there is a store."""
        self.unnamed: list[str] = []
        """The masks that were written, and that no event has named yet."""
        self.named: set[str] = set()
        self.knew = len(vault.learned)
        """How many secrets the vault had at the start."""
        self.state_bytes = self._blob_bytes = 0
        """The size of the changes of state so far, with the long texts that no call had first."""
        self._version, self._unchecked = vault.version(), 0
        self._stored_as: dict[str, str] = {}
        self._masked_as: dict[str, str] = {}
        """Text -> its stored form, for the texts that hold a secret. `_stored_as` has the others."""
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
            self.met(MASK.findall(masked))
        return masked

    def met(self, masks: Iterable[str]) -> None:
        fresh = [mask for mask in dict.fromkeys(masks) if mask not in self.named]
        self.named.update(fresh)
        self.unnamed += fresh

    def _stored(self, text: str) -> str:
        if (stored := self._masked_as.get(text)) is not None:
            self._hid = True
            return stored
        stored = masked = self._masked(text) if len(text) >= self._shortest else text
        if len(masked) >= blobs.SHORTEST or masked.startswith(MARK):
            data = to_bytes(masked)
            stored = blobs.reference(data)
            self.events.unsaved[stored] = data
            self._blob_bytes += len(data)
            # So that the process still has its run if the store goes away.
            self.events.remember(stored, masked)
        if masked == text:
            self._stored_as[text] = stored
        else:
            self._masked_as[text], self._hid = stored, True
        self._remembered += len(text) + 100
        return stored

    def _chunk(self, chunk: Chunk) -> str:
        """Numbers have no secret in them, and are not searched."""
        text = masked = chunk.text()
        if chunk.is_text:
            masked = self._masked(text)
            self._hid |= masked != text
        data = to_bytes(masked)
        chunk.stored = blobs.reference(data)
        self.events.unsaved[chunk.stored] = data
        self._blob_bytes += len(data)
        return chunk.stored

    def _search_at_once(self, delta: Delta) -> None:
        """Finds the short texts of a large delta that are stored as they are, which is quicker in one go."""
        items = chain.from_iterable(change.node.items for change in delta if type(change) is Put)
        texts = {item for item in items if type(item) is str} - self._stored_as.keys()
        short = {
            text
            for text in texts
            if len(text) < blobs.SHORTEST and MARK not in text and "[secret:" not in text
        }
        clean = short - vault.with_secrets(short)
        self._stored_as.update(zip(clean, clean, strict=True))
        self._remembered += 100 * len(clean)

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
            elif cls is Document:
                self._hid |= value.hides
                value = self._items(value.as_json())
            elif cls is Put:
                node = value.node
                if node.type_name:
                    value = [value.number, self._items(node.as_json())]
                else:
                    value = [value.number, [node.__struct_config__.tag, self._items(node.items)]]
            elif isinstance(value, Chunk):
                value = value.stored or self._chunk(value)
            elif isinstance(value, Struct):
                value = self._struct(value)
            elif not (cls is bool or (cls is float and isfinite(value))):
                value, self._plain = self._unusual(value), False
            found.append(value)
        return found

    def _table(self, table: dict[Any, Any]) -> dict[object, object]:
        known, found = self._stored_as, dict[object, object]()
        for key, value in zip(table, self._items(table.values()), strict=True):
            if type(key) is str:
                found[known.get(key) or self._stored(key)] = value
            else:
                found[self._unusual(key)], self._plain = value, False
        return found

    def _struct(self, value: Struct) -> object:
        """As msgspec would write it. All of its texts are masked here, whatever their types say."""
        if type(value) is RequestField:
            value = self._request_field(value)
        layout = value.__struct_config__
        if layout.array_like:
            items = self._items(astuple(value))
            return items[:-1] if items[-1] is None and type(value) is RequestField else items
        names, values = [], []
        if layout.tag is not None:
            names, values = [layout.tag_field], [layout.tag]
        for field, held in zip(fields_of(type(value)), astuple(value), strict=True):
            if held != field.default:
                names.append(field.stored_name)
                values.append(held)
        return dict(zip(names, self._items(values), strict=True))

    def _request_field(self, field: RequestField) -> RequestField:
        """A request is plain JSON, in which nothing has been masked by its name yet."""
        label = label_of(field.name)
        if field.added is None:
            masked = RequestField(field.name, vault.learn_json(field.value, label))
        else:
            masked = RequestField(field.name, field.value, vault.learn_json(field.added, label))
        self._hid |= masked != field
        return masked

    def _unusual(self, value: object) -> object:
        """`json` writes a subclass as its base, so the texts in one need masking too."""
        if isinstance(value, str):
            return self._stored(str.__str__(value))
        if isinstance(value, dict):
            return self._table(value)
        if isinstance(value, Divergence):
            return self._table(vars(value))
        return self._items(value) if isinstance(value, list | tuple) else value

    def _line(self, value: Record | Delta) -> str:
        self._plain = True
        if isinstance(value, list) and len(value) > _MANY_CHANGES:
            with in_bulk():
                self._search_at_once(value)
                return self._json(self._items(value))
        return self._json(self._items(value) if isinstance(value, list) else self._struct(value))

    def _line_of_a_delta(self, delta: Delta) -> str:
        if Puts not in map(type, delta):
            return self._line(delta)
        lines: list[str] = []
        for is_shared, changes in groupby(delta, lambda change: isinstance(change, Puts)):
            if is_shared:
                lines += map(self._shared_line, cast(Iterable[Puts], changes))
            else:
                lines.append(self._line(list(changes)))
        return f"[{','.join(line[1:-1] for line in lines)}]"

    def _shared_line(self, puts: Puts) -> str:
        """An earlier run's line holds for as long as the vault has learned nothing."""
        if puts.line and puts.version == self._version:
            self.events.unsaved.update(puts.blobs)
            return puts.line
        line = self._line([*puts.changes] if puts.changes else _read_back(puts))
        puts.changes, puts.line, puts.blobs = [], "", {}
        if "[secret:" not in line and self._blob_bytes <= _SHARED_BYTES:
            texts = {ref: self.events.data(ref) for ref in set(blobs.REFERENCE.findall(line))}
            if not any(b"[secret:" in data for data in texts.values()):
                puts.line, puts.blobs, puts.version = line, texts, self._version
        return line

    def _json(self, stored: object) -> str:
        return quickly(stored) if self._plain else exactly(stored)

    def lines(self, head: Event, body: Record | None, delta: Delta | None) -> tuple[str, str, str]:
        """Masks the head in place."""
        if self._version != (version := vault.version()):
            self._version, self._unchecked, self._shortest = version, len(self.events), vault.shortest()
            self.forget()
        elif self._remembered > _REMEMBERED_BYTES:
            self.forget()
        for name in _texts_in(type(head)):
            if text := getattr(head, name):
                setattr(head, name, self._masked(text))
        self._hid = False
        stored_body = self._line(body) if body else ""
        if isinstance(head, StartEvent):
            if isinstance(body, CallBody) and body.request:
                # A request is stored as its difference from an earlier one, but its key covers all of it.
                self._hid = self._hid_in_a_request = self._hid_in_a_request or self._hid
            head.hides |= self._hid
        self._blob_bytes = 0
        stored_delta = self._line_of_a_delta(delta) if delta else ""
        self.state_bytes += len(stored_delta) + self._blob_bytes
        return heads.line(head), stored_body, stored_delta

    def copy(self, head: Event, body: Record | None, delta: Delta | None) -> None:
        """Appends an event of another run, which stays as it is."""
        head = replace(head)
        if isinstance(head, SecretsEvent):
            self.named.update(head.names)
        self.append(head, self.lines(head, body, delta))

    def append(self, head: Event, lines: tuple[str, ...]) -> None:
        row = self.events.add(head, lines)
        if self.signed is not None:
            self.signed.append((len(self.events) - 1, row))

    def name_masks(self) -> None:
        """Writes the names of the masks that are new."""
        masks, self.unnamed = self.unnamed, []
        if masks:
            head = SecretsEvent({mask: vault.name_of(mask) for mask in masks})
            self.append(head, (heads.line(head), "", ""))
