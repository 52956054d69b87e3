"""A recording's variables at each step, to look at."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..data.state import Frame, State
from ..state.codec.decode import Builder
from ..state.codec.heap import ROOT, Heap, Nodes, entries, node_at, section
from ..state.codec.incremental import Rebuilder
from ..state.codec.nodes import Delta, HandleNode, Value, number_of
from ..state.values.bulk import in_bulk
from ..tape.blobs import MARK
from ..tape.bodies import EditTarget
from ..tape.log import Log

Encoded = dict[str, Value]
"""Variables whose values have not been built yet."""


class _Home(NamedTuple):
    """A module or a function's frame, with its variables."""

    where: EditTarget
    variables: Encoded


def _frames(nodes: Nodes) -> list[Encoded]:
    """The user's frames at a step, innermost first."""
    return [entries(nodes, frame) for frame in node_at(nodes, entries(nodes, ROOT)["frames"]).items]


def _is_handle(nodes: Nodes, value: Value) -> bool:
    return (number := number_of(value)) is not None and isinstance(nodes[number], HandleNode)


def _homes(log: Log, nodes: Nodes) -> list[_Home]:
    """Where the variables live, with the innermost frame first, since its names hide those of the others.

    A module other than the program's own shows its data, and not its functions or other handles.
    """
    homes = [
        _Home(EditTarget(function=log.events.text(str(frame["function"]))), entries(nodes, frame["locals"]))
        for frame in _frames(nodes)
        if frame["locals"] is not None
    ]
    spaces, main = section(nodes, "spaces"), log.begin.module
    homes.append(_Home(EditTarget(module=main), entries(nodes, spaces.pop(main, None))))
    for module, space in reversed(spaces.items()):
        data = {name: value for name, value in entries(nodes, space).items() if not _is_handle(nodes, value)}
        homes.append(_Home(EditTarget(module=module), data))
    return homes


def _visible(log: Log, nodes: Nodes) -> Encoded:
    merged: Encoded = {}
    for home in _homes(log, nodes):
        merged.update({name: value for name, value in home.variables.items() if name not in merged})
    return merged


def _values(builder: Builder, encoded: Encoded) -> dict[str, object]:
    return {name: builder.build(value) for name, value in encoded.items()}


def _frame(builder: Builder, nodes: Nodes, frame: Encoded) -> Frame:
    # A module's own frame has its globals for locals.
    variables = frame["locals"] or section(nodes, "spaces").get(str(frame["module"]))
    function, file, line, source = (
        builder.build(frame[part]) for part in ("function", "file", "line", "source")
    )
    return Frame(function, file, line, source, _values(builder, entries(nodes, variables)))


def state_at(log: Log, index: int) -> State:
    with log.lock:
        with in_bulk():
            nodes = log.nodes(log.state_position(index))
        log.events.prefetch(
            {item for node in nodes.values() for item in node.items if type(item) is str and item[:1] == MARK}
        )
        builder = Builder(nodes, log.events.text, log.trusted)
        return State(
            _values(builder, _visible(log, nodes)),
            [_frame(builder, nodes, frame) for frame in _frames(nodes)],
            builder.build(entries(nodes, ROOT)["env"]),
        )


def home_of(log: Log, index: int, name: str) -> EditTarget:
    """The function or the module whose variable `state_at(index)[name]` is."""
    with log.lock:
        homes = _homes(log, log.nodes(log.state_position(index)))
    return next((home.where for home in homes if name in home.variables), EditTarget(module=log.begin.module))


def walk(log: Log, indexes: Iterable[int], only: str | None = None) -> Iterator[dict[str, object]]:
    """The variables at rising indexes. What has not changed from one to the next is the same object."""
    touched: list[int] = []

    def delta_at(position: int) -> Delta:
        delta = log.events.delta(position)
        touched.extend(change.number for change in delta)
        return delta

    heap, builder = Heap(delta_at, saves=False), Rebuilder(log.events.text, log.trusted)
    for index in indexes:
        builder.nodes = heap.after(log.state_position(index))
        builder.forget(touched)
        touched.clear()
        visible = _visible(log, builder.nodes)
        yield _values(builder, {name: value for name, value in visible.items() if only in (None, name)})
