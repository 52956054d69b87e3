"""One step: its call, and the state and the stack just before it."""

from dataclasses import asdict
from typing import Any

from ..analysis.words import word_diff
from ..data.state import Change
from ..state.previews import brief, clip
from .conversation import conversation
from .run_view import RunView
from .search import row
from .values import LONGEST, Tree, cut, descend, image_url

_MOST_CHANGES = 100
_MOST_FRAMES = 30


def step(reader: RunView, index: int) -> dict[str, Any]:
    found = reader.step(index)
    data = found.data
    talk = conversation(reader, found)
    traceback = data.get("traceback")
    return {
        **row(reader, index),
        "error": found.error and cut(found.error, 2000),
        "traceback": cut(traceback[-20_000:], 20_000) if type(traceback) is str else None,
        "time": found.timestamp and found.timestamp.timestamp(),
        "firstToken": found.first_token_s,
        "model": found.model and clip(found.model),
        "usage": asdict(found.usage),
        "cost": reader.costs[index],
        "lane": clip(found.lane),
        "parent": found.parent,
        "conversation": talk,
        "input": None if talk else tree(reader).node(found.input),
        "output": None if talk else tree(reader).node(found.output),
        "hasData": bool(data.keys() - {"traceback"}),
    }


def tree(reader: RunView) -> Tree:
    return Tree(2000, 12, whole=True) if reader.whole else Tree(60, 3)


def state(reader: RunView, index: int, other: int) -> dict[str, Any]:
    """The variables before step `index`, and their changes between it and `other`, in order of time."""
    start, stop = sorted((index, other))
    found = reader.run.changes(start, stop) if start != stop else []
    return {
        "root": value(reader, index, "state"),
        "between": [start, stop],
        "changed": len(found),
        "changes": [change(each) for each in found[:_MOST_CHANGES]],
    }


def change(found: Change) -> dict[str, Any]:
    before, after = found.before, found.after
    long_texts = type(before) is str and type(after) is str and max(len(before), len(after)) > 30
    return {
        "path": found.path[:2000],
        "change": found.change,
        "before": brief(before, 200),
        "after": brief(after, 200),
        "words": words(before, after) if long_texts else None,
    }


def words(before: str, after: str) -> list[tuple[str, str]]:
    """A word-level diff, with the middle of each long unchanged stretch left out."""
    pieces = word_diff(cut(before, 100_000), cut(after, 100_000))
    return [
        (tag, f"{text[:120]} … {text[-120:]}" if tag == "same" and len(text) > 300 else cut(text, 2000))
        for tag, text in pieces[:200]
    ]


def stack(reader: RunView, index: int) -> list[dict[str, Any]]:
    return [
        {
            "function": clip(frame.function),
            "file": clip(frame.file, 300),
            "line": frame.line,
            "source": cut(frame.source.strip(), 500),
        }
        for frame in reader.state_at(index).frames[:_MOST_FRAMES]
    ]


def root_of(reader: RunView, index: int, root: str) -> Any:
    """`root` is `input`, `output`, `data`, `state`, `env` or `frame:N`."""
    if root in ("input", "output", "data"):
        return getattr(reader.step(index), root)
    found = reader.state_at(index)
    if root.startswith("frame:"):
        return found.frames[int(root[6:])].locals
    return found.env if root == "env" else dict(found)


def value(reader: RunView, index: int, root: str) -> dict[str, Any]:
    return tree(reader).node(root_of(reader, index, root))


def nodes(reader: RunView, index: int, root: str, trail: list[int], start: int) -> list[dict[str, Any]]:
    return Tree(0, 0).page(*descend(root_of(reader, index, root), trail), start)


def text(reader: RunView, index: int, root: str, trail: list[int]) -> str:
    found, _ = descend(root_of(reader, index, root), trail)
    return image_url(found) or (cut(found, LONGEST) if type(found) is str else brief(found))
