"""The list of steps: filtered, searched, and sent a page at a time."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

from ..data.step import Step
from ..errors import VCRError
from ..secrets.vault import vault
from ..state.paths import children, suffix
from ..state.previews import clip
from .conversation import news
from .run_view import RunView
from .values import leaf_text

PAGE = 40
_SLICE_S = 0.25
_MOST_PARTS = 20_000

Filter = dict[str, Any]
"""`only` is `kind:K`, `origin:O`, `agent:A`, `errors` or `effects`. `text` is sought below step `upto`."""


def row(reader: RunView, index: int) -> dict[str, Any]:
    step = reader.steps[index]
    asked, answered = step.preview
    depth, parent = 0, step.parent
    while parent is not None and depth < 6:
        depth, parent = depth + 1, reader.steps[parent].parent
    return {
        "index": index,
        "kind": step.kind,
        "name": clip(step.name),
        "look": reader.look(step),
        "asked": clip(asked),
        "answered": clip(answered),
        "error": step.error and clip(step.error),
        "start": reader.starts[index],
        "duration": step.duration_s,
        "depth": depth,
        "agent": step.agent,
        "effect": step.effect,
        "tag": reader.tags.get(index),
    }


def rows(reader: RunView, filter: Filter | None, page: int) -> dict[str, Any]:
    found = matches(reader, filter)
    return {
        "page": page,
        "total": len(found),
        "rows": [row(reader, index) for index in found[page * PAGE : (page + 1) * PAGE]],
    }


def matches(reader: RunView, filter: Filter | None) -> Sequence[int]:
    if not filter:
        return range(len(reader.steps))
    if reader.memo.get("matches", (None,))[0] != filter:
        sought = filter.get("text", "").lower()
        steps = reader.steps[: filter["upto"]] if sought else reader.steps
        found = [step.index for step in steps if _passes(step, filter.get("only", ""))]
        if sought and reader.run.searches_itself:
            found = sorted(set(found).intersection(reader.run.steps_holding(sought)))
        elif sought:
            found = [index for index in found if sought in text_of(reader, index)]
        reader.memo["matches"] = filter, found
    return reader.memo["matches"][1]


def _passes(step: Step, only: str) -> bool:
    field, _, wanted = only.partition(":")
    if field in ("kind", "origin", "agent"):
        return getattr(step, field) == wanted
    return {"errors": step.error is not None, "effects": step.effect}.get(field, True)


def prepare(reader: RunView) -> int:
    """Reads payloads for a moment, so that other questions get their turn. Returns how far it got."""
    deadline = time.monotonic() + _SLICE_S
    for index in range(0 if reader.run.searches_itself else len(reader.steps)):
        if index not in reader.texts:
            text_of(reader, index)
            if time.monotonic() > deadline:
                return index + 1
    return len(reader.steps)


def text_of(reader: RunView, index: int) -> str:
    """A model call counts only for what is new in it: else every later call would match too."""
    if index not in reader.texts:
        step = reader.steps[index]
        try:
            messages, _, fresh = news(reader, step)
            said = [[messages[at]["content"], messages[at].get("tool_calls")] for at in fresh]
            payloads = [said, step.text, step.tool_calls] if messages else [step.input, step.output]
        except VCRError:
            payloads = list(step.preview)
        reader.texts[index] = vault.mask(_words([step.name, step.model, step.error, payloads])).lower()
    return reader.texts[index]


def _words(value: Any) -> str:
    words: list[str] = []
    todo, seen = [value], {}
    while todo and len(words) < _MOST_PARTS:
        value = todo.pop()
        if value is None or id(value) in seen:
            continue
        if parts := children(value):
            seen[id(value)] = value
            todo += [held for _, held in parts]
            words += [] if type(value) is list else [suffix(key) for key, _ in parts]
        elif not (type(value) is str and value.startswith("data:image/")):
            words.append(leaf_text(value))
    return "\n".join(words)


def seek(reader: RunView, filter: Filter | None, index: int, by: int) -> int | None:
    """The match that is `by` matches after step `index`, or before it. None if there is none that way."""
    found = matches(reader, filter)
    if by > 0:
        at = bisect_right(found, index)
        return found[min(at + by - 1, len(found) - 1)] if at < len(found) else None
    at = bisect_left(found, index)
    return found[max(at + by, 0)] if at else None


def position(reader: RunView, filter: Filter | None, index: int) -> int:
    return bisect_left(matches(reader, filter), index)


def at_time(reader: RunView, seconds: float) -> int:
    """The first step that started in that second, or else the last that had started by then."""
    starts = reader.starts
    within = next((i for i, start in enumerate(starts) if seconds <= start < seconds + 1), None)
    earlier = (i for i, start in enumerate(starts) if start < seconds)
    return max(earlier, default=0) if within is None else within
