"""What makes a question, an answer or an error fit to travel as JSON."""

import json
from typing import Any

import msgspec

from ..errors import VCRError
from ..secrets.vault import vault


class Wire(msgspec.Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """The base of all that travels. Names are in camel case, and a field at its default is left out."""


def sendable(message: object) -> Any:
    """The message as JSON data, without what UTF-8 JSON lacks: half a surrogate pair, NaN and infinity."""
    text = json.dumps(as_builtins(message), ensure_ascii=False)
    return json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)


def as_builtins(message: object) -> object:
    return msgspec.to_builtins(message, enc_hook=_builtin_scalar)


def _builtin_scalar(value: object) -> object:
    """An answer that was read from a DataFrame may hold numpy's scalars, which msgspec does not know."""
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "item"):
        return value.item()
    raise TypeError(f"A {type(value).__name__} cannot be sent.")


def cut(text: str, width: int) -> str:
    """Masks a text and then shortens it, since half a secret would not be recognised. Line breaks stay."""
    text = vault.mask(text[: width + 4000])
    return text if len(text) <= width else text[: width - 1] + "…"


def explain(error: BaseException) -> str:
    """What the one who asked is told of an error."""
    if isinstance(error, VCRError):
        return cut(str(error), 2000)
    return cut(f"{type(error).__name__}: {error}", 2000)
