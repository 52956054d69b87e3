"""Looks into a `functools.lru_cache`, through what the garbage collector shows of it."""

import functools
import gc
from itertools import pairwise
from typing import Any, NamedTuple

from ..codec.content_keys import of_data
from ..values import contents, kinds
from ..values.usercode import is_user_function

CACHE: Any = type(functools.cache(len))
_MOST_OBJECTS = 16
"""A cache with more entries is taken to hold answers, and not the agent's own objects."""
_MOST_VALUES = 5000


class CachedCall(NamedTuple):
    """The call that an entry of a cache answers."""

    args: tuple[object, ...]
    kwargs: dict[str, object]

    def hashed(self) -> str:
        return of_data((self.args, self.kwargs))


def _table(cache: object) -> dict[object, object]:
    inside = reversed(gc.get_referents(cache))
    return next(each for each in inside if type(each) is dict and each is not vars(cache))


def calls_in(cache: Any) -> list[CachedCall]:
    """The collector shows the mark that stands before the keywords in a key."""
    table = _table(cache)
    mark = next(each for each in reversed(gc.get_referents(cache)) if type(each) is object)
    typed = cache.cache_parameters()["typed"]
    calls = []
    for key in list(table):
        parts = key if type(key) is tuple else (key,)
        at = next((at for at, part in enumerate(parts) if part is mark), None)
        if at is None:
            calls.append(CachedCall(parts[: len(parts) // 2] if typed else parts, {}))
            continue
        # A typed key ends with the type of each argument.
        keywords = (len(parts) - 2 * at - 1) // 3 if typed else (len(parts) - at - 1) // 2
        named = parts[at + 1 : at + 1 + 2 * keywords]
        calls.append(CachedCall(parts[:at], dict(zip(named[::2], named[1::2], strict=True))))
    return calls


def objects_in(cache: Any) -> dict[str, object]:
    """What a function such as `get_agent()` has cached and the agent may change, by the hash of each call."""
    if type(cache) is not CACHE or not is_user_function(cache.__wrapped__):
        return {}
    table = _table(cache)
    if len(table) > _MOST_OBJECTS:
        return {}
    results = list(table.values())
    if cache.cache_parameters()["maxsize"] is not None:  # Its links show each result after its key.
        following = {id(key): result for key, result in reversed(list(pairwise(gc.get_referents(cache))))}
        results = [following[id(key)] for key in table]
    found = zip(calls_in(cache), results, strict=True)
    changing = (kinds.OBJECT, kinds.FOREIGN, kinds.LIST, kinds.DICT, kinds.SET, kinds.DEQUE)
    return {call.hashed(): result for call, result in found if kinds.kind_of(type(result)) in changing}


def small_objects_in(cache: object) -> dict[str, object]:
    """A large one is taken for data that was loaded once, such as a vocabulary. It would slow each step."""
    return {call: held for call, held in objects_in(cache).items() if _is_small(held)}


def _is_small(value: object) -> bool:
    todo, left = [value], _MOST_VALUES
    while todo and left > 0:
        held = todo.pop()
        kind = kinds.kind_of(type(held))
        if kind == kinds.OBJECT or kind in kinds.CONTAINERS.values():
            items, attrs = contents.read(held, kind)
            todo += items + attrs
            left -= len(items) + len(attrs)
    return left > 0
