"""Copies a run's events with more of their text masked. Each event keeps its position."""

import base64
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..data.json_values import map_text
from ..data.run import Divergence
from ..data.step_kinds import MODEL
from ..errors import VCRError
from ..secrets.substrings import SubstringIndex
from ..secrets.vault import vault
from ..settings import settings
from ..state.codec.nodes import (
    BytesNode,
    Document,
    FloatsNode,
    HandleNode,
    Node,
    Pickle,
    PickleNode,
    Splice,
    Value,
)
from ..state.values.chunks import SEAM, SIZE
from .blobs import to_bytes
from .bodies import CallBody, OutcomeBody
from .encoder import EventEncoder
from .event_lines import BODY, DELTA, HEAD, EventLines
from .events import BeginEvent, Event, FilesEvent, SecretsEvent, StartEvent
from .fields import Masking, Record, fields_of
from .files import masking as files
from .json_lines import exactly

S = TypeVar("S", bound=Struct)
_LAYOUT = {
    *("spaces", "classes", "frames", "env", "unset", "imported", "code", "tools", "calls", "call"),
    *("caches", "folder", "from", "to", "named late", "first values"),
    *("function", "file", "module", "line", "source", "locals", "__main__", ""),
}
"""The keys by which a state is found in its nodes."""
_CUT_WORD = re.compile(r"\S{0,200}(?:…|\.\.\.)\S{0,200}")
"""A word that a preview has cut short. It may be half a secret, which no mask would recognise."""


def _needles(secret: str) -> list[str]:
    """The secret as it stands in a blob, in a line of JSON, and at each alignment in base64."""
    data = to_bytes(secret)
    shifted = (base64.b64encode(data[skip:])[: (len(data) - skip) // 3 * 4].decode() for skip in range(3))
    return [secret, exactly(secret)[1:-1], *shifted]


def _index_of(secrets: Sequence[str]) -> SubstringIndex:
    return SubstringIndex({needle for secret in secrets for needle in _needles(secret)})


def _seam(left: str, right: str) -> str:
    """Where a secret could lie across two chunks of a large value."""
    return left[-SEAM:] + right[:SEAM] if len(left) >= SIZE // 2 else ""


def holds_any(events: EventLines, secrets: Sequence[str], stop: int) -> bool:
    """Whether any of the secrets may be in the events before `stop`."""
    if not secrets:
        return False
    lines = [events.line(at, part) for at in range(stop) for part in (HEAD, BODY, DELTA)]
    needles = _index_of(secrets)
    references = list(events.references(stop))
    seams = (
        _seam(events.text(left), events.text(right)) for left, right in set(itertools.pairwise(references))
    )
    texts = [*lines, *map(events.text, set(references)), *filter(None, seams)]
    batches = ("\n".join(texts[at : at + 256]) for at in range(0, len(texts), 256))
    return any(map(needles.find, itertools.chain(batches, files.texts(events))))


def with_known_secrets_masked(events: EventLines) -> EventLines:
    """It can still be replayed: the vault undoes its masks."""
    in_files = files.of_secrets(bool if settings.patterns else _index_of(vault.learned).find)
    return _Rewriter(vault.mask, in_files, for_viewing=False).copy(events)


def checked(mask: Callable[[str], str]) -> Callable[[str], str]:
    """The user's `mask`, after ours."""

    def both(text: str) -> str:
        try:
            masked = mask(vault.mask(text))
        except Exception as error:
            raise VCRError(f"`mask` raised {type(error).__name__}. Nothing was written.") from error
        if not isinstance(masked, str):
            raise VCRError(f"`mask` must return a string, and returned {type(masked).__name__}.")
        return masked

    return both


def of_shortened(change: Callable[[str], str]) -> Callable[[str], str]:
    """For a text that may have been cut in the middle of a word."""
    return lambda text: change(_CUT_WORD.sub("…", text) if _is_cut(text) else text)


def for_viewing(events: EventLines, mask: Callable[[str], str]) -> EventLines:
    """Nothing undoes the user's `mask`, so the copy says that it must not run."""
    both = checked(mask)
    return _Rewriter(both, files.for_viewing(both), for_viewing=True).copy(events)


class _Rewriter:
    """Applies a change to every text that the types of the events do not exempt."""

    def __init__(self, change: Callable[[str], str], in_files: files.Change, *, for_viewing: bool) -> None:
        self._change, self._in_files, self._for_viewing = change, in_files, for_viewing
        self._changed = False
        """Whether any text of the present event has changed."""

    def copy(self, events: EventLines) -> EventLines:
        copy = EventLines(events.run, None, own=True)
        encoder, in_a_request = EventEncoder(copy), False
        copy.discredited, copy.lender = not events.signed_by_user(), events
        for position, head in enumerate(list(events.heads)):
            self._changed = False
            if isinstance(head, FilesEvent):
                rename = self._change if self._for_viewing else vault.mask_file
                head = files.copied(head, events, rename, self._in_files, copy.unsaved)
            if body := events.body_of_any(position):
                body = self._body(body)
            is_request = isinstance(body, CallBody) and body.request is not None
            in_a_request |= self._changed and is_request
            head = self._head(head, hides=self._changed or (in_a_request and is_request))
            encoder.copy(head, body, self._anything(events.delta(position, with_texts=True)))
        encoder.name_masks()
        return copy

    def _head(self, head: Event, *, hides: bool) -> Event:
        if isinstance(head, SecretsEvent):
            return SecretsEvent({mask: self._text(name) for mask, name in head.names.items()})
        masked = self._struct(head)
        if isinstance(head, StartEvent) and isinstance(masked, StartEvent):
            if head.kind == MODEL:
                masked.name = head.name  # it names the provider that can read the step
            masked.hides = (head.hides or hides) and not self._for_viewing
        if isinstance(masked, BeginEvent):
            masked.view_only |= self._for_viewing
        return masked

    def _body(self, body: Record) -> Record:
        masked = self._struct(body)
        if isinstance(masked, CallBody | OutcomeBody):
            if self._changed or self._for_viewing:
                # A stream spells a text in pieces. It is rebuilt from the reply when it is served.
                masked.data.pop("_raw", None)
            if self._changed and isinstance(body, CallBody | OutcomeBody) and _is_cut(body.preview):
                masked.preview = ""
        return masked

    def _text(self, text: str) -> str:
        changed = text if text in _LAYOUT else self._change(text)
        self._changed |= changed != text
        return changed

    def _shortened(self, text: str) -> str:
        return self._text(_CUT_WORD.sub("…", text) if self._for_viewing and _is_cut(text) else text)

    def _struct(self, record: S) -> S:
        masked = {
            field.name: self._field(field.masking, held)
            for field in fields_of(type(record))
            if (held := getattr(record, field.name))
        }
        return replace(record, **masked)

    def _field(self, masking: Masking, value: Any) -> object:
        match masking:
            case Masking.NEVER:
                return value
            case Masking.CALL_KEY:
                return type(value)() if self._for_viewing else value
            case Masking.SHORTENED:
                return self._shortened(value)
            case Masking.VALUES:
                return {key: map_text(held, self._text) for key, held in value.items()}
        return self._anything(value)

    def _anything(self, value: Any) -> Any:
        match value:
            case Document():
                return Document(self._value(value.root), list(map(self._node, value.nodes)))
            case Node():
                return self._node(value)
            case Splice():
                return replace(value, added=list(map(self._value, value.added)))
            case Struct():
                return self._struct(value)
            case Divergence():
                return Divergence(
                    value.step,
                    self._text(value.path),
                    self._shortened(value.recorded),
                    self._shortened(value.got),
                    self._text(value.hint),
                )
            case list() | tuple():
                return type(value)(map(self._anything, value))
        return map_text(value, self._text)

    def _node(self, node: Node) -> Node:
        if isinstance(node, FloatsNode):
            return node
        if isinstance(node, PickleNode) and self._for_viewing:
            node = replace(node, items=[])
        elif isinstance(node, PickleNode):
            node = replace(node, items=self._without_secrets_in_seams(node))
        masked = replace(
            node,
            items=list(map(self._value, node.items)),
            attrs=list(map(self._value, node.attrs)),
            type_name=self._text(node.type_name),
        )
        if isinstance(masked, BytesNode):
            scalar = self._value(masked.scalar)
            masked.scalar = scalar if isinstance(scalar, list) else ["utf8", str(scalar)]
        elif isinstance(masked, PickleNode):
            masked.pickle = self._pickled(masked.pickle)
        elif isinstance(masked, HandleNode):
            masked.link = self._struct(masked.link)
        return masked

    def _without_secrets_in_seams(self, node: PickleNode) -> list[Value]:
        """Joins the chunks that a secret lies across, so that it is masked as any other."""
        chunks, first = list(map(str, node.items)), 0
        for count, is_text in node.pickle.parts or ():
            last = first
            for at in range(first + 1, first + count) if is_text else ():
                left, right = chunks[last][-SEAM:], chunks[at][:SEAM]
                if self._change(left + right) != self._change(left) + self._change(right):
                    chunks[last], chunks[at] = chunks[last] + chunks[at], ""
                elif chunks[at]:
                    last = at
            first += count
        return [*chunks]

    def _pickled(self, stored: Pickle) -> Pickle:
        if self._for_viewing:
            # A function of text cannot be trusted to find the texts inside a pickle.
            return Pickle(shown=stored.shown)
        if stored.base64 is None:
            return self._struct(stored)
        text = self._binary(stored.base64)
        return stored if text is None else Pickle(latin1=text, shown=stored.shown)

    def _binary(self, encoded: str) -> str | None:
        """The bytes as masked text, if there is anything to mask in them."""
        text = base64.b64decode(encoded).decode("latin-1")
        masked = self._text(text)
        return None if masked == text else masked

    def _value(self, value: Value) -> Value:
        if type(value) is str:
            return self._text(value)
        if type(value) is not list or type(tag := value[0]) is not str or len(value) < 2:
            return value
        if tag == "enum":
            return [tag, self._text(value[1]), self._text(value[2]), self._value(value[3])]
        if tag == "base64" and (text := self._binary(value[1])) is not None:
            return ["utf8" if self._for_viewing else "latin1", text]
        if tag == "base64" or type(value[1]) is not str or (text := self._text(value[1])) == value[1]:
            return value
        if self._for_viewing:
            # A date or a number that was changed is no longer one.
            return ["utf8", text] if tag in ("utf8", "latin1") else text
        return [tag, text, *value[2:]]


def _is_cut(text: str) -> bool:
    return "…" in text or "..." in text
