"""What a `state_change` event sets."""

from ...state.values.contents import MISSING
from ..values.fields import Fields, fold
from ..values.spellings import HEADINGS

STATE_KINDS = frozenset(
    f"state{joint}{word}" for joint in ("_", ".", "-", " ", "") for word in ("change", "changed", "update")
)
_VALUE = ("new_value", "new", "after", "value", "to")


def changes_in(data: dict[str, object]) -> list[tuple[str, object]]:
    """Each path with its new value, or with MISSING if it was removed."""
    event = Fields(data)
    path = event.text("key", "path", "field", "variable", "name")
    if path and event.word("op", "action", "change") in ("delete", "deleted", "remove", "removed", "unset"):
        return [(path, MISSING)]
    if path and not set(map(fold, data)).isdisjoint(map(fold, _VALUE)):
        spelled = {fold(key): value for key, value in data.items()}
        return [(path, next(spelled[fold(name)] for name in _VALUE if fold(name) in spelled))]
    given = event.get("changes", "updates", "delta", "patch", "new_state", "after", "state")
    if isinstance(given, dict):
        return list(given.items())
    if isinstance(given, list):
        return [change for item in given if isinstance(item, dict) for change in changes_in(item)]
    if isinstance(inner := event.get("data", "payload"), dict):
        return changes_in(inner) or list(inner.items())
    return [(key, value) for key, value in data.items() if fold(key) not in HEADINGS]
