"""The JSON of events. msgspec is several times quicker, and `json` takes over for what it cannot say.

That is NaN, the infinities and half a surrogate pair. msgspec refuses to read those, but writes NaN as null.
"""

import functools
import json
from typing import Any, TypeVar

import msgspec

from ..state.codec.nodes import Document

T = TypeVar("T")


def _as_text(value: object) -> str:
    if isinstance(value, str):  # a subclass, which msgspec does not take for a string
        return str.__str__(value)
    raise TypeError(f"A {type(value).__name__} is no JSON value.")


exactly = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_encode = msgspec.json.Encoder(enc_hook=_as_text).encode


def quickly(value: object) -> str:
    """Only for data whose floats are finite."""
    try:
        return _encode(value).decode()
    except (ValueError, OverflowError):
        return exactly(msgspec.to_builtins(value, enc_hook=_as_text))


def _document(cls: type, stored: Any) -> object:
    return Document.from_json(stored) if cls is Document else stored


@functools.cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=_document)


def parse(line: str, shape: type[T]) -> T:
    """Raises `ValueError` unless the line is JSON of that type."""
    try:
        return _decoder(shape).decode(line)  # type: ignore[arg-type]
    except (msgspec.DecodeError, ValueError):
        return convert(json.loads(line), shape)


def convert(data: object, shape: type[T]) -> T:
    """The same for JSON that has been parsed already."""
    try:
        return msgspec.convert(data, shape, dec_hook=_document)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
