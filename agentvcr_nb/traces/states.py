"""A recording's variables at each step, to look at."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..data.state import Frame, State
from ..state.codec.decode import Builder
from ..state.codec.heap import ROOT, Heap, Nodes, entries
from ..state.codec.incremental import Rebuilder
from ..state.values import kinds
from ..tape.blobs import MARK
from ..tape.event_lines import DELTA
from ..tape.log import Log


def _scopes(
    log: Log, nodes: Nodes
) -> tuple[list[tuple[dict[str, Any], dict[str, Any]]], list[dict[str, Any]]]:
    """Where variables live, each with its still encoded variables, the one that hides the others last."""
    root, main = entries(nodes, ROOT), log.begin.get("module", "__main__")
    spaces = {module: entries(nodes, ref) for module, ref in entries(nodes, root["spaces"]).items()}
    scopes = []
    for module, names in spaces.items():
        if module != main:
            is_code = {
                n
                for n, v in names.items()
                if type(v) is list and type(v[0]) is int and nodes[v[0]][0] == kinds.HANDLE
            }
            scopes.append(({"module": module}, {n: v for n, v in names.items() if n not in is_code}))
    scopes.append(({"module": main}, spaces.get(main, {})))
    frames = [entries(nodes, ref) for ref in nodes[root["frames"][0]][1]]
    for frame in reversed(frames):
        if frame["locals"] is None:
            frame["variables"] = spaces.get(frame["module"], {})
        else:
            frame["variables"] = entries(nodes, frame["locals"])
            scopes.append(({"function": log.events.text(frame["function"])}, frame["variables"]))
    return scopes, frames


def _values(builder: Builder, encoded: dict[str, Any]) -> dict[str, Any]:
    return {name: builder.build(value) for name, value in encoded.items()}


def _merged(scopes: list[tuple[dict[str, Any], dict[str, Any]]]) -> dict[str, Any]:
    """Innermost first, as that is where the action is."""
    merged: dict[str, Any] = {}
    for _, variables in reversed(scopes):
        merged.update({name: value for name, value in variables.items() if name not in merged})
    return merged


def state_at(log: Log, index: int) -> State:
    text = log.events.text
    with log.lock:
        nodes = log.nodes(log.state_position(index))
        log.events.prefetch(
            {item for node in nodes.values() for item in node[1] if type(item) is str and item[:1] == MARK}
        )
        builder = Builder(nodes, text, log.trusted)
        scopes, frames = _scopes(log, nodes)
        return State(
            _values(builder, _merged(scopes)),
            [
                Frame(
                    text(f["function"]),
                    text(f["file"]),
                    f["line"],
                    text(f["source"]),
                    _values(builder, f["variables"]),
                )
                for f in frames
            ],
            builder.build(entries(nodes, ROOT)["env"]),
        )


def home_of(log: Log, index: int, name: str) -> dict[str, Any]:
    """The function or the module whose variable `state_at(index)[name]` is."""
    with log.lock:
        scopes, _ = _scopes(log, log.nodes(log.state_position(index)))
    main = {"module": log.begin.get("module", "__main__")}
    return next((dict(where) for where, variables in reversed(scopes) if name in variables), main)


def walk(log: Log, indexes: Iterable[int], only: str | None = None) -> Iterator[dict[str, Any]]:
    """The variables at rising indexes. What has not changed from one to the next is the same object."""
    touched: list[int] = []

    def delta_at(position: int) -> Any:
        delta = log.events.parsed(position, DELTA)
        touched.extend(change[0] for change in delta or ())
        return delta

    heap, builder = Heap(delta_at, saves=False), Rebuilder(log.events.text, log.trusted)
    for index in indexes:
        builder.nodes = heap.after(log.state_position(index))
        builder.forget(touched)
        touched.clear()
        merged = _merged(_scopes(log, builder.nodes)[0])
        yield _values(builder, {name: value for name, value in merged.items() if only in (None, name)})
