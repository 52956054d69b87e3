"""What is kept of a run between two questions, so that a scrub does not read the run again."""

import math
import sys
from dataclasses import dataclass, field
from functools import lru_cache

from ..analysis import prices
from ..analysis.columns import columns
from ..analysis.diff import Diff
from ..analysis.spend import is_own
from ..data.chat import Message
from ..data.run import Held, Status
from ..data.state import State
from ..data.step import Part, Payloads, Step
from ..errors import StepError, VCRError
from ..state.previews import brief, brief_arguments
from ..traces.base import ReadableRun, RunHolder, readable
from .answers.steps import Inside, Look
from .arguments import Filter
from .run_files import RunFiles, files_of


@dataclass
class Memo:
    """The last result of each slow piece of work. Where that has an argument, the argument comes first."""

    lanes: tuple[list[str], list[int]] | None = None
    matches: tuple[Filter, list[int]] | None = None
    places: tuple[object, dict[int, int]] | None = None
    insides: dict[int, Inside] | None = None
    speakers: list[str] | None = None
    roles: list[str] | None = None
    callers: dict[str, list[Step]] | None = None
    samples: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    messages: dict[int, list[Message]] = field(default_factory=dict)
    """The messages of the last few model calls that were read, by their steps."""
    diff: tuple[tuple[str, int], Diff] | None = None
    """The other run's id and version, and the diff with that run."""


class RunView:
    """A run as it was at the last `refresh`, with each step's cost, tokens and start at hand.

    `whole` is for a page with no kernel behind it: its answers leave nothing to be asked for later.
    """

    def __init__(self, trace: RunHolder | ReadableRun, *, whole: bool = False) -> None:
        self.trace = trace
        """The object that the user holds, which a button forks."""
        self.run = run = readable(trace)
        self.whole = whole
        self.files = files_of(run)
        self.steps: list[Step] = []
        """The run's steps, and after them the held call if no step stands for it."""
        self.costs: list[float | None] = []
        self.partly_priced: set[int] = set()
        """The steps whose cost is missing, or is only a lower bound."""
        self.tokens: list[int] = []
        self.starts: list[float] = []
        """Seconds since `epoch`. A step with no time follows the one before it."""
        self.epoch: float | None = None
        self.version = 0
        """Rises with each refresh that finds a change."""
        self.status: Status = "running"
        self.held: Held | None = None
        self.tags: dict[int, str] = {}
        """A few words that an analysis has put on a step."""
        self.texts: dict[int, str] = {}
        """What a search reads of each step."""
        self.memo = Memo()
        """It is replaced whenever the run changes."""
        self.state_at = lru_cache(maxsize=2)(self._state_at)
        self._run_version: int | None = None
        # The price table takes a second to import, which would slow down a cell that has just started.
        self._may_price = run.status != "running" or len(run) > 0 or "genai_prices" in sys.modules
        self._recorded = 0
        """How many of `steps` are the run's own."""
        self._unfinished: list[int] = []
        self.refresh()

    @property
    def is_imported(self) -> bool:
        """Whether it is a log in another tool's format. That may grow at any time, and change old steps."""
        return bool(self.steps) and self.steps[0].origin == "imported"

    @property
    def may_change(self) -> bool:
        return self.status in ("running", "paused") or self.is_imported

    def trace_of(self, relative: ReadableRun) -> RunHolder | ReadableRun:
        """Another run as the same kind of object that the user holds for this one."""
        if isinstance(self.trace, RunHolder):
            return self.trace._holding(relative)
        return relative

    def refresh(self) -> None:
        if not self.may_change:
            return
        # The status is read first: steps that are read after a final status are final too.
        status, held, count = self.run.status, self.run.blocked, len(self.run)
        run_version = self.run.version
        known = self.status, self.held, self._run_version, self._recorded
        steps_in_flight = self._unfinished and status == "running" and not self.is_imported
        if (status, held, run_version, count) == known and not steps_in_flight:
            return
        self._read_steps(count)
        if held and held.step >= count:
            self._append(Step(count, held.kind, held.name, None, None, "live", _HeldPayloads(held)))
        if not self._may_price and status != "running":
            self._may_price = True
            self.costs = list(map(self._cost, self.steps))
        if self.is_imported:
            self._count_as_stated()
        self.status, self.held, self._run_version, self._recorded = status, held, run_version, count
        self.version += 1
        self.memo = Memo()
        self.state_at.cache_clear()

    def _read_steps(self, count: int) -> None:
        """Reads the new steps, and once more those that had not ended. An imported log is read anew."""
        if self.is_imported:
            self._recorded, self._unfinished, self.epoch, self.texts = 0, [], None, {}
        for column in (self.steps, self.costs, self.tokens, self.starts):
            del column[self._recorded :]
        for index in self._unfinished:
            self.steps[index] = step = self.run[index]
            self.costs[index], self.tokens[index] = self._cost(step), _tokens(step)
            self.texts.pop(index, None)
        self.texts.pop(self._recorded, None)  # a held call may have stood there
        new = range(self._recorded, count)
        for index in new:
            self._append(self.run[index])
        self._unfinished = [i for i in (*self._unfinished, *new) if self.steps[i].duration_s is None]

    def _append(self, step: Step) -> None:
        if step.timestamp is None:
            start = self.end(len(self.steps) - 1) if self.steps else 0.0
        else:
            moment = step.timestamp.timestamp()
            if self.epoch is None:
                self.epoch = moment
            start = max(0.0, moment - self.epoch)
        self.steps.append(step)
        self.starts.append(start)
        self.costs.append(self._cost(step))
        self.tokens.append(_tokens(step))

    def _cost(self, step: Step) -> float | None:
        if not self._may_price or step.origin == "imported":
            return None
        usd, gap = prices.of_step(step)
        if gap:
            self.partly_priced.add(step.index)
        return usd

    def _count_as_stated(self) -> None:
        """A log may state its own costs, and repeat a call's tokens in the spans around it."""
        frame = columns(self.run)
        stated = zip(is_own(frame).tolist(), frame["cost_usd"].tolist(), strict=True)
        for index, (own, cost) in enumerate(stated):
            self.costs[index] = cost if own and not math.isnan(cost) else None
            if not own:
                self.tokens[index] = 0

    def _state_at(self, index: int) -> State:
        return self.run.state_at(index)

    def step(self, index: int) -> Step:
        if not 0 <= index < len(self.steps):
            raise StepError(f"There is no step {index!r}: the run has {len(self.steps)}, counted from 0.")
        return self.steps[index]

    def needed_files(self, index: int) -> RunFiles:
        """For a question about the files just before a step, or at the end of the run."""
        if self.files is None:
            raise VCRError(f"Run {self.run.id} has no files. Record it with --files FOLDER.")
        if index != self._recorded:
            self.step(index)
        return self.files

    def end(self, index: int) -> float:
        return self.starts[index] + (self.steps[index].duration_s or 0.0)

    def look(self, step: Step) -> Look:
        if self.held and step.index == min(self.held.step, self._recorded):
            return "held"
        if step.duration_s is None and self.status in ("running", "paused") and not self.is_imported:
            return "running"
        return step.origin

    def focus(self) -> int:
        """The step that a user wants to see first."""
        run, last = self.run, max(len(self.steps) - 1, 0)
        stop = self.held or run.divergence
        if stop:
            return max(0, min(stop.step, last))
        if self.status in ("error", "interrupted"):
            return next((step.index for step in reversed(self.steps) if step.error), last)
        return min(run.forked_at or 0, last)


def _tokens(step: Step) -> int:
    return (step.usage.input_tokens or 0) + (step.usage.output_tokens or 0)


class _HeldPayloads(Payloads):
    """The payloads of a held call. It has not run, so it has only an input."""

    def __init__(self, held: Held) -> None:
        self._input = held.input

    def payload(self, index: int, part: Part) -> object:
        if part == "preview":
            asked = brief_arguments(self._input) if type(self._input) is dict else brief(self._input)
            return asked, ""
        return {"input": self._input, "data": {}, "messages": [], "tool_calls": []}.get(part)
