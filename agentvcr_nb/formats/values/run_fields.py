"""The searchable fields of the runs in a file: the numbers and short texts in what it says about each."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .fields import Fields
from .spellings import words

Scalar = str | int | float | bool
Path = tuple[str, ...]

_DEEPEST = 3
_LONGEST = 200
_MOST = 100
_VAGUE = frozenset({"id", "name", "type", "kind", "status", "result", "error", "total", "count", "version"})
_NO_WORD = re.compile(r"\W+")
_CAMEL = re.compile(r"[a-z]+([A-Z][a-z0-9]*)+")


def fields_of(abouts: Sequence[Mapping[str, object]]) -> list[dict[str, Scalar]]:
    """For each run. A field has one name in all of them, and it can be a keyword argument.

    A nested value has its own key as its name, unless that is taken or says little: `info.task.user_id` is
    `user_id`, and `user.id` is too.
    """
    found = [dict(_scalars(about, ())) for about in abouts]
    counts = Counter(path for values in found for path in values)
    common = sorted(counts, key=lambda path: (-counts[path], len(path)))[:_MOST]
    names: dict[Path, str] = {}
    for path in sorted(common, key=len):
        names[path] = next((name for name in _names(path) if name not in names.values()), ".".join(path))
    return [{names[path]: value for path, value in values.items() if path in names} for values in found]


def scores_of(listed: list[Fields], *value: str) -> dict[str, object]:
    """From a list such as `[{"name": "accuracy", "value": 1}]`. The last of each name counts."""
    return {name: score.get(*value) for score in listed if (name := score.text("name", "key"))}


def _scalars(values: Mapping[str, object], above: Path) -> Iterator[tuple[Path, Scalar]]:
    for key, value in values.items():
        if isinstance(value, dict) and len(above) + 1 < _DEEPEST:
            yield from _scalars(value, (*above, key))
        elif isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value) <= _LONGEST):
            yield (*above, key), value


def _names(path: Path) -> Iterator[str]:
    """From the shortest to the longest."""
    keys = ["_".join(words(key)) if _CAMEL.fullmatch(key) else _NO_WORD.sub("_", key) for key in path]
    shortest = 2 if keys[-1] in _VAGUE and keys[-2:-1] not in ([], ["metadata"]) else 1
    for length in range(shortest, len(keys) + 1):
        if name := "_".join(keys[-length:]).strip("_"):
            yield name
