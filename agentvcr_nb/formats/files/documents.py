"""The JSON values in a file: one a line, one document, or several documents in a row."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from ...data.json_values import map_text
from ...errors import StoreError
from . import limits
from .source import FileText

_LINE = re.compile(rb"\S[^\n]*")
_NEXT = re.compile(r"[^\s,\ufeff]")
_COMMENT = re.compile(r"^(?://|#|```).*", re.MULTILINE)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SHOWN = 20

NOT_JSON = "not valid JSON"
CUT_OFF = "cut off"


class Skipped:
    """The lines of one file that were left out, by reason."""

    def __init__(self, name: str, unit: str = "line") -> None:
        self.name, self.unit = name, unit
        self.lines: dict[str, list[int]] = {}
        self.count = 0

    def add(self, reason: str, number: int) -> None:
        self.lines.setdefault(reason, []).append(number)
        self.count += 1
        if self.count > limits.BAD_LINES:
            raise limits.OverLimit(
                f"{self.name} has more than {limits.BAD_LINES:,} malformed {self.unit}s: {self.reasons()}. "
                "Filter them out first."
            )

    def reasons(self) -> str:
        return "; ".join(
            f"{self.unit}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_SHOWN]))}"
            + f" and {len(numbers) - _SHOWN:,} more" * (len(numbers) > _SHOWN)
            + f" ({reason})"
            for reason, numbers in self.lines.items()
        )

    def notes(self) -> list[str]:
        return [f"{self.name}: skipped {self.reasons()}."] if self.count else []


def parse(text: bytes) -> Any:
    """One JSON value whose depth has been checked. Raises `ValueError`."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError):
        # Python writes NaN, and joined files have a BOM in the middle.
        decoded = _decode(text).strip().removeprefix("\ufeff")
        return _whole_characters(json.loads(decoded, strict=False), decoded)


def embedded(value: Any, *, scalars: bool = False) -> Any:
    """The object or array that a string holds as JSON, or else the value as it is."""
    if isinstance(value, str) and (scalars or value.lstrip()[:1] in ("{", "[")):
        text = value.encode(errors="replace")
        try:
            return value if limits.too_deep(text) else parse(text)
        except ValueError:
            pass
    return value


def encoding_notes(source: FileText) -> list[str]:
    if source.data.isascii():
        return []
    at = 0
    while at < len(source.data):
        end = source.data.find(b"\n", at + limits.MIB) + 1 or len(source.data)
        try:
            source.data[at:end].decode()
        except UnicodeDecodeError as error:
            if error.reason != "unexpected end of data":
                line = source.data.count(b"\n", 0, at + error.start) + 1
                return [f"{source.name}: line {line} is not UTF-8. Such text was read as Windows-1252."]
        at = end
    return []


def one_a_line(source: FileText) -> bool:
    """Whether this is JSONL. Its first lines may be malformed, or a title."""
    for position, match in enumerate(islice(_LINE.finditer(source.data), 200)):
        start, line = match.start(), match[0]
        if position == 0 and line.strip() in (b"{", b"["):
            return False
        unindented = position == 0 or source.data[start - 1 : start] == b"\n"
        if unindented and line[:1] in b"{[" and line.rstrip()[-1:] in b"}]":
            number = source.data.count(b"\n", 0, start) + 1
            limits.check_depth(line, f"{source.name}: line {number}")
            try:
                parse(line)
            except ValueError:
                continue
            # The last item of an array with one item a line looks the same.
            return not source.data[max(0, start - 8) : start].rstrip().endswith(b",") or position == 1
    return False


def is_one_line(source: FileText) -> bool:
    return len(list(islice(_LINE.finditer(source.data), 2))) == 1


def lines(source: FileText, skipped: Skipped) -> Iterator[Any]:
    number, counted = 1, 0
    for match in _LINE.finditer(source.data):
        number += source.data.count(b"\n", counted, match.start())
        counted = match.start()
        limits.check_depth(match[0], f"{source.name}: line {number}")
        try:
            yield parse(match[0])
        except ValueError:
            skipped.add(CUT_OFF if match.end() == len(source.data) else NOT_JSON, number)


def in_a_row(source: FileText, skipped: Skipped) -> list[Any]:
    """The documents of a file that is not JSONL."""
    text = _COMMENT.sub("", _decode(source.data))
    limits.check_depth(text.encode(), source.name)
    decoder, at = json.JSONDecoder(strict=False), 0
    found: list[Any] = []
    while start := _NEXT.search(text, at):
        try:
            if start[0] not in "{[":
                raise json.JSONDecodeError("Expecting { or [", text, start.start())
            value, at = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or not re.search(
                r"[\]}\n]", text[error.pos :].rstrip()
            )
            cut = cut and start[0] in "{["
            if found and cut:
                skipped.add(CUT_OFF, text.count("\n", 0, start.start()) + 1)
                break
            if cut:
                raise StoreError(
                    f"{source.name} is cut off: its JSON ends early, at line {error.lineno}. Save it again."
                ) from None
            raise NotJson(f"{error.msg} at line {error.lineno}, column {error.colno}") from None
        except (ValueError, RecursionError):
            raise NotJson("a value is too long or too deep to read") from None
        found.append(value)
    return _whole_characters(found, text)


class NotJson(Exception):
    """Says where the text stops being JSON."""


def _decode(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        if b"\n" in text:
            return "\n".join(map(_decode, text.split(b"\n")))
        return text.decode("cp1252", "replace")


def _whole_characters(value: Any, text: str) -> Any:
    """Half a surrogate pair, left where a producer cut a string, can be neither shown nor stored."""
    if not _SURROGATE.search(text):
        return value
    return map_text(value, lambda held: held.encode(errors="replace").decode())
