"""Says in a few words what a saved file holds."""

from collections.abc import Iterator
from pathlib import Path

from ..state.codec.heap import ROOT, Nodes, entries, node_at, section
from ..state.codec.nodes import BytesNode, HandleNode, PickleNode, Value, number_of
from ..state.previews import clip
from ..tape.files.history import FileHistory
from ..tape.log import Log

_MOST_NAMED = 6


def of_a_whole_run(path: Path, log: Log, others: list[Log]) -> str:
    with log.lock:
        sizes, environment = _variables(log), section(log.nodes(0), "env")
    largest = sorted(sizes, key=lambda name: -sizes[name])
    named = _some([f"{clip(name, 40)} ({_amount(sizes[name])})" for name in largest])
    files = {
        name for tree in FileHistory(log).all_changes() for name, item in tree.items() if item.kind == "file"
    }
    parts = [
        (len(sizes), f"the variable{'s' * (len(sizes) > 1)} {named}"),
        (len(environment), _counted(len(environment), "environment variable")),
        (len(files), _counted(len(files), "file")),
        (len(others), f"{_counted(len(others), 'other run')} of its tree"),
    ]
    besides = [text for count, text in parts if count]
    if not besides:
        return f"{_saved(path, log)}."
    return f"{_saved(path, log)}, and {'; '.join(besides)}. save(state=False) keeps only the calls."


def of_calls_only(path: Path, log: Log, touched: list[str]) -> str:
    """`touched` names the calls that were given a variable, or gave one."""
    text = f"{_saved(path, log)}, and no variables."
    if touched:
        text += f" They were also taken out of {_some([clip(name, 40) for name in touched])}."
    return text


def _saved(path: Path, log: Log) -> str:
    return (
        f"Saved {clip(str(path), 200)} ({_amount(path.stat().st_size)}) with {_counted(log.count(), 'call')}"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _amount(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:,.1f} MB"


def _variables(log: Log) -> dict[str, int]:
    """The most that each held at the start, at the last step or at the end."""
    sizes: dict[str, int] = {}
    last = max(0, len(log.entries) - 1)
    for position in sorted({0, log.state_position(last), len(log.events) - 1}):
        nodes = log.nodes(position)
        for name, value in _named(log, nodes):
            if size := _size(log, nodes, value):
                sizes[name] = max(size, sizes.get(name, 0))
    return sizes


def _named(log: Log, nodes: Nodes) -> Iterator[tuple[str, Value]]:
    root, text = entries(nodes, ROOT), log.events.text
    for module, space in entries(nodes, root.get("spaces")).items():
        prefix = "" if module == log.begin.module else f"{text(module)}."
        yield from ((prefix + text(name), value) for name, value in entries(nodes, space).items())
    for name, value in entries(nodes, root.get("classes")).items():
        yield text(name).rpartition(":")[2], value
    for frame in node_at(nodes, root["frames"]).items if root.get("frames") else ():
        own = entries(nodes, entries(nodes, frame)["locals"])
        yield from ((text(name), value) for name, value in own.items())
    # A tracked call's arguments are among its locals, unless it has made no step.
    if not log.entries and (call := entries(nodes, root.get("call"))):
        yield from ((part, call[part]) for part in ("args", "kwargs"))


def _size(log: Log, nodes: Nodes, root: Value) -> int:
    """About how many bytes of data it leads to. A function or a client that holds none has 0."""
    size, todo, seen = 0, [root], set()
    while todo:
        number = number_of(value := todo.pop())
        if number is None:
            parts = value[1:] if isinstance(value, list) else [value]
            size += sum(len(log.events.text(str(part))) for part in parts)
        elif number not in seen:
            seen.add(number)
            node = nodes[number]
            todo += (
                [*node.items, *node.attrs[1::2]]
                if isinstance(node, HandleNode)
                else [*node.items, *node.attrs]
            )
            if isinstance(node, PickleNode):
                todo.append(node.pickle.base64 or node.pickle.latin1 or "")
            elif isinstance(node, BytesNode):
                todo += node.scalar[1:]
    return size
