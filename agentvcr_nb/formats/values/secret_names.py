"""Finds secrets by the names under which a log holds them."""

import json
from collections.abc import Mapping
from typing import TypeVar

from ...secrets.vault import vault
from ...state.paths import last_word
from ..files.documents import embedded
from .fields import Fields

K = TypeVar("K")
_VALUES = frozenset({"value", "new_value", "old_value", "new", "old", "before", "after"})


def name_for(key: K, record: Mapping[K, object]) -> str:
    """The name of the value under a key. It may stand beside it: `{"key": "password", "value": ...}`."""
    if not isinstance(key, str):
        return ""
    if key.lower() not in _VALUES:
        return key
    fields = Fields({name: held for name, held in record.items() if isinstance(name, str)})
    return last_word(fields.text("key", "path", "name")) or key


def masked_by_name(value: object) -> object:
    """A copy of JSON data, with a mask for each text that lies under the name of a secret."""
    return vault.learn_json(_masked_by_the_name_beside(value))


def _masked_by_the_name_beside(value: object) -> object:
    if type(value) is list:
        return [item if type(item) is str else _masked_by_the_name_beside(item) for item in value]
    if type(value) is not dict:
        return value
    masked: dict[str, object] = {}
    for key, held in value.items():
        if type(held) is not str:
            masked[key] = _masked_by_the_name_beside(held)
        else:
            name = name_for(key, value)
            masked[key] = held if name == key else vault.named(name, held)
    return masked


def masked_text(text: str) -> str:
    """Masks a string, also by the names of any JSON that it holds, as a tool call's arguments do."""
    held = embedded(text)
    if held is not text and (named := masked_by_name(held)) != held:
        text = json.dumps(named, ensure_ascii=False)
    return vault.mask(text)
