"""What a tool changed in the agent's state, so that a served call can change it again.

A replay has other objects than the recording had. So each change is kept under its path from what the
tool was given: its arguments, its `self`, its closure, and the globals that its code names.
"""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import indexOf
from types import FunctionType
from typing import Any

from ...secrets import containers
from .. import paths
from ..codec.encode import Encoder, Shadow
from ..codec.nodes import Value
from ..compare import same
from ..values import contents, kinds, opaque
from ..values.contents import MISSING, Namespace, pairs
from ..values.kinds import DICT, HANDLE, OPAQUE, SET
from ..values.probe import Probe
from ..values.usercode import code_of, is_user_function, is_user_module
from . import lru
from .bytecode import methods_of, names_in
from .tracker import Journal, Tracker, splice

Route = tuple[Any, ...]
"""Pairs of `.` or `[` and a key, `@` and a module's name, or `(` and the hash of a cached call. Flat."""
Mutation = tuple[Route, str, Any, Any]
"""The route to an object, a verb such as `set[` or `splice`, where in the object, and the new content."""
Anchors = dict[str, Any]
"""Where routes start: a call's `arguments`, its `self` and its `function`."""
_NEAR = 300
"""So many values are searched before their holders are tried."""
_HIGHEST_CLIMB = 100
_ATOMS = frozenset({str, int, float, bool, type(None)})


def _children(route: Route, items: list[object], *, has_keys: bool) -> Iterator[tuple[object, Route]]:
    for key, held in pairs(items) if has_keys else enumerate(items):
        if type(held) not in _ATOMS:
            yield held, (*route, "[", key)


def _step_to(child: object, kind: str, items: list[object], attrs: list[object]) -> Route | None:
    for how, flat, has_keys in (("[", items, kind == DICT), (".", attrs, True)):
        with contextlib.suppress(ValueError):
            at = indexOf(map(id, flat[1::2] if has_keys else flat), id(child))
            return how, flat[2 * at] if has_keys else at
    return None


class Reach:
    """The routes to what a tool could reach when it was called. It searches only as far as asked."""

    def __init__(self, tracker: Tracker, anchors: Anchors, journal: Journal) -> None:
        self.tracker, self._journal = tracker, journal
        self._routes: dict[int, Route] = {}
        self._todo: deque[Iterator[tuple[object, Route]]] = deque()
        """The children of each value that was visited. A wide one's are not listed until their turn."""
        self._add([(v, ("[", k)) for k, v in anchors.items()])
        self._add([(v, ("[", "arguments", "[", k)) for k, v in anchors["arguments"].items()])
        self._codes: set[int] = set()
        self._attributes: set[str] = set()
        self._modules: list[Namespace] = []
        self.variables: set[tuple[str, str]] = set()

    def route(self, value: object) -> Route | None:
        """The shortest, if that is near. Deep in a large value, it is the one through its holders."""
        visits, next_climb = 0, _NEAR
        while id(value) not in self._routes and self._visit_next():
            visits += 1
            if len(self._routes) > _NEAR and (visits == 1 or visits >= next_climb):
                next_climb = 2 * visits + _NEAR
                if found := self._through_its_holders(value):
                    return found
        return self._routes.get(id(value))

    def _through_its_holders(self, value: object) -> Route | None:
        """Climbs from the value to one that has a route. Each holder must have held its child at the call."""
        below: Route = ()
        for _ in range(_HIGHEST_CLIMB):
            if (route := self._routes.get(id(value))) is not None:
                return (*route, *below)
            shadow = self.tracker.shadows.get(id(value))
            holder = shadow and self.tracker.shadows.get(shadow.holder)
            if not holder or holder.kind in (HANDLE, SET, kinds.FROZENSET):
                return None
            if (step := _step_to(value, holder.kind, *self._before(holder))) is None:
                return None
            below, value = (*step, *below), holder.value
        return None

    def names(self, module: str, name: str) -> bool:
        while (module, name) not in self.variables and self._visit_next():
            pass
        return (module, name) in self.variables

    def _add(self, children: Iterable[tuple[object, Route]]) -> None:
        self._todo.append(iter(children))

    def _visit_next(self) -> bool:
        while self._todo:
            if found := next(self._todo[0], None):
                self._visit(*found)
                return True
            self._todo.popleft()
        return False

    def _before(self, shadow: Shadow) -> tuple[list[object], list[object]]:
        return self._journal.get(shadow.nid, (shadow, shadow.items, shadow.attrs))[1:]

    def _visit(self, value: object, route: Route) -> None:
        shadow = self.tracker.shadows.get(address := id(value))
        if shadow is None or address in self._routes:
            return
        self._routes[address] = route
        items, attrs = self._before(shadow)
        if items and shadow.kind not in (SET, kinds.FROZENSET) and not shadow.is_packed:
            self._add(_children(route, items, has_keys=shadow.kind == DICT))
        if attrs:
            self._add((held, (*route, ".", name)) for name, held in pairs(attrs))
        if type(value) in kinds.CONTAINERS:
            return
        if type(value) is lru.CACHE:
            self._add((held, (*route, "(", call)) for call, held in lru.objects_in(value).items())
        if is_user_function(value):
            self._code(value)
        elif is_user_module(value):
            self._modules.append(self.tracker.roots.space(vars(value)))
            self.name(self._modules[-1], self._attributes)
        else:
            cls = value if isinstance(value, type) else type(value)
            if cls is not value:
                self._add([(cls, (*route, ".", "__class__"))])
            for method in methods_of(cls):
                self._code(method)

    def _code(self, function: FunctionType) -> None:
        if id(function) not in self._codes:
            self._codes.add(id(function))
            found = names_in(code_of(function))
            self._attributes.update(found.attributes)
            self.name(self.tracker.roots.space(function.__globals__), found.variables)
            for space in self._modules:
                self.name(space, found.attributes)

    def name(self, space: Namespace, names: Iterable[str]) -> None:
        """Has these variables count as within reach."""
        shadow = self.tracker.shadows.get(id(space))
        held = dict(pairs(self._before(shadow)[1])) if shadow else {}
        for name in sorted(names):
            self.variables.add((space.module, name))
            self._add([(held.get(name), ("@", space.module, ".", name))])


def probe_of_changes(reach: Reach, born: int, limit: int | None) -> Probe:
    """A new part of a library's object, such as a sheet's cell, is data although it refers to its owner."""

    def is_an_owner(value: object) -> bool:
        shadow = reach.tracker.shadows.get(id(value))
        was_followed = shadow is not None and shadow.nid <= born and shadow.left_out is not None
        return was_followed and reach.route(value) is not None

    return Probe(limit, is_found_again=is_an_owner)


def changes(journal: Journal, reach: Reach, born: int, skip: Callable[[Shadow], bool]) -> list[Mutation]:
    """What a call has changed within its reach. `born` is the number of the newest node from before it."""
    found: list[Mutation] = []
    probe = probe_of_changes(reach, born, limit=None)
    for shadow, items, attrs in list(journal.values()):
        value = shadow.value
        if shadow.nid > born or skip(shadow):
            continue
        if type(value) is Namespace:
            named = _keyed(("@", value.module), ".", attrs, shadow.attrs)
            found += [change for change in named if reach.names(value.module, change[2])]
        elif (route := reach.route(value)) is not None:
            own = [*_keyed(route, ".", attrs, shadow.attrs), *_items(route, shadow, items)]
            if reach.tracker.is_a_librarys(shadow, itself=True):
                # A connection that a library has opened meanwhile cannot be served. It will open another.
                own = [change for change in own if probe.holds_only_data(change[2:])]
            found += own
    return found


def encode(found: list[Mutation], encoder: Encoder) -> Value:
    """What a change puts under the name of a secret is masked, though the name is only in its route."""
    for change in found:
        route, verb, where, _ = change
        keys = [key for how, key in pairs(list(route)) if how != "@"]
        if verb.startswith("set"):
            keys.append(where)
        if label := containers.inherited(paths.label_at(tuple(map(paths.Item, keys)))):
            encoder.label_item(change, 3, label)
    return encoder.encode(found, ((), "changes"))


def _keyed(route: Route, how: str, old_flat: list[object], new_flat: list[object]) -> Iterator[Mutation]:
    """The changes to a dict or to attributes. A number that is set is kept with the one that it replaced."""
    old, new = dict(pairs(old_flat)), dict(pairs(new_flat))
    kept = [key for key in old if key in new]
    # If the keys are in another order, all are deleted and set again.
    moved = how == "[" and kept != list(new)[: len(kept)]
    for key in old:
        if key not in new or moved:
            yield route, f"del{how}", key, None
    for key, held in new.items():
        if old.get(key, MISSING) is not held or moved:
            was = old.get(key)
            yield route, f"set{how}", key, (held, was if type(was) in (int, float) else None)


def _items(route: Route, shadow: Shadow, old: list[object]) -> Iterator[Mutation]:
    new = shadow.items
    if shadow.kind == OPAQUE:
        yield route, "overwrite", None, shadow.value
    elif shadow.kind == DICT:
        yield from _keyed(route, "[", old, new)
    elif shadow.kind == SET:
        yield route, "members", list(set(old) - set(new)), list(set(new) - set(old))
    elif not contents.identical(old, new):
        start, old_stop, new_stop = splice(old, new)
        yield route, "splice", (start, old_stop, len(old)), new[start:new_stop]


def follow(anchors: Anchors, route: Route) -> Any:
    value: Any = anchors
    for how, key in pairs(list(route)):
        if how == "(":
            value = lru.objects_in(value).get(key, MISSING)
        elif how == "@":
            value = Namespace(vars(sys.modules[key])) if key in sys.modules else MISSING
        elif type(value) is Namespace:
            value = value.values.get(key, MISSING)
        elif how == ".":
            attrs = contents.read(value, HANDLE if _kind(value) == HANDLE else kinds.OBJECT)[1]
            value = type(value) if key == "__class__" else dict(pairs(attrs)).get(key, MISSING)
        elif isinstance(value, dict):
            value = dict.get(value, key, MISSING)
        else:
            value = value[key] if isinstance(value, list | tuple | deque) and key < len(value) else MISSING
        if value is MISSING:
            break
    return value


def _kind(value: object) -> str:
    kind = kinds.kind_of(type(value))
    return kinds.OBJECT if kind == kinds.FOREIGN else kind


def apply(anchors: Anchors, made: list[Mutation], *, overlapped: bool) -> list[str]:
    """Makes the changes again. Returns the places where the state was not what the tool had found.

    A tool that overlapped with others has their changes among its own, so some may be there already.
    """
    targets = [follow(anchors, change[0]) for change in made]
    odd = []
    for target, (route, verb, key, new) in zip(targets, made, strict=True):
        try:
            fits = target is not MISSING and _apply(target, verb, key, new, overlapped)
        except (TypeError, AttributeError, KeyError, ValueError):
            fits = False
        if not fits and not overlapped:
            is_keyed = verb.startswith(("set", "del"))
            odd.append(_render((*route, verb[3], key) if is_keyed else route))
    return odd


def _apply(target: Any, verb: str, key: Any, new: Any, overlapped: bool) -> bool:
    if verb.startswith("set"):
        now = follow({"it": target}, ("[", "it", verb[3], key))
        if verb == "set.":
            contents.set_attr(target, key, new[0])
        else:
            contents.dict_base(target).__setitem__(target, key, new[0])
        return new[1] is None or same(now, new[1])
    if verb == "del.":
        contents.set_attr(target, key, MISSING)
    elif verb == "del[":
        contents.dict_base(target).pop(target, key, None)
    elif verb == "overwrite":
        return opaque.overwrite(target, new)
    elif verb == "members":
        set.difference_update(target, key)
        set.update(target, new)
    else:
        return _splice(target, *key, added=new, overlapped=overlapped)
    return True


def _splice(
    target: object, start: int, stop: int, length: int, *, added: list[object], overlapped: bool
) -> bool:
    kind = _kind(target)
    items, attrs = contents.read(target, kind)
    fits = len(items) == length or start == length
    if start == length:
        there = items[start:] if overlapped else []
        for item in added:
            already_at = next((at for at, other in enumerate(there) if same(item, other)), None)
            if already_at is None:
                items.append(item)
            else:
                del there[already_at]
    else:
        # If the change alters the length, that tells whether an overlapping call has made it already.
        growth = len(added) - (stop - start)
        is_made_already = overlapped and growth != 0 and len(items) == length + growth
        if not is_made_already:
            items[start:stop] = added
    contents.write(target, kind, items, attrs)
    return fits


def _render(route: Route) -> str:
    steps = list(pairs(list(route)))
    if steps[0] == ("[", "arguments"):
        steps = steps[1:]
    starts_in_a_module_or_closure = steps[0][0] == "@" or steps[0] == ("[", "function")
    first = "" if starts_in_a_module_or_closure else steps[0][1]
    text = "".join(f".{key}" if how == "." else f"[{key!r}]" for how, key in steps[1:])
    return f"{first}{text}".removeprefix(".")
