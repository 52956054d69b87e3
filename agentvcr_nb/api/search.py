"""The list of steps: filtered, searched, and sent a page at a time."""

import re
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..data.step import Step
from ..errors import StepError, VCRError
from ..secrets.vault import vault
from ..state.paths import suffix
from ..state.previews import clip
from . import outline
from .about import remarks
from .answers.steps import StepPage, StepRow
from .arguments import Filter
from .conversation import sent_messages
from .files import changes
from .previews import preview
from .run_view import RunView
from .values import leaf_text, parts

PAGE = 40
_SLICE_S = 0.25
_MOST_PARTS = 100_000
_DEEPEST = 6


def row(view: RunView, index: int) -> StepRow:
    step = view.steps[index]
    asked, answered = preview(view, step)
    cost = view.costs[index]
    depth, parent = 0, step.parent
    while parent is not None and depth < _DEEPEST:
        depth, parent = depth + 1, view.steps[parent].parent
    files, files_between = changes.counts(view, index)
    return StepRow(
        index=index,
        kind=step.kind,
        name=clip(step.name),
        look=view.look(step),
        asked=asked,
        answered=answered,
        error=step.error and clip(step.error),
        start=round(view.starts[index], 6),
        duration=step.duration_s and round(step.duration_s, 6),
        depth=depth,
        agent=step.agent,
        effect=is_a_side_effect(step),
        tag=view.tags.get(index),
        files=files,
        files_between=files_between,
        parent=outline.parent_of(view, index),
        model=step.model and clip(step.model),
        cost=cost and round(cost, 10),
        tokens=view.tokens[index],
        role=step.role,
        inside=outline.insides(view).get(index),
    )


def is_a_side_effect(step: Step) -> bool:
    """A call that was only seen to read is none. The boundary is stricter: a footprint may lack something."""
    return step.effect and not step._only_read


def rows(view: RunView, filter: Filter | None, page: int) -> StepPage:
    found = _listed(view, filter)
    on_page = [row(view, index) for index in found[page * PAGE : (page + 1) * PAGE]]
    if filter and filter.text:
        for each in on_page:
            each.match = _around(text_of(view, each.index), filter.text)
    return StepPage(page=page, total=len(found), rows=on_page)


def _around(text: str, sought: str) -> str | None:
    """The line of the first match, from a few words before it."""
    found = re.search(re.escape(sought), text, re.IGNORECASE)
    if found is None:
        return None
    line = text.rfind("\n", 0, found.start()) + 1
    start = max(line, found.start() - 16)
    rest = text[found.end() : found.end() + 80].partition("\n")[0]
    return ("…" if start > line else "") + text[start : found.end()] + rest


def _is_a_tree(view: RunView, filter: Filter | None) -> bool:
    return not (filter and filter.narrows) and bool(outline.insides(view))


def _listed(view: RunView, filter: Filter | None) -> Sequence[int]:
    return list(outline.places(view, filter)) if _is_a_tree(view, filter) else matches(view, filter)


def matches(view: RunView, filter: Filter | None) -> Sequence[int]:
    """The indexes of the steps that pass the filter, in order of time and with no regard to folds."""
    if filter is None or not filter.narrows:
        return range(len(view.steps))
    picks = [pick for pick in (*filter.picks, filter.only) if pick]
    if view.memo.matches is None or view.memo.matches[0] != filter or "noted" in picks:
        sought = filter.text.lower()
        steps = view.steps[: filter.upto] if sought else view.steps
        for passes in _tests(view, picks):
            steps = [step for step in steps if passes(step)]
        found = [step.index for step in steps]
        if sought and view.run.searches_itself:
            found = sorted(set(found).intersection(view.run.steps_holding(sought)))
        elif sought:
            found = [index for index in found if sought in text_of(view, index).lower()]
        view.memo.matches = filter, found
    return view.memo.matches[1]


def _tests(view: RunView, picks: list[str]) -> list[Callable[[Step], bool]]:
    wanted: dict[str, set[str]] = defaultdict(set)
    for pick in picks:
        field, _, value = pick.partition(":")
        wanted[field].add(value)
    return [_test(view, field, values) for field, values in wanted.items()]


def _test(view: RunView, field: str, values: set[str]) -> Callable[[Step], bool]:
    match field:
        case "errors":
            return lambda step: step.error is not None
        case "effects":
            return is_a_side_effect
        case "files":
            return lambda step: any(changes.counts(view, step.index))
        case "noted":
            noted = {remark.step for remark in remarks(view)}
            return lambda step: step.index in noted
        case "model":  # the view has only the shortened names
            models = {
                model for model in {step.model for step in view.steps} if model and clip(model) in values
            }
            return lambda step: step.model in models
        case _:
            return lambda step: getattr(step, field) in values


def prepare(view: RunView) -> int:
    """Stops after a moment, so that other questions get their turn. Returns how many steps are ready."""
    if view.run.searches_itself:
        return len(view.steps)
    deadline = time.monotonic() + _SLICE_S
    for index in range(len(view.steps)):
        if index not in view.texts:
            text_of(view, index)
            if time.monotonic() > deadline:
                return index + 1
    return len(view.steps)


def text_of(view: RunView, index: int) -> str:
    """The text that a search reads. A model call's old messages are left out, or later calls would match."""
    if index not in view.texts:
        step = view.steps[index]
        try:
            payloads = _payloads(view, step)
        except VCRError:
            payloads = list(step.preview)
        view.texts[index] = vault.mask(words([payloads, step.error, step.name, step.model]))
    return view.texts[index]


def _payloads(view: RunView, step: Step) -> list[object]:
    messages, _, fresh, _ = sent_messages(view, step)
    if not messages:
        return [step.input, step.output]
    said = [[messages[at]["content"], messages[at].get("tool_calls")] for at in fresh]
    return [said, step.text, step.tool_calls]


def words(value: object) -> str:
    """The keys and the leaves of a value, one to a line. Images are left out."""
    found: list[str] = []
    todo, seen = [value], {}
    while todo and len(found) < _MOST_PARTS:
        value = todo.pop()
        if value is None or id(value) in seen:
            continue
        inner = None if type(value) in (str, int, float) else parts(value)
        if inner:
            seen[id(value)] = value
            for key, held in reversed(inner):
                todo += [held] if type(value) is list else [held, suffix(key)]
        elif not (type(value) is str and value.startswith("data:image/")):
            found.append(leaf_text(value))
    return "\n".join(found)


def seek(view: RunView, filter: Filter | None, index: int, by: int) -> int | None:
    if _is_a_tree(view, filter):
        listed = _listed(view, filter)
        place = outline.place_of(view, filter, index) if index >= 0 else -1
        moved = max(0, min(place + by, len(listed) - 1))
        return listed[moved] if (moved - place) * by > 0 else None
    found = matches(view, filter)
    if by > 0:
        at = bisect_right(found, index)
        if at == len(found):
            return None
        return found[min(at + by - 1, len(found) - 1)]
    at = bisect_left(found, index)
    if at == 0:
        return None
    return found[max(at + by, 0)]


def position(view: RunView, filter: Filter | None, index: int) -> int:
    if _is_a_tree(view, filter):
        return outline.place_of(view, filter, index)
    return bisect_left(matches(view, filter), index)


def at_time(view: RunView, seconds: float) -> int:
    starts, end = view.starts, max(map(view.end, range(len(view.steps))), default=-1)
    if not -1 < seconds <= end:
        raise StepError(f"The run was not going {seconds:g} s after its first step began.")
    within = next((i for i, start in enumerate(starts) if seconds <= start < seconds + 1), None)
    if within is not None:
        return within
    return max((i for i, start in enumerate(starts) if start < seconds), default=0)
