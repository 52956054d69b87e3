"""Finds where a fork stopped being the recorded run.

Only what came back counts. A request that `system=` has edited is no parting while its reply is the same.
The two runs are walked in step, since `diff` may pair a call with a later twin.
"""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from .. import providers
from ..analysis.comparison import Comparison, NumberedStep
from ..analysis.nesting import overlaps
from ..data.step import Step
from ..data.step_kinds import AGENT, MESSAGE, MODEL
from ..state import fresh
from ..state.compare import differences, same
from ..traces.base import DerivedRun, ReadableRun

_SIDE_BY_SIDE = 64
"""How far ahead a call is sought that may have started in another order."""
_BOOKKEEPING = re.compile(
    r"^(content|tool_calls)$|(^|_)(id|usage|created|tokens|count|duration|cost|fingerprint|metadata|logprobs"
    r"|reasoning|thinking)($|_)"
)


class _InFamily(DerivedRun):
    """A run whose relatives are known. A comparison would otherwise open every fork again for each."""

    def __init__(self, source: ReadableRun, family: Sequence[ReadableRun]) -> None:
        super().__init__(source)
        self._family = family

    def __len__(self) -> int:
        return len(self._source)

    def _step(self, index: int) -> Step:
        return self._source[index]

    def tree(self) -> Sequence[ReadableRun]:
        return self._family


class Recording:
    """A run that its forks are compared with."""

    def __init__(self, run: ReadableRun) -> None:
        self._family = run.tree() if run.parent else [run]
        self._run = _InFamily(run, self._family)
        # What a tool returns follows from the model calls inside it, so those are asked instead.
        self._holders: set[int] = set()
        for step in reversed(list(run)):
            if step.parent is not None and (step.kind == MODEL or step.index in self._holders):
                self._holders.add(step.parent)

    def parting(self, fork: ReadableRun, start: int) -> tuple[int, bool]:
        """The first step that the fork did not repeat, and whether that step was answered otherwise.

        If it was not, the fork made another call there, or none. With no such step it is the run's length.
        """
        comparison = Comparison(self._run, _InFamily(fork, self._family))
        theirs = _calls(comparison.b[start:])
        for ours in _calls(comparison.a[start:]):
            step = ours.step
            twin = _twin(comparison, ours, theirs)
            if twin is None:
                return step.index, False
            other = theirs.pop(twin)
            differs = not {"output", "error"}.isdisjoint(comparison.parts(ours, other))
            if step.kind == MODEL and (differs or _differ_beside_the_text(step, other.step)):
                return step.index, True
            if differs and step.index not in self._holders:
                return step.index, True
        return len(self._run), False


def _calls(steps: list[NumberedStep]) -> list[NumberedStep]:
    """Leaves out what answers nothing, a model call's own plumbing, and a request that was sent again."""
    in_a_model: set[int | None] = set()
    calls = []
    for each in steps:
        step = each.step
        if step.kind == MODEL or (step.kind not in (AGENT, MESSAGE) and step.parent not in in_a_model):
            calls.append(each)
        if step.kind == MODEL or step.parent in in_a_model:
            in_a_model.add(step.index)

    def is_sent_again(at: int) -> bool:
        failed = calls[at].step
        later = (each.step for each in calls[at + 1 : at + _SIDE_BY_SIDE] if each.step.lane == failed.lane)
        again = next(later, None)
        return again is not None and again.name == failed.name and same(again.input, failed.input)

    return [
        each
        for at, each in enumerate(calls)
        if not (each.step.kind == MODEL and each.step.error and "url" in each.step.data and is_sent_again(at))
    ]


def _differ_beside_the_text(a: Step, b: Step) -> bool:
    """A model that is a Python function may return `{"content": ..., "done": True}`, and all of it counts."""
    if providers.named(a.name) or not (a.text or a.tool_calls):
        return False
    ours, theirs = (
        {name: held for name, held in output.items() if not _BOOKKEEPING.search(str(name))}
        if isinstance(output, dict) and "choices" not in output
        else {}
        for output in (a.output, b.output)
    )
    return not all(fresh.is_fresh(change, fresh.ANY_TIME) for change in differences(ours, theirs))


def _twin(comparison: Comparison, ours: NumberedStep, theirs: list[NumberedStep]) -> int | None:
    """The fork's next call, if it has the same name. Of calls side by side, the one that asks the same."""
    lanes: set[str] = set()
    ready = []
    for at, each in enumerate(theirs[:_SIDE_BY_SIDE]):
        step = each.step
        is_next = step.lane not in lanes or overlaps(theirs[0].step, step)
        if is_next and (step.kind, step.name) == (ours.step.kind, ours.step.name):
            ready.append(at)
        lanes.add(step.lane)
    wanted = _asked(comparison, ours)

    def misses(at: int) -> list[bool]:
        return [x != y for x, y in zip(wanted, _asked(comparison, theirs[at]), strict=True)]

    return min(ready, key=misses, default=None)


def _asked(comparison: Comparison, call: NumberedStep) -> tuple[Hashable, ...]:
    """Its last message, which an edit of the prompt or the model leaves alone, and then the rest."""
    levels: Any = comparison.levels(call)
    (_, settings, conversation, _), (_, _, last), *_ = levels
    return last, conversation, settings
