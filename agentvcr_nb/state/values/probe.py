"""Finds out whether a value can be copied whole: it has no lock, socket or function, and is not too large."""

from collections.abc import Callable

from . import contents
from .kinds import ATOM, ENUM, FOREIGN, HANDLE, OBJECT, OPAQUE, SCALAR, kind_of

PROBED = 5000


def is_a_linked_text(value: object) -> bool:
    """A text of a parsed page leads to the whole page, which its pickle would take along."""
    if not issubclass(type(value), str):
        return False
    return any(kind_of(type(held)) == FOREIGN for held in contents.read(value, OBJECT)[1])


class Probe:
    """Its answers hold for as long as none of the user's code runs."""

    refuses_linked_texts = False
    """The state does, so that a page is followed in place. A call's result is still copied."""

    def __init__(
        self,
        limit: int | None = PROBED,
        kind: Callable[[type], str] = kind_of,
        is_found_again: Callable[[object], bool] | None = None,
    ) -> None:
        """Data may refer to a live object for which `is_found_again` is true. It is not copied along."""
        self._limit, self._kind, self._is_found_again = limit, kind, is_found_again
        self._refused: dict[int, object] = {}
        """By their ids. Each cell of a sheet leads to the whole sheet, which must not be walked for each."""
        self._accepted: dict[int, object] = {}
        """The libraries' objects inside what was found to be data, for the same reason."""

    def holds_only_data(self, value: object) -> bool:
        if id(value) in self._refused:
            return False
        if id(value) in self._accepted:
            return True
        todo, inside = [value], {}
        holders: dict[int, object] = {id(value): None}
        while todo:
            held = todo.pop()
            if self._is_found_again and self._is_found_again(held):
                if held is value:
                    return False
                continue
            kind = self._kind(type(held))
            if kind == HANDLE and not issubclass(type(held), type) and type(held) is not object:
                return self._refuse(held, holders)
            if kind == OPAQUE and self.refuses_linked_texts and is_a_linked_text(held):
                return self._refuse(held, holders)
            if kind not in (ATOM, SCALAR, ENUM, OPAQUE, HANDLE):
                items, attrs = contents.read(held, OBJECT if kind == FOREIGN else kind)
                fresh = {id(child): child for child in items + attrs if id(child) not in holders}
                if not self._refused.keys().isdisjoint(fresh):
                    return self._refuse(held, holders)
                holders |= dict.fromkeys(fresh, held)
                if self._limit is not None and len(holders) >= self._limit:
                    return self._refuse(value, holders)
                todo += fresh.values()
                if kind == FOREIGN and held is not value:
                    inside[id(held)] = held
        self._accepted |= inside
        return True

    def _refuse(self, value: object, holders: dict[int, object]) -> bool:
        """What has led to it is no data either."""
        while value is not None:
            self._refused[id(value)] = value
            value = holders[id(value)]
        return False

    def forget(self) -> None:
        self._refused.clear()
        self._accepted.clear()


def holds_only_data(value: object, limit: int | None = PROBED) -> bool:
    return Probe(limit).holds_only_data(value)
