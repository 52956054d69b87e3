"""What the views keep of a run between two questions, so that a scrub does not read the run again."""

import math
import sys
from functools import lru_cache
from typing import Any

from ..analysis.columns import columns
from ..analysis.prices import cost_usd
from ..analysis.spend import is_own
from ..data.run import Held
from ..data.state import State
from ..data.step import Part, Payloads, Step
from ..errors import StepError
from ..state.previews import brief, brief_arguments
from ..traces.base import ReadableRun, RunHolder, readable


class RunView:
    """`whole` is for a page with no kernel behind it: nothing is left to be asked for later."""

    def __init__(self, trace: RunHolder | ReadableRun, *, whole: bool = False) -> None:
        self.trace = trace
        """The object that the user holds, which a button forks."""
        self.run = run = readable(trace)
        self.whole = whole
        self.steps: list[Step] = []
        """The run's steps, and after them the held call if no step stands for it."""
        self.costs: list[float | None] = []
        self.tokens: list[int] = []
        self.starts: list[float] = []
        """Seconds since `epoch`. A step with no time follows the one before it."""
        self.epoch: float | None = None
        self.version = 0
        self.status = ""
        self.held: Held | None = None
        self.tags: dict[int, str] = {}
        """A few words that an analysis has put on a step."""
        self.texts: dict[int, str] = {}
        """What a search reads of each step."""
        self.memo: dict[str, tuple[Any, Any]] = {}
        """The last result of each slow question, with its arguments. Emptied when the run grows."""
        self.state_at = lru_cache(maxsize=2)(self._state_at)
        self._edition: int | None = None
        self._priced = run.status != "running" or len(run) > 0 or "genai_prices" in sys.modules
        """The price table takes a second to import, which a cell that has just started must not share."""
        self._recorded = 0
        self._open: list[int] = []
        self.refresh()

    @property
    def is_log(self) -> bool:
        """A log in another tool's format may grow at any time, and its old steps may change then."""
        return bool(self.steps) and self.steps[0].origin == "imported"

    def refresh(self) -> None:
        if self.status not in ("", "running", "paused") and not self.is_log:
            return
        # The status is read first: steps that are read after a final status are final too.
        status, held, count = self.run.status, self.run.blocked, len(self.run)
        edition = self.run.version
        in_flight = self._open and status == "running" and not self.is_log
        if (status, held, edition, count) == (
            self.status,
            self.held,
            self._edition,
            self._recorded,
        ) and not in_flight:
            return
        if self.is_log:
            self._recorded, self._open, self.epoch, self.texts = 0, [], None, {}
        for column in (self.steps, self.costs, self.tokens, self.starts):
            del column[self._recorded :]
        for index in self._open:
            self.steps[index] = step = self.run[index]
            self.costs[index], self.tokens[index] = self._cost(step), _tokens(step)
            self.texts.pop(index, None)
        self.texts.pop(self._recorded, None)
        for index in range(self._recorded, count):
            self._append(self.run[index])
        self._open = [
            i for i in (*self._open, *range(self._recorded, count)) if self.steps[i].duration_s is None
        ]
        if held and held.step >= count:
            self._append(Step(count, held.kind, held.name, None, None, "live", _HeldPayloads(held)))
        if not self._priced and status != "running":
            self._priced = True
            self.costs = list(map(self._cost, self.steps))
        if self.is_log:
            self._count_as_stated()
        self.status, self.held, self._edition, self._recorded = status, held, edition, count
        self.version += 1
        self.memo.clear()
        self.state_at.cache_clear()

    def _append(self, step: Step) -> None:
        if step.timestamp is None:
            start = self.end(len(self.steps) - 1) if self.steps else 0.0
        else:
            moment = step.timestamp.timestamp()
            self.epoch = moment if self.epoch is None else self.epoch
            start = max(0.0, moment - self.epoch)
        self.steps.append(step)
        self.starts.append(start)
        self.costs.append(self._cost(step))
        self.tokens.append(_tokens(step))

    def _cost(self, step: Step) -> float | None:
        if not self._priced or step.origin == "imported":
            return None
        return cost_usd(step.model, step.usage, api=step.name, when=step.timestamp)

    def _count_as_stated(self) -> None:
        """A log may state its own costs, and repeat a call's tokens in the spans around it."""
        frame = columns(self.run)
        stated = zip(is_own(frame).tolist(), frame["cost_usd"].tolist(), strict=True)
        for index, (own, cost) in enumerate(stated):
            self.costs[index] = cost if own and not math.isnan(cost) else None
            self.tokens[index] *= own

    def _state_at(self, index: int) -> State:
        return self.run.state_at(index)

    def step(self, index: int) -> Step:
        if type(index) is not int or not 0 <= index < len(self.steps):
            raise StepError(f"There is no step {index!r}: the run has {len(self.steps)}, counted from 0.")
        return self.steps[index]

    def end(self, index: int) -> float:
        return self.starts[index] + (self.steps[index].duration_s or 0.0)

    def look(self, step: Step) -> str:
        """The step's origin, unless it has not ended."""
        if self.held and step.index == min(self.held.step, self._recorded):
            return "held"
        if step.duration_s is None and self.status in ("running", "paused") and not self.is_log:
            return "running"
        return step.origin

    def focus(self) -> int:
        """The step that a user wants to see first."""
        run, last = self.run, max(len(self.steps) - 1, 0)
        if stop := self.held or run.divergence:
            return max(0, min(stop.step, last))
        if self.status in ("error", "interrupted"):
            return next((step.index for step in reversed(self.steps) if step.error), last)
        return min(run.forked_at or 0, last)


def _tokens(step: Step) -> int:
    return (step.usage.input_tokens or 0) + (step.usage.output_tokens or 0)


class _HeldPayloads(Payloads):
    def __init__(self, held: Held) -> None:
        self._input = held.input

    def payload(self, index: int, part: Part) -> Any:
        if part == "preview":
            return (brief_arguments if type(self._input) is dict else brief)(self._input), ""
        return {"input": self._input, "data": {}, "messages": [], "tool_calls": []}.get(part)
