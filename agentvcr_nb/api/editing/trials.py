"""Tries, sweeps and blames that are started from a step: what each would cost, and what came of it.

Their results were paid for, so the process keeps them, and each view of the run shows them.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

from msgspec import Meta

from ...analysis import prices
from ...data.bill import bill_of
from ...data.step import Retry, Step
from ...data.step_kinds import MODEL, TOOL
from ...errors import EditError, VCRError
from ...session import session
from ...state.previews import clip
from ...traces.recorded import RecordedRun
from ..answers.playground import Estimate, PassRate, Trial, TrialKind, TriedReply
from ..run_view import RunView
from ..values import LONGEST
from ..wire import Wire, cut, explain
from . import landing, prompts, python
from .drafted_fork import DraftedFork
from .drafts import plan_typed
from .message_places import parts_of
from .typed import Typed

MOST_TRIES = 8
_KEPT = 100
_MARGIN = 2
"""A cap is this many times the estimate, since a fork may take more turns than the recording."""
_OF_A_TRY = ("model", "system", "params", "input", "force")
_OF_ALL_FORKS = ("stubs", "rerun", "reuse", "sandbox", "force")
_CAPS = ("max_calls", "max_cost")

CheckKind = Annotated[Literal["ok", "has", "lacks", "calls", "avoids", "function"], Meta(title="CheckKind")]


class TrialChoice(Wire):
    """What the user has chosen for a trial."""

    kind: TrialKind
    n: Annotated[int, Meta(ge=1, le=1000)]
    """The tries, the forks of each variant of a sweep, or the most forks of a blame."""
    check: CheckKind = "ok"
    """What a good run does: it ends well, its result has or lacks the `text`, it calls or avoids the tool
    of that name, or the notebook's function of that name is true of it."""
    text: str = ""
    stubbed: bool = False
    """Gives a new call of an unsafe tool that tool's recorded result."""
    max_calls: Annotated[int, Meta(ge=1)] | None = None
    """None takes the cap that the estimate gives."""


@runtime_checkable
class Experimenting(Protocol):
    """What sweeps and blames need of a `Trace`."""

    def sweep(self, at: int, variants: object, **options: object) -> Any: ...

    def blame(self, check: object, **options: object) -> Any: ...

    def _check(self, at: int, **options: object) -> None: ...


@dataclass
class KeptTrial:
    """A trial, with what a fork from one of its replies needs."""

    run: str
    typed: Typed
    shown: Trial
    outputs: list[dict[str, Any]] = field(default_factory=list)


class _Kept:
    def __init__(self) -> None:
        self.trials: deque[KeptTrial] = deque(maxlen=_KEPT)
        self.numbers = count(1)


_kept = session.part(_Kept)


def kept_at(view: RunView, index: int) -> list[KeptTrial]:
    """The newest first."""
    return [each for each in list(_kept.trials)[::-1] if (each.run, each.typed.index) == (view.run.id, index)]


@dataclass(frozen=True)
class PlannedTrial:
    """A trial that has been checked, and has not started."""

    view: RunView
    typed: Typed
    choice: TrialChoice
    fork: DraftedFork
    estimate: Estimate
    work: Callable[[KeptTrial, Callable[[], None]], None]
    anyway: bool = False

    def confirm(self) -> str | None:
        """As `Action.confirm`."""
        found = landing.doubt(self.view, self.typed.index, self.fork)
        return None if self.anyway else found

    def run(self, progressed: Callable[[], None]) -> None:
        """What ends it early is kept as its `problem`, beside the results that it has by then."""
        kind, planned = self.choice.kind, self.choice.n
        if kind == "sweep" and self.fork.changes:
            planned *= 2
        shown = Trial(next(_kept.numbers), kind, self.fork.changes, self.estimate.code, planned, [], [], [])
        kept, shown.running = KeptTrial(self.view.run.id, self.typed, shown), True
        _kept.trials.append(kept)
        try:
            progressed()
            self.work(kept, progressed)
        except KeyboardInterrupt:
            shown.problem = "It was interrupted. A call that was cut off is not counted."
        except Exception as error:
            shown.problem = explain(error)
        finally:
            shown.running = False


def plan(view: RunView, label: str, typed: Typed, choice: TrialChoice) -> PlannedTrial:
    fork = plan_typed(view, typed, label, one_call=choice.kind == "try")
    if fork.problems:
        raise EditError(fork.problems[0].text)
    if choice.kind == "try":
        return _plan_tries(view, label, typed, choice, fork)
    return _plan_forks(view, label, typed, choice, fork)


def _cost(view: RunView, step: Step, fork: DraftedFork) -> float | None:
    """What a recorded call would cost with the fork's model."""
    model = fork.options.get("model")
    if isinstance(model, str) and fork.options.get("role") in (None, step.role):
        return prices.cost_usd(model, step.usage, api=step.name)
    return None if step.index in view.partly_priced else view.costs[step.index]


# Tries.


def _plan_tries(
    view: RunView, label: str, typed: Typed, choice: TrialChoice, fork: DraftedFork
) -> PlannedTrial:
    step, n = prompts.model_step(view, typed.index), choice.n
    if view.look(step) in ("held", "running"):
        raise VCRError(f"Step {step.index} has not ended, so it cannot be sent again.")
    if n > MOST_TRIES:
        raise EditError(f"Try sends a call up to {MOST_TRIES} times. A sweep makes more.")
    for name in ("state", "files", "output", "seed"):
        if name in fork.options:
            raise EditError(
                f"Try sends only this call, so it cannot apply the edit of the {name}. A fork can."
            )
    options: dict[str, Any] = {name: fork.options[name] for name in _OF_A_TRY if name in fork.options}
    arguments = [f"{name}={fork.code[name]}" for name in options]
    if not view.is_imported:
        options["client"] = view.trace
        arguments.append(f"client={label}")
    call = f"{label}[{step.index}].retry({', '.join(arguments)})"
    line = f"again = {call}" if n == 1 else f"again = [{call} for _ in range({n})]"

    def work(kept: KeptTrial, progressed: Callable[[], None]) -> None:
        for _ in range(n):
            began = time.perf_counter()
            again = step.retry(**options)
            _keep_reply(kept, again, time.perf_counter() - began)
            progressed()

    each = _cost(view, step, fork)
    estimate = Estimate(n, None if each is None else each * n, n, None, python.script([line]), [])
    return PlannedTrial(view, typed, choice, fork, estimate, work)


def _keep_reply(kept: KeptTrial, again: Retry, duration: float) -> None:
    step, reply, shown = again.step, again.after, kept.shown
    model, url = again.request.get("model") or step.model, step.data.get("url")
    bill = bill_of(url, model, reply.model, again.output, cut=False) if isinstance(url, str) else None
    cost = prices.price(model, reply.usage, step.name, bill).usd
    text, *arguments = parts_of({"role": "assistant", "content": reply.text, "tool_calls": reply.tool_calls})
    calls = [(clip(c["name"]), cut(a, LONGEST)) for c, a in zip(reply.tool_calls, arguments, strict=True)]
    kept.outputs.append(again.output)
    shown.replies.append(
        TriedReply(cut(text, LONGEST), calls, again.same, reply.usage.output_tokens, cost, duration)
    )
    shown.done = shown.calls = len(shown.replies)
    shown.notes = list(dict.fromkeys([*shown.notes, *(cut(each, 500) for each in again.warnings)]))
    if cost is not None:
        shown.cost = (shown.cost or 0) + cost


# Sweeps and blames.


def _plan_forks(
    view: RunView, label: str, typed: Typed, choice: TrialChoice, fork: DraftedFork
) -> PlannedTrial:
    trace, index, is_sweep = view.trace, typed.index, choice.kind == "sweep"
    if not isinstance(trace, Experimenting) or view.is_imported:
        raise VCRError(f"Run {view.run.id} is only for looking at, and cannot be forked.")
    if view.status in ("running", "paused"):
        raise VCRError(f"The run is {view.status}. A {choice.kind} needs a run that has ended.")
    for name in fork.options.keys() & {"allow", *_CAPS}:
        raise EditError(f"A {choice.kind} takes no {name}= from Options. Discard it there.")
    trace._check(index, **fork.options)
    unsafe = _unsafe_tools(view, index if is_sweep else 0)
    if choice.stubbed and unsafe:
        stubs = ", ".join(f"{name!r}: {label}[{step.index}].output" for name, step in unsafe.items())
        fork.set_once("stubs", {name: step.output for name, step in unsafe.items()}, "{" + stubs + "}")
    check, check_code = _check(choice)
    call = DraftedFork()
    own = [name for name in fork.options if name not in _OF_ALL_FORKS]
    if is_sweep:
        call.set("n", choice.n)
        calls, cost = _spend_from(view, index, DraftedFork())
        if own:
            more, extra = _spend_from(view, index, fork)
            calls, cost = calls + more, None if cost is None or extra is None else cost + extra
    else:
        for name in set(own) - {"model", "system", "params", "role"}:
            raise EditError(f"Blame forks many steps, so it cannot apply the edit of this step's {name}.")
        call.set("max_forks", choice.n)
        if (role := view.step(index).role) and "role" not in own:
            call.set("role", role)
        # Its forks start anywhere in the run, and so half way on average.
        whole, cost = _spend_from(view, 0, fork)
        calls, cost = (whole + 1) / 2, cost and cost * (whole + 1) / 2 / whole
    for name in fork.options:
        if name in _OF_ALL_FORKS or not is_sweep:
            call.set(name, fork.options[name], fork.code[name])
    estimate = _estimate(math.ceil(calls * choice.n), cost and cost * choice.n, choice.max_calls)
    call.set("max_calls", estimate.max_calls)
    if estimate.max_cost:
        call.set("max_cost", estimate.max_cost)
    call.set("workers", 1)  # the kernel has the agent's clients, and a worker may not
    arguments = ", ".join(call.arguments())
    if is_sweep:
        variants = {"edited": {name: fork.options[name] for name in own}} if own else None
        edits = ", ".join(f"{name!r}: {fork.code[name]}" for name in own)
        leading = f"{index}, {{'edited': {{{edits}}}}}" if own else str(index)
        line = f"swept = {label}.sweep({leading}, check={check_code}, {arguments})"
    else:
        line = f"found = {label}.blame({check_code}, {arguments})"
    estimate.code, estimate.unsafe = python.script([*fork.before, line]), list(map(clip, unsafe))

    def work(kept: KeptTrial, progressed: Callable[[], None]) -> None:
        def counting(branch: Any) -> object:
            if branch.id != view.run.id:
                kept.shown.done += 1
                progressed()
            return check(branch)

        if is_sweep:
            _keep_sweep(
                kept.shown, trace.sweep(index, variants, check=counting, progress=False, **call.options)
            )
        else:
            _keep_finding(kept.shown, trace.blame(counting, progress=False, **call.options))

    return PlannedTrial(view, typed, choice, fork, estimate, work)


def _unsafe_tools(view: RunView, start: int) -> dict[str, Step]:
    """Each with its first call from `start` on that has a result."""
    found: dict[str, Step] = {}
    for entry in view.run.log.entries[start:] if isinstance(view.run, RecordedRun) else ():
        if entry.kind == TOOL and entry.head.unsafe and entry.succeeded:
            found.setdefault(entry.name, view.steps[entry.index])
    return found


def _spend_from(view: RunView, start: int, fork: DraftedFork) -> tuple[float, float | None]:
    """The model calls of one fork, and their cost."""
    costs = [_cost(view, step, fork) for step in view.steps[start:] if step.kind == MODEL]
    return len(costs), None if None in costs else sum(filter(None, costs))


def _estimate(calls: int, cost: float | None, cap: int | None) -> Estimate:
    max_calls, max_cost = cap or max(calls * _MARGIN, 1), None
    if cost:
        at_the_cap = cost * max(max_calls / calls, _MARGIN)
        digits = 1 - math.floor(math.log10(at_the_cap))
        max_cost = round(math.ceil(at_the_cap * 10**digits) / 10**digits, max(digits, 0))
    return Estimate(calls, cost, max_calls, max_cost, "", [])


def _check(choice: TrialChoice) -> tuple[Callable[[Any], object], str]:
    """The function that is true of a good run, and Python for it. Nothing that was typed is evaluated."""
    text = choice.text
    if choice.check == "ok":
        return lambda t: t.status == "ok", "lambda t: t.status == 'ok'"
    if not text:
        raise EditError("Say what a good run is.")
    match choice.check:
        case "has":
            return lambda t: text in str(t.result), f"lambda t: {text!r} in str(t.result)"
        case "lacks":
            code = f"lambda t: t.status == 'ok' and {text!r} not in str(t.result)"
            return lambda t: t.status == "ok" and text not in str(t.result), code
        case "calls":
            return lambda t: any(s.name == text for s in t), f"lambda t: any(s.name == {text!r} for s in t)"
        case "avoids":
            return lambda t: all(s.name != text for s in t), f"lambda t: all(s.name != {text!r} for s in t)"
    function = python.notebook_variables().get(text)
    if not callable(function):
        raise EditError(f"The notebook has no function named {clip(text, 60)}.")
    return function, text


def _rates(table: Any, forks: Any, column: str, wording: str) -> list[PassRate]:
    rates = []
    for key, row in table.to_dict("index").items():
        ids = forks["id"][forks[column] == key].tolist()
        if ids:
            low, high = (None if math.isnan(row[end]) else float(row[end]) for end in ("ci_low", "ci_high"))
            passed, failed, blocked = (int(row[name]) for name in ("passed", "failed", "blocked"))
            rates.append(PassRate(wording.format(key), passed, failed, blocked, low, high, ids[-1]))
    return rates


def _keep_spend(shown: Trial, result: Any) -> None:
    shown.done, shown.calls, shown.cost = len(result.forks), result.spent.calls, result.spent.cost_usd
    shown.notes = [cut(note, 500) for note in result.notes]


def _keep_sweep(shown: Trial, swept: Any) -> None:
    _keep_spend(shown, swept)
    shown.rates = _rates(swept.df, swept.forks, "variant", "{}")


def _keep_finding(shown: Trial, found: Any) -> None:
    _keep_spend(shown, found)
    shown.rates = _rates(found.df.set_index("step"), found.forks, "at", "from step {}")
    shown.verdict = cut(repr(found).partition("\n")[0], 1000)
    shown.blamed = found.step.index if found.step else None
