"""Finds the settings that the user has changed since a recording, and may expect to take effect in a fork."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial

from ...data.state import Handle
from ...secrets.vault import MASK
from .. import fresh, paths
from ..codec.decode import as_recorded
from ..compare import differences, same
from ..values import kinds
from ..values.contents import MISSING
from ..values.usercode import is_user_function

_KEYWORDS = paths.Attr("keywords")


def changed_since(
    first: Mapping[str, object], last: Mapping[str, object], now: Mapping[str, object], skip: set[str]
) -> Iterator[str]:
    """Gives one path for each. `first` and `last` are the recording's variables at its start and its end.

    A setting is a value that the run itself did not change.
    """
    for name, value in first.items():
        if name in skip or name not in last or name not in now:
            continue
        if isinstance(value, Handle):
            yield from _of_a_library(name, value, last[name], now[name])
        elif same(value, last[name]):
            yield from itertools.islice(_of_data(name, value, now[name]), 1)
        elif all(_is_private(change.path) for change in differences(value, last[name], name)):
            yield from itertools.islice(
                itertools.filterfalse(_is_private, _of_data(name, value, now[name])), 1
            )


def _is_private(path: str) -> bool:
    """A prompt template that has only filled its cache is still a setting."""
    return "._" in path


def all_changes(name: str, recorded: object, now: object) -> Iterator[str]:
    """Every path at which a live variable is not as recorded, also inside a class or a function's closure."""
    if not isinstance(recorded, Handle):
        yield from _of_data(name, recorded, now)
    elif issubclass(type(now), type) or is_user_function(now):
        for key, part in paths.children(recorded):
            if not isinstance(part, Handle) and (live := paths.child(now, key)) is not MISSING:
                yield from _of_data(paths.join(name, key), part, live)
    else:
        yield from _of_a_library(name, recorded, recorded, now)


def _of_data(name: str, recorded: object, now: object) -> Iterator[str]:
    copy = as_recorded(now)
    if same(recorded, copy):
        return
    # The copy has no attributes of the libraries' objects in it, so those are compared with the live ones.
    libraries = list(_library_objects(name, recorded, now))
    apart = {id(handle) for _, handle, _ in libraries}
    for change in differences(recorded, copy, name, into=lambda value: id(value) not in apart):
        is_masked = MASK.search(str(change.before)) or fresh.is_masked_otherwise(change)
        is_a_time_stamp = type(change.before) is float and fresh.is_fresh(change, fresh.ANY_TIME)
        if not (isinstance(change.before, Handle) or is_masked or is_a_time_stamp):
            yield change.path
    for path, handle, live in libraries:
        yield from _of_a_library(path, handle, handle, live)


def _library_objects(name: str, recorded: object, now: object) -> Iterator[tuple[str, Handle, object]]:
    """The path of each library's object inside a recorded value, its handle, and the live object there."""
    todo, seen = [(name, recorded, now)], set()
    while todo:
        path, held, live = todo.pop()
        if live is MISSING or id(held) in seen or kinds.kind_of(type(held)) == kinds.ATOM:
            continue
        seen.add(id(held))
        if isinstance(held, Handle) and kinds.is_library_object(type(live)):
            yield path, held, live
        else:
            todo += [(paths.join(path, k), child, paths.child(live, k)) for k, child in paths.children(held)]


def _of_a_library(name: str, first: Handle, last: object, now: object) -> Iterator[str]:
    """Its settings, or those of a class or a closure, are its public texts and numbers, but for fresh ids."""
    if type(now) is partial and same(given := first.parts.get("keywords"), paths.child(last, _KEYWORDS)):
        yield from _of_data(paths.join(name, _KEYWORDS), given, now.keywords) if given else ()
    if not (kinds.is_library_object(type(now)) or issubclass(type(now), type) or is_user_function(now)):
        return
    for attribute, value in first.parts.items():
        key = paths.Attr(attribute)
        is_public = not attribute.startswith("_") and kinds.kind_of(type(value)) == kinds.ATOM
        live = paths.child(now, key)
        if not is_public or live is MISSING or not same(value, paths.child(last, key)):
            continue
        for change in differences(value, as_recorded(live), paths.join(name, key)):
            if not MASK.search(str(value)) and not fresh.is_fresh(change, fresh.ANY_TIME):
                yield change.path
