"""Immutable values that are stored as text, and that can be read back without trusting the writer."""

import base64
import datetime as dt
import pathlib
import re
import uuid
import zoneinfo
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ...secrets.names import Label, Rank, is_secret_number
from ...secrets.vault import vault

Encoded = list[Any]


class NotScalar(Exception):
    """This value of a scalar type has a part that only pickle can say, such as a custom time zone."""


def _zone(zone: dt.tzinfo | None) -> Any:
    if zone is None:
        return None
    if type(zone) is zoneinfo.ZoneInfo and zone.key:
        return zone.key
    if type(zone) is dt.timezone:
        offset, *name = zone.__getinitargs__()  # type: ignore[attr-defined]
        return [offset.total_seconds(), *name]
    raise NotScalar


def _read_zone(zone: Any) -> dt.tzinfo | None:
    if isinstance(zone, str):
        return zoneinfo.ZoneInfo(zone)
    return None if zone is None else dt.timezone(dt.timedelta(seconds=zone[0]), *zone[1:])


def _moment(value: dt.datetime | dt.time) -> Encoded:
    return [type(value).__name__, value.replace(tzinfo=None).isoformat(), _zone(value.tzinfo), value.fold]


def encode_bytes(value: bytes, *, seeks_secrets: bool = True) -> Encoded:
    """As text wherever a secret could be in it, since masks are applied to text."""
    try:
        return ["utf8", value.decode()]
    except UnicodeDecodeError:
        if seeks_secrets and vault.found_in(value):
            return ["latin1", value.decode("latin-1")]
        return ["base64", base64.b64encode(value).decode()]


def encode_secret(value: object, label: Label) -> Encoded | None:
    """Bytes, a number or a UUID with a mask in it, if its label says that it is a secret."""
    if type(value) is bytes:
        try:
            tag, text = "utf8", value.decode()
        except UnicodeDecodeError:
            is_secret = label.rank >= Rank.KEY or (label.rank is not Rank.NONE and 16 <= len(value) <= 64)
            return ["latin1", vault.add(label.name, value.decode("latin-1"))] if is_secret else None
        masked = vault.labelled(label, text)
        return None if masked == text else [tag, masked]
    if type(value) is int and is_secret_number(label, value):
        vault.add(label.name, str(value))
        return ["int", vault.hide(label.name, hex(value))]
    if type(value) is uuid.UUID and label.rank >= Rank.KEY and label.is_sought:
        vault.add(label.name, str(value))
        return ["uuid", vault.add(label.name, value.hex)]
    return None


def _pattern(value: re.Pattern[Any]) -> Encoded:
    if not isinstance(value.pattern, str):
        raise NotScalar
    return ["pattern", value.pattern, value.flags]


_PATHS = (pathlib.PosixPath, pathlib.WindowsPath, pathlib.PurePosixPath, pathlib.PureWindowsPath)

ENCODERS: dict[type, Callable[[Any], Encoded]] = {
    bytes: encode_bytes,
    complex: lambda v: ["complex", v.real, v.imag],
    range: lambda v: ["range", v.start, v.stop, v.step],
    Decimal: lambda v: ["decimal", str(v)],
    Fraction: lambda v: ["fraction", str(v)],
    uuid.UUID: lambda v: ["uuid", v.hex],
    dt.datetime: _moment,
    dt.time: _moment,
    dt.date: lambda v: ["date", v.isoformat()],
    dt.timedelta: lambda v: ["timedelta", v.days, v.seconds, v.microseconds],
    dt.timezone: lambda v: ["zone", _zone(v)],
    zoneinfo.ZoneInfo: lambda v: ["zone", _zone(v)],
    re.Pattern: _pattern,
    type(...): lambda v: ["ellipsis"],
    **dict.fromkeys(_PATHS, lambda v: [type(v).__name__, str(v)]),
}

DECODERS: dict[str, Callable[..., Any]] = {
    "utf8": str.encode,
    "latin1": lambda text: text.encode("latin-1"),
    "base64": base64.b64decode,
    "int": lambda text: int(text, 16),
    "complex": complex,
    "range": range,
    "decimal": Decimal,
    "fraction": Fraction,
    "uuid": uuid.UUID,
    "datetime": lambda t, zone, fold: dt.datetime.fromisoformat(t).replace(
        tzinfo=_read_zone(zone), fold=fold
    ),
    "time": lambda t, zone, fold: dt.time.fromisoformat(t).replace(tzinfo=_read_zone(zone), fold=fold),
    "date": dt.date.fromisoformat,
    "timedelta": dt.timedelta,
    "zone": _read_zone,
    "pattern": re.compile,
    "ellipsis": lambda: ...,
    "PosixPath": pathlib.Path,
    "WindowsPath": pathlib.Path,
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
}
