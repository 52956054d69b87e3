"""Copies a run's events with more of their text masked. Each event keeps its position."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Any

from ..data.json_values import map_text
from ..errors import VCRError
from ..secrets.substrings import SubstringIndex
from ..secrets.vault import vault
from ..state.values import kinds
from . import events
from .blobs import to_bytes
from .encoder import EventEncoder
from .event_lines import BODY, DELTA, HEAD, EventLines, Head
from .json_lines import exactly

_DOCUMENTS = {"in", "out", "result", "aliases", "before", "after", "value"}
_AS_THEY_ARE = {"kind", "style", "modes", "base"}
_LAYOUT = {
    *("spaces", "classes", "frames", "env", "unset", "imported", "code", "tools", "calls", "call"),
    *("function", "file", "module", "line", "source", "locals", "__main__", ""),
}
"""The keys by which a state is found in its nodes."""
_CUT_WORD = re.compile(r"\S{0,200}(?:…|\.\.\.)\S{0,200}")
"""No mask knows half a secret."""


def _needles(secret: str) -> list[str]:
    """The secret as it stands in a blob, in a line of JSON, and at each alignment in base64."""
    data = to_bytes(secret)
    shifted = (base64.b64encode(data[skip:])[: (len(data) - skip) // 3 * 4].decode() for skip in range(3))
    return [secret, exactly(secret)[1:-1], *shifted]


def holds_any(events: EventLines, secrets: Sequence[str], stop: int) -> bool:
    """Whether any of the secrets may be in the events before `stop`."""
    if not secrets:
        return False
    lines = [events.line(at, part) for at in range(stop) for part in (HEAD, BODY, DELTA)]
    needles = SubstringIndex({needle for secret in secrets for needle in _needles(secret)})
    texts = [*lines, *map(events.text, set(events.references(stop)))]
    batches = ("\n".join(texts[at : at + 256]) for at in range(0, len(texts), 256))
    return any(map(needles.find, batches))


def with_known_secrets_masked(events: EventLines) -> EventLines:
    """It can still be replayed: the vault undoes its masks."""
    return _Rewriter(vault.mask, for_viewing=False).copy(events)


def for_viewing(events: EventLines, mask: Callable[[str], str]) -> EventLines:
    """Nothing undoes the user's `mask`, so the copy says that it must not run."""

    def both(text: str) -> str:
        try:
            masked = mask(vault.mask(text))
        except Exception as error:
            raise VCRError(f"`mask` raised {type(error).__name__}. Nothing was written.") from error
        if not isinstance(masked, str):
            raise VCRError(f"`mask` must return a string, and returned {type(masked).__name__}.")
        return masked

    return _Rewriter(both, for_viewing=True).copy(events)


class _Rewriter:
    def __init__(self, change: Callable[[str], str], *, for_viewing: bool) -> None:
        self._change, self._for_viewing = change, for_viewing
        self._changed = False

    def copy(self, events: EventLines) -> EventLines:
        copy = EventLines(events.run, None, own=True)
        encoder, in_a_request = EventEncoder(copy), False
        copy.discredited = not events.signed_by_user()
        for position, head in enumerate(list(events.heads)):
            self._changed = False
            body = self._body(events.body(position))
            in_a_request |= self._changed and "request" in body
            head = self._head(head, hides=self._changed or (in_a_request and "request" in body))
            delta = [self._delta(c) for c in map_text(events.parsed(position, DELTA) or [], events.text)]
            encoder.named.update(head["names"] if head["e"] == "secrets" else ())
            encoder.append(*encoder.lines(head, body, delta))
        encoder.name_masks()
        return copy

    def _text(self, text: str) -> str:
        changed = text if text in _LAYOUT else self._change(text)
        self._changed |= changed != text
        return changed

    def _head(self, head: Head, *, hides: bool) -> Head:
        head = dict(head)
        for field in (*events.TEXTS, "module"):
            # A model step's name says how to read it.
            if head.get(field) and (field, head.get("kind")) != ("name", "llm_call"):
                head[field] = self._text(self._uncut(head[field]))
        if head["e"] == "secrets":
            head["names"] = {mask: self._text(name) for mask, name in head["names"].items()}
        if self._for_viewing:
            head.pop("hides", None)
            head.update({field: "" for field in events.KEYS if field in head})
            head.update({"view_only": True} if head["e"] == "begin" else {})
        elif hides and "key" in head:
            head["hides"] = True
        return head

    def _uncut(self, text: str) -> str:
        return _CUT_WORD.sub("…", text) if self._for_viewing and ("…" in text or "..." in text) else text

    def _body(self, body: dict[str, Any]) -> dict[str, Any]:
        found = self._record(body)
        if (self._changed or self._for_viewing) and "data" in found:
            # A stream spells a text in pieces. It is rebuilt from the reply when it is served.
            found["data"].pop("_raw", None)
        if self._changed and ("…" in (preview := body.get("preview", "")) or "..." in preview):
            found["preview"] = ""
        return found

    def _record(self, fields: dict[str, Any]) -> dict[str, Any]:
        """A dict of our own, whose keys stay."""
        return {name: self._field(name, value) for name, value in fields.items()}

    def _field(self, name: str, value: Any) -> Any:
        if name in _AS_THEY_ARE:
            return value
        if name in _DOCUMENTS:
            return self._document(value)
        if name in ("raised", "changes"):
            return self._value(value)
        if name in ("preview", "message", "recorded", "got"):
            return map_text(value, lambda text: self._text(self._uncut(text)))
        if name == "edits":
            return [self._record(edit) for edit in value]
        if name == "stubs":
            return [[self._text(tool), self._record(stub)] for tool, stub in value]
        if name == "draws":
            return [[*map_text(draw[:-1], self._text), self._document(draw[-1])] for draw in value]
        if name == "fields":
            return [[row[0], *map_text(row[1:], self._text)] for row in value]
        if name == "data":
            return {key: map_text(held, self._text) for key, held in value.items()}
        return self._record(value) if type(value) is dict else map_text(value, self._text)

    def _document(self, nodes: list[Any]) -> list[Any]:
        return [self._value(nodes[0]), *map(self._node, nodes[1:])]

    def _delta(self, change: list[Any]) -> list[Any]:
        if len(change) == 4:
            return [*change[:3], list(map(self._value, change[3]))]
        return [change[0], *map(self._node, change[1:])]

    def _node(self, node: list[Any]) -> list[Any]:
        kind, *parts = node
        parts[:2] = [list(map(self._value, values)) for values in parts[:2]]
        if len(parts) > 2:
            parts[2] = self._text(parts[2])
            if kind == kinds.SCALAR:
                scalar = self._value(parts[3])
                parts[3] = scalar if type(scalar) is list else ["utf8", scalar]
            elif type(parts[3]) is dict:
                parts[3] = self._pickled(parts[3]) if kind == kinds.OPAQUE else self._record(parts[3])
        return [kind, *parts]

    def _pickled(self, stored: dict[str, str]) -> dict[str, str]:
        if self._for_viewing:
            # A function of text cannot be trusted to find the texts inside a pickle.
            return {"shown": stored["shown"]}
        if "pickle" in stored and (text := self._binary(stored["pickle"])) is not None:
            return {"latin1": text, "shown": stored["shown"]}
        return self._record(stored) if "latin1" in stored else stored

    def _binary(self, encoded: str) -> str | None:
        """The bytes as masked text, if there is anything to mask in them."""
        text = base64.b64decode(encoded).decode("latin-1")
        masked = self._text(text)
        return None if masked == text else masked

    def _value(self, value: Any) -> Any:
        if type(value) is str:
            return self._text(value)
        if type(value) is not list or type(tag := value[0]) is not str or len(value) < 2:
            return value
        if tag == "enum":
            return [tag, self._text(value[1]), self._text(value[2]), self._value(value[3])]
        if tag == "base64":
            text = self._binary(value[1])
            return value if text is None else ["utf8" if self._for_viewing else "latin1", text]
        if type(value[1]) is not str or (text := self._text(value[1])) == value[1]:
            return value
        if self._for_viewing:
            # A date or a number that was changed is no longer one.
            return ["utf8", text] if tag in ("utf8", "latin1") else text
        return [tag, text, *value[2:]]
