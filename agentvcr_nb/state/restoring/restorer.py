"""Makes the live variables what they were when a run started. In place, so that aliases hold."""

import contextlib
import functools
import re
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import VCRError
from ...secrets.vault import MASK, MissingSecret
from ..codec import learning
from ..codec.decode import Builder, LiveChildren, Reviver, Unavailable
from ..codec.encode import find_named, handle_type
from ..codec.heap import ROOT, Nodes, entries, node_at, section
from ..codec.nodes import DequeNode, HandleNode, Node, Value, number_of
from ..tracking import lru
from ..values import contents, kinds
from ..values.bulk import in_bulk
from ..values.contents import MISSING, Globals, Namespace, pairs
from ..values.kinds import DICT, HANDLE
from ..values.usercode import is_user_class
from . import sharing
from .unchanged import Unchanged
from .undo import Undo

_PRIVATE = re.compile(r"(\._\w+|\['_\w+'\])$")
"""The end of a path to a private attribute."""


@dataclass
class LiveObjects:
    """The objects of a run that this process made."""

    start: dict[int, object] = field(default_factory=dict)
    """Node number -> the object that the run started with."""
    seen: dict[int, type] = field(default_factory=dict)
    """The id and type of each object that it had at its start or its end."""
    results: dict[tuple[int, int], object] = field(default_factory=dict)
    """(Step, node number) -> a handle that a tool returned."""

    function: Callable[..., object] | None = None
    """The function of a tracked call, for where no name leads to it."""

    def saw(self, value: object) -> bool:
        return self.seen.get(id(value)) is type(value)


class Restorer(Reviver):
    """Writes recorded nodes into the objects that exist now, and notes each write for the rollback."""

    def __init__(
        self,
        nodes: Nodes,
        end: Nodes,
        text: Callable[[str], str],
        reveal: Callable[[str], str],
        memory: LiveObjects,
        undo: Undo,
    ) -> None:
        """`nodes` are those at the start of the recording, and `end` those at its end."""
        super().__init__(nodes, text, lambda: True, reveal)
        self._end = end
        self._libraries: deque[tuple[int, object, str]] = deque()
        """The libraries' live objects that were found, and whose attributes are still to be restored."""
        self._memory, self._undo = memory, undo
        self._taken: set[int] = set()
        self._changed_pickles: list[sharing.Pickled] = []
        self._empty_in_libraries: set[str] = set()
        """The paths of the attributes that are None in the libraries' objects now."""
        self._unchanged = Unchanged(nodes, self.made, lambda stored: reveal(text(stored)), self._takes)
        self.nodes: Nodes

    def _takes(self, nid: int, live: object) -> bool:
        """Whether `_choose` would pick this one."""
        remembered = self._memory.start.get(nid, live)
        return id(live) not in self._taken and (remembered is live or not self._memory.saw(live))

    def is_unchanged(self, encoded: Value, live: object) -> bool:
        """True only of a plain dict or list that needs no restoring."""
        number = number_of(encoded)
        with in_bulk():
            return number is not None and self._unchanged.holds(number, live)

    def note_the_unchanged(self) -> None:
        """They were not written to, but the run may change them."""
        self._undo.note_plain(self._unchanged.found.values())

    def _make(self, nid: int, node: Node, live: object, path: str) -> object:
        if type(live) in (dict, list) and self.is_unchanged([nid], live):
            return live
        return super()._make(nid, node, live, path)

    def learn_secrets(self, main: Globals, wanted: Mapping[str, str]) -> None:
        """A new process meets the secrets in the live variables, so that the wanted masks can be undone."""
        spaces = section(self.nodes, "spaces")
        names = entries(self.nodes, spaces.get(main.get("__name__", "__main__")))
        variables = dict(main)
        learning.learn({k: held for k, held in variables.items() if k in names or type(held) is str}, wanted)
        modules = [getattr(sys.modules.get(module), "__dict__", {}) for module in spaces]
        held = [value for each in (variables, *modules) for k, value in list(each.items()) if k[:2] != "__"]
        learning.search(held, wanted)

    def variables(self, main: Globals, optional: set[str]) -> None:
        """`optional` names are the ones that the program sets itself before it reads them."""
        for module, ref in section(self.nodes, "spaces").items():
            own = module == main.get("__name__", "__main__")
            node = node_at(self.nodes, ref)
            assert isinstance(node, HandleNode)
            values = main if own else getattr(self.named(node), "__dict__", None)
            if values is None:
                raise VCRError(f"The run needs the module {module}, which cannot be imported here.")
            self._undo.note_variables(values)
            for name, encoded in entries(self.nodes, ref).items():
                path = name if own else f"{module}.{name}"
                try:
                    values[name] = self.restore(encoded, values.get(name, MISSING), path)
                except VCRError:
                    if not own or name not in optional:
                        raise
        for name, ref in section(self.nodes, "classes").items():
            if (cls := self.class_named(name)) is not None and "<" not in name:
                self.restore(ref, cls, cls.__name__)

    def cached_objects(self) -> None:
        """An object that is not cached now is made again when the agent asks for it."""
        for name, ref in section(self.nodes, "cached").items():
            live = lru.objects_in(find_named(name))
            for call, encoded in entries(self.nodes, ref).items():
                if call in live:
                    with contextlib.suppress(VCRError):
                        self._attempt(encoded, live[call], f"{name.partition(':')[2]}()")

    def call(self, live: object) -> Any:
        """The function and the arguments of a tracked call."""
        return self.restore(entries(self.nodes, ROOT)["call"], live, "")

    def attrs_to_fill(self, nid: int, node: Node, value: object, path: str) -> list[Value]:
        if isinstance(node, HandleNode) and (node.link.walked or type(value) is threading.local):
            self._libraries.append((nid, value, path))
            return []
        if issubclass(type(value), types.FunctionType | type) and nid in self._end:
            # An attribute that the run gave it, such as a function's own cache.
            for name in (set(self._end[nid].attrs[::2]) - set(node.attrs[::2])) & vars(value).keys():
                self._undo.note(value, HANDLE)
                contents.set_attr(value, str(name), MISSING)
        return node.attrs

    def library_objects(self) -> list[str]:
        """Restores the attributes of the libraries' live objects, and gives warnings.

        A library's insides may differ in a new process. So each attribute is restored by itself, and one that
        cannot be stays as it is. That matters only if the run had changed it. The same holds for a
        thread-local, whose connections are mostly made at their first use.
        """
        warnings = []
        while self._libraries:
            nid, value, path = self._libraries.popleft()
            node = self.nodes[nid]
            if handle_type(value) != node.type_name:  # the user has put a stand-in there
                continue
            at_start, at_end = node.attrs, self._end.get(nid, node).attrs
            if type(value) is threading.local:
                at_start, at_end = _local_values(self.nodes, nid), _local_values(self._end, nid)
                self._undo.note(vars(value), DICT)
                now, value = dict(vars(value)), Namespace(vars(value))
            else:
                self._undo.note(value, kinds.OBJECT)
                now = dict(pairs(contents.read(value, kinds.OBJECT)[1]))
            first = {self._stored_text(name): held for name, held in pairs(at_start)}
            last = {self._stored_text(name): held for name, held in pairs(at_end)}
            for name in last.keys() - first.keys():
                contents.set_attr(value, name, MISSING)
            for name, encoded in first.items():
                live = now.get(name, MISSING)
                if self._is_live_leaf(encoded, live):
                    continue
                try:
                    contents.set_attr(value, name, self._attempt(encoded, live, f"{path}.{name}"))
                except VCRError as problem:
                    if encoded != last.get(name) or self._changed_in_the_run(encoded):
                        cause = str(problem).rstrip(".")
                        warnings.append(
                            f"{path}.{name} could not be rewound, and is used as it is now: {cause}."
                        )
        return warnings

    def _is_live_leaf(self, encoded: Value, live: object) -> bool:
        """The library may have replaced a connection since. The one that it has now is the one that works."""
        number = number_of(encoded)
        node = None if number is None else self.nodes[number]
        if not isinstance(node, HandleNode) or node.attrs or node.link.name:
            return False
        return handle_type(live) == node.type_name

    def _changed_in_the_run(self, encoded: Value) -> bool:
        todo, seen = [encoded], set()
        while todo:
            number = number_of(todo.pop())
            if number is None or number in seen:
                continue
            seen.add(number)
            node = self.nodes[number]
            if not isinstance(node, HandleNode):
                if node != self._end.get(number):
                    return True
                todo += node.items + node.attrs
        return False

    def restore(self, encoded: Value, live: object, path: str) -> Any:
        try:
            return self._attempt(encoded, live, path)
        except Unavailable as problem:
            raise VCRError(
                f"The run cannot start: {problem}. Run the cells that set it up, and try again."
            ) from None

    def _attempt(self, encoded: Value, live: object, path: str) -> object:
        """After a failure, the values that were half made are forgotten."""
        made = len(self.made)
        try:
            return self.build(encoded, live, path)
        except VCRError:
            self._unfilled.clear()
            self._hashed.clear()
            while len(self.made) > made:
                self._taken.discard(dropped := id(self.made.popitem()[1]))
                self._unchanged.found.pop(dropped, None)
            raise

    def drop_what_the_run_made(self, main: Globals) -> None:
        """Removes the variables that the run created, and the modules that it was the first to import."""
        unset = section(self._end, "unset")
        for module, ref in section(self._end, "spaces").items():
            own = module == main.get("__name__", "__main__")
            values = main if own else getattr(sys.modules.get(module), "__dict__", {})
            self._undo.note_variables(values)
            for name in entries(self._end, ref):
                if f"{module}:{name}" in unset:
                    values.pop(name, None)
        for module in section(self._end, "imported"):
            if module in sys.modules:
                self._undo.later(functools.partial(sys.modules.update, {module: sys.modules.pop(module)}))

    def text(self, stored: str, live: object, path: str) -> str:
        try:
            return super().text(stored, live, path)
        except MissingSecret:
            # A key that was rotated since: the variable holds the one that works now.
            if type(live) is str and MASK.fullmatch(stored.removeprefix("Bearer ")) and not MASK.search(live):
                return live
            raise

    def _choose(self, nid: int, live: object, fits: Callable[[object], bool]) -> object:
        """Picks the object to restore into: the run's own, unless the user has put a new one at its path."""
        remembered = self._memory.start.get(nid, MISSING)
        candidates = [live, remembered]
        if self._memory.saw(live):
            candidates.reverse()
        for candidate in candidates:
            if candidate is not MISSING and fits(candidate):
                return candidate
        return MISSING

    def existing(self, nid: int, node: Node, live: object) -> Any:
        wanted = self._stored_text(node.type_name)

        def fits(value: Any) -> bool:
            cls = type(value)
            same = kinds.type_name(cls) == wanted if wanted else kinds.CONTAINERS.get(cls) == node.kind
            return (
                same
                and id(value) not in self._taken
                and id(value) not in self._unchanged.found
                and (type(node) is not DequeNode or value.maxlen == node.maxlen)
            )

        found = self._choose(nid, live, fits)
        self._taken.add(id(found))
        return found

    def in_place(self, nid: int, copy: Any, live: object, path: str) -> object:
        found = self._written_into(nid, copy, live)
        if type(live) is type(copy) and self._end.get(nid, self.nodes[nid]) != self.nodes[nid]:
            self._changed_pickles.append(sharing.Pickled(live, path, is_replaced=found is copy))
        return found

    def parted(self) -> list[str]:
        """Warnings of the values that no longer share their data."""
        if not self._changed_pickles:
            return []
        return list(sharing.parted(self._changed_pickles, self._taken | self._unchanged.found.keys()))

    def _written_into(self, nid: int, copy: Any, live: object) -> object:
        """An array is written into, since it may be a view of another, or have views."""
        if kinds.type_name(type(copy)) != "numpy:ndarray":
            return copy

        def fits(array: Any) -> bool:
            is_alike = type(array) is type(copy) and (array.shape, array.dtype) == (copy.shape, copy.dtype)
            return is_alike and array.flags.writeable and id(array) not in self._taken

        found: Any = self._choose(nid, live, fits)
        if found is MISSING:
            return copy
        self._taken.add(id(found))
        self._undo.note_array(found)
        found[...] = copy
        return found

    def handle(self, nid: int, node: HandleNode, live: object, path: str) -> Any:
        def fits(value: object) -> bool:
            # The user may have put a stand-in of another type in the place of a client.
            stands_in = kinds.kind_of(type(value)) in (HANDLE, kinds.FOREIGN, kinds.OBJECT) and value is live
            return handle_type(value) == node.type_name or (stands_in and not self._memory.saw(value))

        named = self.named(node)
        remembered = self._memory.start.get(nid, MISSING)
        redefined = named is not MISSING and named is not remembered and handle_type(named) == node.type_name
        # A decorator's wrapper has taken the name of the function that it holds.
        if redefined and not hasattr(named, "__wrapped__") and not _is_edited_in(live, node, self._memory):
            return named
        found = self._choose(nid, live, fits)
        if type(found) is types.MethodType:
            return self._rebound(found)
        if found is MISSING and named is MISSING and live is None and self._is_made_on_demand(path):
            return None  # Its owner makes such a client at its first use, and will do so again.
        if found is MISSING and named is MISSING:
            what = node.short_type
            raise Unavailable(f"{path} was a live {what}, and there is none at that path now")
        return named if found is MISSING else found

    def _is_made_on_demand(self, path: str) -> bool:
        return path in self._empty_in_libraries or _PRIVATE.search(path) is not None

    def _rebound(self, method: types.MethodType) -> types.MethodType:
        """A method that was stored before its class was fixed runs the fixed code."""
        cls = self.class_named(kinds.type_name(type(method.__self__)))
        fixed = getattr(cls, getattr(method.__func__, "__name__", ""), None)
        if type(fixed) is not types.FunctionType or fixed is method.__func__:
            return method
        if fixed.__qualname__ != method.__func__.__qualname__:
            return method
        return types.MethodType(fixed, method.__self__)

    def reclass(self, value: object, cls: type) -> None:
        old = type(value)
        try:
            object.__setattr__(value, "__class__", cls)
        except TypeError:
            return
        self._undo.later(lambda: object.__setattr__(value, "__class__", old))

    def live_children(self, live: object, kind: str, path: str) -> LiveChildren:
        live_kind = kinds.kind_of(type(live))
        # Format 1 walked the tables of Polars.
        is_walked = live_kind == kinds.FOREIGN or (live_kind, kind) == (kinds.OPAQUE, kinds.OBJECT)
        readable = live is not MISSING and (kind in (live_kind, HANDLE) or is_walked)
        items, attrs = contents.read(live, kind) if readable else ([], [])
        by_name = dict(pairs(attrs))
        by_key = {k: v for k, v in pairs(items) if _plain(k)} if kind == DICT else dict(enumerate(items))
        if kind in (kinds.SET, kinds.FROZENSET):
            # Writing another member's fields into one that is hashed by them would spoil the set.
            by_key = {at: member for at, member in by_key.items() if not _is_hashed_by_fields(member)}

        def inside(how: str, key: object) -> tuple[Any, str]:
            if how == ".":
                if by_name.get(key, MISSING) is None and not is_user_class(type(live)):
                    self._empty_in_libraries.add(f"{path}.{key}")
                return by_name.get(key, MISSING), f"{path}.{key}"
            if _plain(key):
                return by_key.get(key, MISSING), f"{path}[{key!r}]"
            return MISSING, f"{path}[...]"

        return inside

    def write(self, value: object, kind: str, items: list[Any], attrs: list[Any]) -> None:
        if kind == HANDLE and not attrs:
            return
        self._undo.note(value, kind)
        if kind != HANDLE:
            Builder.write(self, value, kind, items, attrs)
        elif type(value) not in (types.MethodType, types.BuiltinMethodType, Namespace):
            # A fixed function or class keeps the parts that only it has.
            now = contents.parts(value)
            for name, held in pairs(attrs):
                if name in now and now[name] is not held and name != "__wrapped__":
                    contents.set_attr(value, name, held)


def _local_values(nodes: Nodes, nid: int) -> list[Value]:
    """The names and values of a thread-local, whose one part is the dict of them."""
    parts = nodes[nid].attrs if nid in nodes else []
    return node_at(nodes, parts[1]).items if parts else []


def _plain(key: object) -> bool:
    return kinds.kind_of(type(key)) in (kinds.ATOM, kinds.SCALAR, kinds.ENUM)


def _is_hashed_by_fields(value: object) -> bool:
    return kinds.kind_of(type(value)) != HANDLE and type(value).__hash__ is not object.__hash__


def _is_edited_in(live: object, node: HandleNode, memory: LiveObjects) -> bool:
    """Whether the user has bound this path to a function of another name since the run."""
    other = type(live) is types.FunctionType and kinds.type_name(live) != node.link.name
    return other and not memory.saw(live)
