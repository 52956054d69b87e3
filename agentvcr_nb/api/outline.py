"""The steps as a tree, in which each is followed by those that ran inside it."""

from collections import defaultdict

from .answers.steps import Inside
from .arguments import Filter
from .run_view import RunView


def parent_of(view: RunView, index: int) -> int | None:
    """A log may name a parent that starts later. The tree does not follow that, so it has no circle."""
    parent = view.steps[index].parent
    return parent if parent is not None and 0 <= parent < index else None


def insides(view: RunView) -> dict[int, Inside]:
    """The totals of each step that has others inside it."""
    if view.memo.insides is None:
        found: dict[int, Inside] = defaultdict(lambda: Inside(steps=0, tokens=0, cost=None, errors=0))
        for step in reversed(view.steps):
            parent = parent_of(view, step.index)
            if parent is None:
                continue
            own = Inside(1, view.tokens[step.index], view.costs[step.index], int(step.error is not None))
            _add(found[parent], own)
            if step.index in found:
                _add(found[parent], found[step.index])
        view.memo.insides = dict(found)
    return view.memo.insides


def _add(total: Inside, part: Inside) -> None:
    total.steps += part.steps
    total.tokens += part.tokens
    total.errors += part.errors
    if part.cost is not None:
        total.cost = (total.cost or 0) + part.cost


def places(view: RunView, filter: Filter | None) -> dict[int, int]:
    """The steps that no fold hides, in the order of the tree, each with its place in that order."""
    folds = (filter.fold_all, frozenset(filter.toggled)) if filter else (False, frozenset())
    if view.memo.places is None or view.memo.places[0] != folds:
        fold_all, toggled = folds
        children: dict[int | None, list[int]] = defaultdict(list)
        for index in reversed(range(len(view.steps))):
            children[parent_of(view, index)].append(index)
        found: dict[int, int] = {}
        todo = children[None]
        while todo:
            index = todo.pop()
            found[index] = len(found)
            if index in children and (index in toggled) == fold_all:
                todo += children[index]
        view.memo.places = folds, found
    return view.memo.places[1]


def place_of(view: RunView, filter: Filter | None, index: int) -> int:
    """A step that a fold hides has the place of that fold."""
    shown = places(view, filter)
    at: int | None = min(index, len(view.steps) - 1)
    while at is not None and at >= 0 and at not in shown:
        at = parent_of(view, at)
    return shown.get(at or 0, 0)


def is_reordered(view: RunView) -> bool:
    """Whether the tree's order is not that of time, as when two agents work side by side."""
    return bool(insides(view)) and any(index != place for index, place in places(view, None).items())
