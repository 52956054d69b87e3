"""The masked previews of many events at once. Calling `brief` for each event would be far slower."""

import re
from itertools import compress, repeat
from operator import is_, is_not
from typing import Any

import msgspec
import numpy as np

from ...secrets.names import is_secret
from ...secrets.vault import vault
from ...state.previews import clip
from ..values import spellings as f
from ..values.fields import fold
from .rows import EventBatch, can_shape, shape

_WIDTH = 80
_SOUGHT = 4000
"""How much of a text is masked before it is cut, so that no preview ends in half a secret."""
_OTHERS = 24
_NAME = re.compile(r'"([^"]{3,80})":["\[{]')
_EMPTY = re.compile(r"^\{\}$", re.MULTILINE)
_LOOKS_OPAQUE = "0a" * 16


def previews(events: EventBatch) -> dict[str, np.ndarray]:
    """`asked` and `answered`. An event with no input, output or message shows whatever else it has."""
    found = {name: np.empty(len(events.rows), object) for name in ("asked", "answered")}
    bare = np.ones(len(events.rows), bool)
    for name, names in (("asked", (*f.INPUT, *f.MESSAGE)), ("answered", f.OUTPUT)):
        found[name].fill("")
        if values := events.column(names):
            bare &= ~_fill(found[name], values)
    hidden = events.keys((*f.KIND, *f.TIME))
    others = [key for key in events.all_keys if key not in hidden and fold(key) not in f.HEADINGS]
    if bare.any() and (keys := tuple(key for key in others[:_OTHERS] if can_shape([key]))):
        chosen, columns = bare.tolist(), map(events.values, keys)
        picked = columns if bare.all() else (compress(column, chosen) for column in columns)
        text = _as_json(list(map(shape(keys), *picked)), keys)
        found["asked"][bare] = _json_lines(_EMPTY.sub("", text) if "{}\n" in text else text)
        if inner := events.column(("data", "payload"), nested=False):
            _fill(
                found["asked"],
                [held if is_bare else None for held, is_bare in zip(inner, chosen, strict=True)],
            )
    return found


def _fill(lines: np.ndarray, values: list[Any]) -> np.ndarray:
    """Writes a preview into `lines` for each value that is not None, and returns which those are."""
    given = bytes(map(is_not, values, repeat(None)))
    places = np.flatnonzero(held := np.frombuffer(given, bool))
    values = list(compress(values, given))
    if set(map(type, values)) == {str}:
        lines[places] = _lines(values)
        return held
    texts = bytes(map(is_, map(type, values), repeat(str)))
    is_text = np.frombuffer(texts, bool)
    lines[places[is_text]] = _lines(list(compress(values, texts)))
    lines[places[~is_text]] = _json_lines(_as_json(list(compress(values, (~is_text).tobytes()))))
    return held


def _as_json(values: list[Any], keys: tuple[str, ...] = ()) -> str:
    """The values as JSON, one a line, masked by name. `keys`, if given, are those of each value."""
    text = msgspec.json.Encoder().encode_lines(values).decode()
    is_flat = (keys or set(map(type, values)) == {dict}) and text.count("{") == len(values)
    names = (keys or set[str]().union(*values)) if is_flat else set(_NAME.findall(text))
    if any(is_secret(name, _LOOKS_OPAQUE) for name in names):
        masked = vault.learn_json(msgspec.to_builtins(values))
        text = msgspec.json.Encoder().encode_lines(masked).decode()
    return text


def _json_lines(text: str) -> np.ndarray:
    texts = text.split("\n")
    texts.pop()
    longest = max(map(len, texts), default=0)
    # Short values are searched for secrets all at once. Of long ones, `_lines` searches only the starts.
    if longest <= _SOUGHT and vault.mask(text) == text:
        return _cut(texts, longest)
    return _lines(texts)


def _lines(texts: list[str]) -> np.ndarray:
    longest = max(map(len, texts), default=0)
    if longest > _SOUGHT:
        texts = [text[:_SOUGHT] for text in texts]
    joined = " ".join(texts)
    if vault.mask(joined) != joined:
        texts = [clip(text, _WIDTH) for text in texts]
    elif "\n" in joined or "\r" in joined or "\t" in joined:
        texts = [text if text.isprintable() else " ".join(text.split()) for text in texts]
    return _cut(texts, longest)


def _cut(texts: list[str], longest: int) -> np.ndarray:
    if longest > _WIDTH:
        texts = [text if len(text) <= _WIDTH else text[: _WIDTH - 1] + "…" for text in texts]
    return np.fromiter(texts, object, len(texts))
