"""The types of the fields of events. Each says what a reader accepts, and what masking does with it.

Any text is masked unless its type says otherwise, so a new field is safe by default.
"""

import enum
import functools
import typing
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from ..data.json_values import JsonObject

LATEST = 2**32
"""A time, in seconds, that every table of times can hold."""


class Masking(enum.Enum):
    """How a field is masked."""

    TEXT = enum.auto()
    """Every text in it is masked."""
    NEVER = enum.auto()
    """We made it up, and need it as it is."""
    SHORTENED = enum.auto()
    """It may have been cut in the middle of a secret, which no mask would then recognise."""
    VALUES = enum.auto()
    """The keys at the top are ours. All that lies under them is masked."""
    CALL_KEY = enum.auto()
    """It is a hash of the user's data, and would confirm a guess at a masked part of it."""


Verbatim = Annotated[str, Masking.NEVER]
Shortened = Annotated[str, Masking.SHORTENED]
CallKey = Annotated[str, Masking.CALL_KEY]
Details = Annotated[JsonObject, Masking.VALUES]
Count = Annotated[int, Meta(ge=0, lt=2**48)]
Time = Annotated[float, Meta(ge=0, lt=LATEST)]
"""Seconds since 1970."""
Seconds = Annotated[float, Meta(gt=-LATEST, lt=LATEST)]
"""It is negative if the clock was set back meanwhile."""
Identity = tuple[Verbatim, Count]
"""The run and the step in which a call really ran. Served copies of the step keep it."""


class Record(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A stored JSON object. Fields that have their default are not written, and unknown ones are not read."""


class Field(NamedTuple):
    """One field of a `Record`."""

    name: str
    stored_name: str
    default: object
    masking: Masking
    is_text: bool


def _masking(annotation: object) -> Masking:
    if typing.get_origin(annotation) is Literal:
        return Masking.NEVER
    if isinstance(annotation, Masking):
        return annotation
    # `Verbatim | None` and `list[Verbatim]` are masked as `Verbatim` is, unless a plain text stands beside
    # it.
    inside = typing.get_args(annotation)
    if str in inside and typing.get_origin(annotation) is not Annotated:
        return Masking.TEXT
    return next((found for part in inside if (found := _masking(part)) is not Masking.TEXT), Masking.TEXT)


def _is_text(annotation: object) -> bool:
    if typing.get_origin(annotation) in (list, dict, tuple):
        return False
    return annotation is str or any(map(_is_text, typing.get_args(annotation)))


@functools.cache
def fields_of(cls: type[msgspec.Struct]) -> tuple[Field, ...]:
    found = []
    for field in msgspec.structs.fields(cls):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        found.append(
            Field(field.name, field.encode_name, default, _masking(field.type), _is_text(field.type))
        )
    return tuple(found)
