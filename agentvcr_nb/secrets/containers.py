"""Hands a label down to what a container holds, and finds the names that stand beside their values."""

from collections.abc import Sequence
from dataclasses import replace

from . import looks
from .names import Label, Rank, entry_label, is_identity, label_of

_LONGEST_COMMAND = 200
_JSON_TYPES = ("string", "integer", "number", "boolean", "object", "array")
_NAMES = ("name", "key", "Name", "Key")
VALUES = frozenset({"value", "Value"})
"""The keys whose label can come from another entry, as in `{"name": "password", "value": ...}`."""


def as_name(key: object) -> str:
    """The name that a key spells, if any. Raw headers have bytes for names."""
    if isinstance(key, bytes):
        return key[:200].decode("latin-1")
    return str.__str__(key) if isinstance(key, str) else ""


def inherited(outer: Label | None) -> Label | None:
    """The label of an item that has no name of its own."""
    if outer and outer.is_own:
        return replace(outer, is_own=False)
    return outer


def of_table(flat: Sequence[object], outer: Label | None) -> Label | None:
    """The label that a dict hands down. `flat` has its keys and values in turn.

    A JSON schema describes a secret, and holds none.
    """
    if outer is None or outer.within <= Rank.WEAK:
        return outer
    for key, held in zip(flat[:40:2], flat[1:40:2], strict=True):
        if type(key) is str and (key in ("$ref", "anyOf", "oneOf", "allOf") or _is_json_type(key, held)):
            return Label(outer.name, Rank.WEAK, Rank.WEAK)
    return outer


def _is_json_type(key: str, held: object) -> bool:
    if type(held) is list and held:
        held = held[0]
    return key == "type" and type(held) is str and held.lower() in _JSON_TYPES


def of_entry(key: object, flat: Sequence[object], outer: Label | None) -> Label | None:
    """The label of the value at `key` of a dict, whose keys and values are in `flat`."""
    name = as_name(key)
    if not name:
        return outer and Label(outer.name, outer.within, outer.within, is_sought=outer.is_sought)
    if name in VALUES:
        for other, held in zip(flat[:20:2], flat[1:20:2], strict=True):
            if type(other) is str and other in _NAMES and (label := _beside(held)):
                return label
    label = entry_label(name, outer)
    return label if type(key) is str else inherited(label)


def _beside(name: object) -> Label | None:
    text = as_name(name)
    if 2 < len(text) <= 80 and (label := label_of(text)) and label.rank is not Rank.NONE:
        return inherited(label)
    return None


def of_items(items: Sequence[object], outer: Label | None, *, is_listed: bool) -> dict[int, Label | None]:
    """The labels of a sequence's items by position, where they are not the inherited one.

    `is_listed` says that the sequence is itself an item of one, as each pair of a list of headers is.
    """
    if len(items) == 2 and (found := _of_pair(items[0], items[1], outer, is_listed)):
        return found
    flags: dict[int, Label | None] = {}
    if 2 <= len(items) <= _LONGEST_COMMAND and type(items[0]) is str:
        for at in range(1, len(items)):
            flag = items[at - 1]
            if type(flag) is str and flag.startswith("-") and not as_name(items[at]).startswith("-"):
                if flag in ("-u", "--user") and items[0] == "curl":
                    flags[at] = Label("curl --user", Rank.AMBIGUOUS, Rank.NONE)
                elif not flag.startswith("--no-") and (label := _beside(flag)):
                    flags[at] = label
    return flags


def _of_pair(first: object, second: object, outer: Label | None, is_listed: bool) -> dict[int, Label | None]:
    name, text = as_name(first), as_name(second)
    label = _beside(first)
    if label and not name.startswith("-") and not (outer and outer.rank >= Rank.KEY):
        # Two names in a row, such as `["password", "email"]`, are more often a list of fields.
        is_field = text.isidentifier() and looks.is_ordinary(text)
        if is_field and (not is_listed or label_of(text) or is_identity(text)):
            return {}
        return {0: None, 1: label}
    if outer and outer.is_login and isinstance(first, str | bytes) and not _are_titles(name, text):
        user = replace(outer, is_own=False, is_sought=looks.is_opaque(name))
        return {0: user, 1: password_of(outer)}
    return {}


def password_of(login: Label) -> Label:
    """The label of the second item of `auth=(user, password)`."""
    return Label(login.name, max(login.rank, Rank.KEY), Rank.KEY)


def _are_titles(first: str, second: str) -> bool:
    """A person has credentials too: `["MD", "PhD"]`."""
    are_short = [text.isalpha() and text[:1].isupper() and len(text) <= 5 for text in (first, second)]
    return are_short[0] and (are_short[1] or (" " in second and looks.is_ordinary(second)))
