"""Makes the live variables what they were when a run started. In place, so that aliases hold."""

import functools
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...errors import VCRError
from ...secrets.vault import MASK, MissingSecret
from ..codec.decode import Builder, Reviver, Unavailable
from ..codec.encode import Node, document, handle_type
from ..codec.heap import ROOT, Nodes, entries
from ..values import contents, kinds
from ..values.contents import MISSING, Namespace, pairs
from ..values.kinds import DICT, HANDLE
from .undo import Undo


@dataclass
class LiveObjects:
    """The objects of a run that this process made."""

    start: dict[int, Any] = field(default_factory=dict)
    """Node number -> the object that the run started with."""
    seen: dict[int, type] = field(default_factory=dict)
    """The id and type of each object that it had at its start or its end."""
    results: dict[tuple[int, int], Any] = field(default_factory=dict)
    """(Step, node number) -> a handle that a tool returned."""

    def saw(self, value: Any) -> bool:
        return self.seen.get(id(value)) is type(value)


class Restorer(Reviver):
    def __init__(
        self,
        nodes: Nodes,
        text: Callable[[str], str],
        reveal: Callable[[str], str],
        memory: LiveObjects,
        undo: Undo,
    ) -> None:
        super().__init__(nodes, text, lambda: True, reveal)
        self._memory, self._undo = memory, undo
        self._taken: set[int] = set()
        self._root = entries(nodes, ROOT)

    def learn_secrets(self, main: dict[str, Any]) -> None:
        """A new process meets the secrets in the live variables, so that their masks can be undone."""
        spaces = entries(self.nodes, self._root["spaces"])
        names = entries(self.nodes, spaces.get(main.get("__name__", "__main__")))
        document({name: held for name, held in list(main.items()) if name in names or type(held) is str})

    def variables(self, main: dict[str, Any], optional: set[str]) -> None:
        """`optional` names are the ones that the program sets itself before it reads them."""
        for module, ref in entries(self.nodes, self._root["spaces"]).items():
            own = module == main.get("__name__", "__main__")
            values = main if own else getattr(self.named(self.nodes[ref[0]]), "__dict__", None)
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
        for name, ref in entries(self.nodes, self._root["classes"]).items():
            if (cls := self.class_named(name)) is not None and "<" not in name:
                self.restore(ref, cls, cls.__name__)

    def call(self, live: Any) -> Any:
        """The function and the arguments of a tracked call."""
        return self.restore(self._root["call"], live, "")

    def restore(self, encoded: Any, live: Any, path: str) -> Any:
        made = set(self.made)
        try:
            return self.build(encoded, live, path)
        except VCRError as problem:
            self._unfilled.clear()
            self._hashed.clear()
            self.made = {nid: value for nid, value in self.made.items() if nid in made}
            if isinstance(problem, Unavailable):
                raise VCRError(
                    f"The run cannot start: {problem}. Run the cells that set it up, and try again."
                ) from None
            raise

    def text(self, stored: str, live: Any, path: str) -> str:
        try:
            return super().text(stored, live, path)
        except MissingSecret:
            # A key that was rotated since: the variable holds the one that works now.
            if type(live) is str and MASK.fullmatch(stored.removeprefix("Bearer ")) and not MASK.search(live):
                return live
            raise

    def _choose(self, nid: int, live: Any, fits: Callable[[Any], bool]) -> Any:
        """What is at the path now if the user has made it since, or else the run's own object."""
        remembered = self._memory.start.get(nid, MISSING)
        mine = remembered is not MISSING and self._memory.saw(live)
        for candidate in (remembered, live) if mine else (live, remembered):
            if candidate is not MISSING and fits(candidate):
                return candidate
        return MISSING

    def existing(self, nid: int, node: Node, live: Any) -> Any:
        wanted = self._stored_text(node[3]) if len(node) > 2 else None

        def fits(value: Any) -> bool:
            cls = type(value)
            same = kinds.type_name(cls) == wanted if wanted else kinds.CONTAINERS.get(cls) == node[0]
            return (
                same and id(value) not in self._taken and (node[0] != kinds.DEQUE or value.maxlen == node[4])
            )

        found = self._choose(nid, live, fits)
        self._taken.add(id(found))
        return found

    def handle(self, nid: int, node: Node, live: Any, path: str) -> Any:
        def fits(value: Any) -> bool:
            # The user may have put a stand-in of another type in the place of a client.
            stands_in = kinds.kind_of(type(value)) in (HANDLE, kinds.FOREIGN, kinds.OBJECT) and value is live
            return handle_type(value) == node[3] or (stands_in and not self._memory.saw(value))

        named = self.named(node)
        remembered = self._memory.start.get(nid, MISSING)
        redefined = named is not MISSING and named is not remembered and handle_type(named) == node[3]
        # A decorator's wrapper has taken the name of the function that it holds.
        if redefined and not hasattr(named, "__wrapped__") and not _is_edited_in(live, node, self._memory):
            return named
        found = self._choose(nid, live, fits)
        if type(found) is types.MethodType:
            return self._rebound(found)
        if found is MISSING and named is MISSING:
            what = node[3].rpartition(":")[2]
            raise Unavailable(f"{path} was a live {what}, and there is none at that path now")
        return named if found is MISSING else found

    def _rebound(self, method: types.MethodType) -> Any:
        """A method that was stored before its class was fixed runs the fixed code."""
        cls = self.class_named(kinds.type_name(type(method.__self__)))
        fixed = getattr(cls, getattr(method.__func__, "__name__", ""), None)
        stale = type(fixed) is types.FunctionType and fixed is not method.__func__
        same = stale and fixed.__qualname__ == method.__func__.__qualname__  # type: ignore[union-attr]
        return types.MethodType(fixed, method.__self__) if same else method  # type: ignore[arg-type]

    def reclass(self, value: Any, cls: type) -> None:
        old = type(value)
        try:
            object.__setattr__(value, "__class__", cls)
        except TypeError:
            return
        self._undo.later(lambda: object.__setattr__(value, "__class__", old))

    def live_children(self, live: Any, kind: str, path: str) -> Callable[[str, Any], tuple[Any, str]]:
        live_kind = kinds.kind_of(type(live))
        readable = live is not MISSING and (kind in (live_kind, HANDLE) or live_kind == kinds.FOREIGN)
        items, attrs = contents.read(live, kind) if readable else ([], [])
        by_name = dict(pairs(attrs))
        by_key = {k: v for k, v in pairs(items) if _plain(k)} if kind == DICT else dict(enumerate(items))

        def inside(how: str, key: Any) -> tuple[Any, str]:
            if how == ".":
                return by_name.get(key, MISSING), f"{path}.{key}"
            return (
                (by_key.get(key, MISSING), f"{path}[{key!r}]") if _plain(key) else (MISSING, f"{path}[...]")
            )

        return inside

    def write(self, value: Any, kind: str, items: list[Any], attrs: list[Any]) -> None:
        self._undo.note(value, kind)
        if kind != HANDLE:
            Builder.write(self, value, kind, items, attrs)
        elif type(value) not in (types.MethodType, types.BuiltinMethodType, Namespace):
            # A fixed function or class keeps the parts that only it has.
            now = contents.parts(value)
            for name, held in pairs(attrs):
                if name in now and now[name] is not held and name != "__wrapped__":
                    contents.set_attr(value, name, held)


def _plain(key: Any) -> bool:
    return kinds.kind_of(type(key)) in (kinds.ATOM, kinds.SCALAR, kinds.ENUM)


def _is_edited_in(live: Any, node: Node, memory: LiveObjects) -> bool:
    """Whether the user has bound this path to a function of another name since the run."""
    other = type(live) is types.FunctionType and kinds.type_name(live) != node[4]["name"]
    return other and not memory.saw(live)


def drop_what_the_run_made(start: Nodes, end: Nodes, main: dict[str, Any], undo: Undo) -> None:
    """Removes the variables that a run created, and the modules that it was the first to import."""
    unset = entries(start, entries(start, ROOT)["unset"])
    for module, ref in entries(end, entries(end, ROOT)["spaces"]).items():
        own = module == main.get("__name__", "__main__")
        values = main if own else getattr(sys.modules.get(module), "__dict__", {})
        undo.note_variables(values)
        for name in entries(end, ref):
            if f"{module}:{name}" in unset:
                values.pop(name, None)
    for module in entries(end, entries(end, ROOT)["imported"]):
        if module in sys.modules:
            undo.later(functools.partial(sys.modules.update, {module: sys.modules.pop(module)}))
