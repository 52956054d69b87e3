"""`vcr.configure`: checks settings, and sets all of them or none."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import VCRError
from .secrets.patterns import PERSONAL
from .secrets.vault import vault
from .settings import settings
from .state import paths
from .store import locate, pruning


class _Unchanged:
    def __repr__(self) -> str:
        return "<unchanged>"


_UNSET: Any = _Unchanged()
_PATTERN = "pattern"


def configure(
    *,
    store: str | os.PathLike[str] | None = _UNSET,
    key: str | None = _UNSET,
    mask: Iterable[str] = _UNSET,
    secret_patterns: Iterable[str | re.Pattern[str]] = _UNSET,
    secret_paths: Iterable[str] = _UNSET,
    exclude: Iterable[str] = _UNSET,
    prune: Mapping[str, object] | None = _UNSET,
    max_value_bytes: int = _UNSET,
    max_array_bytes: int = _UNSET,
    max_items: int = _UNSET,
    max_file_bytes: int = _UNSET,
    max_tracked_files: int = _UNSET,
    max_tracked_bytes: int = _UNSET,
    patience_s: float = _UNSET,
    propagate: bool | None = _UNSET,
) -> dict[str, object] | None:
    """Sets what is given, for this process. With no argument, it gives the present settings.

    >>> vcr.configure(mask=["email", "card"], secret_paths=["customer['ssn']"], prune={"older_than": "30d"})

    Each setting replaces its earlier value.

    store: a folder, a SQLite file or a postgresql:// URL. None is `AGENTVCR_STORE`, or else `.agentvcr/`.
    key: encrypts the store and `.avcr` files. None is `AGENTVCR_KEY`.
    mask: personal data to mask besides secrets: "email", "phone", "card"
    secret_patterns: regular expressions whose matches are masked
    secret_paths: state or argument paths under which all text is masked
    exclude: names of variables that are never recorded
    prune: `older_than`, `keep` or `max_bytes`, as for `vcr.prune`, applied after each recording
    max_value_bytes, max_items: a larger value or container is a live handle, and is not copied
    max_array_bytes: the same for arrays and tables. Where only `max_value_bytes` is given, it sets both.
    max_file_bytes: an `.avcr` file that unpacks to more is refused
    max_tracked_files, max_tracked_bytes: `--files` refuses folders that hold more
    patience_s: how long a replay waits for a call that is due, before it is `diverged`
    propagate: HTTP requests, except to models, carry a W3C `traceparent`. None is `AGENTVCR_PROPAGATE`.
    """
    given = {name: value for name, value in locals().items() if value is not _UNSET}
    if not given:
        return _present()
    own = [(name, pattern) for name, pattern in settings.patterns if name == _PATTERN]
    personal = [(name, pattern) for name, pattern in settings.patterns if name != _PATTERN]
    changes: dict[str, Any] = {}
    for name, value in given.items():
        if name == "secret_patterns":
            own = [(_PATTERN, _compiled(item)) for item in _items(name, value, (str, re.Pattern))]
        elif name == "mask":
            personal = _personal(_items(name, value))
        else:
            changes[name] = _CHECKS.get(name, _positive)(name, value)
    if "max_value_bytes" in changes:
        changes.setdefault("max_array_bytes", changes["max_value_bytes"])
    vars(settings).update(changes, patterns=(*own, *personal))
    return None


def _present() -> dict[str, object]:
    """The key and the store's password are masked."""
    shown = {name: value for name, value in vars(settings).items() if name != "patterns"}
    return shown | {
        "store": settings.store and vault.mask(settings.store),
        "key": settings.key and vault.add("AGENTVCR_KEY", settings.key),
        "mask": [name for name, _ in settings.patterns if name != _PATTERN],
        "secret_patterns": [pattern.pattern for name, pattern in settings.patterns if name == _PATTERN],
        "secret_paths": [_rendered(path) for path in settings.secret_paths],
        "exclude": sorted(settings.exclude),
        "prune": settings.prune and dict(settings.prune),
    }


def _rendered(keys: tuple[object, ...]) -> str:
    return functools.reduce(paths.join, map(paths.Item, keys), "")


def _positive(name: str, value: Any) -> Any:
    if type(value) not in (int, float) or not value > 0:
        raise VCRError(f"{name} must be a positive number, not {value!r:.80}.")
    return value


def _items(name: str, value: object, types: tuple[type, ...] = (str,)) -> list[Any]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if value is not None and not all(isinstance(item, types) for item in items):
        raise VCRError(f"{name} takes a list of strings, not {value!r:.80}.")
    return [] if value is None else items


def _compiled(pattern: Any) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
        if not compiled.fullmatch(""):
            return compiled
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise VCRError(f"{pattern!r:.80} is not a regular expression for text: {error}.") from None
    raise VCRError(f"{pattern!r:.80} matches the empty text. Use + where it has *.")


def _personal(kinds: list[str]) -> list[tuple[str, re.Pattern[str]]]:
    for kind in kinds:
        if kind not in PERSONAL:
            raise VCRError(
                f"mask takes {', '.join(map(repr, PERSONAL))}, not {kind!r:.80}. "
                "A pattern of your own goes in secret_patterns."
            )
    return [(kind, re.compile(pattern)) for kind, pattern in PERSONAL.items() if kind in kinds]


def _store(name: str, value: Any) -> str | None:
    locate.open_store(value)
    return os.fspath(value) if value else None


def _key(name: str, value: object) -> str | None:
    if value is not None:
        if not isinstance(value, str) or not value:
            raise VCRError("key must be a text that is not empty. None switches encryption off.")
        vault.add("AGENTVCR_KEY", value)
    return value


def _paths(name: str, value: object) -> tuple[tuple[Any, ...], ...]:
    parsed = map(paths.parse, _items(name, value))
    return tuple(tuple(k.name if isinstance(k, paths.Attr) else k.key for k in path) for path in parsed)


def _excluded(name: str, value: object) -> frozenset[str]:
    for variable in (variables := _items(name, value)):
        if not variable.isidentifier():
            raise VCRError(f"exclude takes names of variables. For {variable!r:.80}, use secret_paths.")
    return frozenset(variables)


def _policy(name: str, value: object) -> dict[str, Any] | None:
    if not value:
        return None
    if not isinstance(value, Mapping) or not set(value) <= {"older_than", "keep", "max_bytes"}:
        raise VCRError(f"prune takes a dict with older_than, keep or max_bytes, not {value!r:.80}.")
    pruning.limits(**value)
    return dict(value)


def _switch(name: str, value: object) -> bool | None:
    if value is not None and not isinstance(value, bool):
        raise VCRError(f"{name} must be True, False or None, not {value!r:.80}.")
    return value


_CHECKS = {
    "propagate": _switch,
    "store": _store,
    "key": _key,
    "secret_paths": _paths,
    "exclude": _excluded,
    "prune": _policy,
}
