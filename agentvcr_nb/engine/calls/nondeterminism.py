"""Tapes what the user's own code draws from the clock, from chance and from `input()`, and orders its sleeps.

Libraries draw a different number of ids and times on each run, so theirs are left alone,
except for the ids that reach a model.
"""

import asyncio
import random
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from types import FrameType
from typing import TypeVar, cast
from uuid import UUID

from ...data.run import Divergence
from ...secrets.vault import vault
from ...settings import settings
from ...state.codec.encode import document
from ...state.values.contents import MISSING
from ...state.values.usercode import PACKAGE, is_hook, is_user_frame
from ...tape.bodies import Draw
from ..context import Context, current, within
from ..run import run_of
from .library_ids import LibraryIds

T = TypeVar("T")
_PASSED_THROUGH = {PACKAGE, "random", "uuid", "pydantic"}
"""These draw on behalf of their caller. Pydantic calls the user's default factories."""
_also: set[str] = set()


def tape_also(*modules: str) -> None:
    """Tapes what these modules draw too. It is for a framework that puts such values into its prompts."""
    _also.update(modules)


def _caller() -> tuple[Context, FrameType] | None:
    """The context, and the frame that draws, if a run is active."""
    context = current()
    if context is None or run_of(context).recorder.ended:
        return None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PASSED_THROUGH and not is_hook(frame.f_code):
            return context, frame
        frame = frame.f_back
    return None


def _is_always_taped(frame: FrameType) -> bool:
    return is_user_frame(frame) or frame.f_globals.get("__name__") in _also


def _drawer() -> tuple[Context, str] | None:
    """The context, and the name of the function that draws, if its draws are taped."""
    found = _caller()
    return (found[0], found[1].f_code.co_qualname) if found and _is_always_taped(found[1]) else None


def is_taped() -> bool:
    """Whether a value that the calling code drew now would be taped."""
    return _drawer() is not None


def _from_tape(context: Context, key: str) -> object:
    """`MISSING` where there is none. A call that really runs gets the real time, and ids of its own."""
    run = run_of(context)
    with within(None), run.monitor.lock:
        return MISSING if context.in_call else run.draws.take(context.recorded, key)


def _keep(context: Context, key: str, value: object) -> None:
    recorder = run_of(context).recorder
    with within(None), recorder.lock, recorder.shield("record a value that was drawn"):
        recorder.draws.append(drawn := Draw(context.parent, key, document(value)))
        if context.suspect:
            context.suspect.has_drawn(drawn)


def draw(what: str, real: Callable[[], T], seeded: Callable[[random.Random], T] | None = None) -> T:
    """The taped value, or else a new one. `seeded` makes it from the generator of a run that has a seed."""
    if (found := _caller()) is None:
        return real()
    context, frame = found
    draws, key = run_of(context).draws, f"{context.lane} {frame.f_code.co_qualname} {what}"
    if not _is_always_taped(frame):
        value = real()
        if isinstance(value, UUID) and not context.in_call:
            return cast(T, _of_a_library(context, f"{key} in {frame.f_globals.get('__name__')}", value))
        return value
    # It is drawn in any case, so that the generator is where it would be when the tape runs out.
    with within(None):
        value = real()
        generator = draws.generator(context.lane) if seeded else None
        if seeded and generator:
            value = seeded(generator)
    taped = _from_tape(context, key)
    if taped is not MISSING and not (generator and draws.is_reseeded()):
        value = cast(T, taped)
    _keep(context, key, value)
    return value


def _of_a_library(context: Context, key: str, value: UUID) -> object:
    if (taped := _from_tape(context, key)) is not MISSING:
        _keep(context, key, taped)
        return taped
    run = run_of(context)
    with run.monitor.lock:
        run.local(LibraryIds).add(context, key, value)
    return value


def as_taped(what: str, value: T) -> T:
    """Tapes a value that a library has drawn in any lane, and gives the recorded one where there is one."""
    context = current()
    if context is None or run_of(context).recorder.ended:
        return value
    if (taped := _from_tape(context, f" {what}")) is not MISSING:
        value = cast(T, taped)
    _keep(context, f" {what}", value)
    return value


def ask(prompt: object, real: Callable[[], str]) -> object:
    """For `input()`. An answer is served only to the question that it was given to."""
    if (found := _drawer()) is None:
        return real()
    context, function = found
    run, question = run_of(context), f"{function} input {prompt}"
    answer = _from_tape(context, f"{context.lane} {vault.mask(question)}")
    run.control.check()
    if run.player and run.boundary and run.player.reached:
        # A "yes" was to what the agent had done then, which need not show in the prompt.
        if any(not edit.inherited for edit in run.plan.edits) or run.boundary.calls or run.ledger.differed:
            answer = MISSING
    elif run.player and answer is MISSING and not run.is_past_prefix() and not context.in_call:
        hint = "The recording has no answer to this question. To be asked, fork at this step."
        with within(None), run.monitor.lock:
            run.player.diverge(
                Divergence(len(run.log.entries), "input()", "another question", repr(prompt), hint)
            )
    if answer is MISSING:
        with within(None):
            answer = real()
        if isinstance(answer, str):
            vault.named("_".join(str(prompt).split()), answer)
    _keep(context, f"{context.lane} {vault.mask(question)}", answer)
    return answer


def _sleeper(seconds: object) -> Context | None:
    """The context, if the sleep has a place in the order of the run."""
    context = current()
    counts = isinstance(seconds, int | float) and seconds > 0
    return context if context and counts and not context.in_call else None


def sleep(seconds: float, real: Callable[[float], None]) -> None:
    """Before the fork point, a sleep waits for its turn and not for the time."""
    __tracebackhide__ = True
    if (context := _sleeper(seconds)) is None:
        return real(seconds)
    run = run_of(context)
    if not (run.player and run.monitor.drive(run.order.sleep(context))):
        real(seconds)
        run.order.woke(context)


def _waiter() -> Context | None:
    """The context, if the user's own code has waited. Format 1 has no such moments."""
    context = found[0] if (found := _drawer()) else None
    return context if context and not context.in_call and run_of(context).plan.matching > 1 else None


def timed_out() -> None:
    """A wait has run out. That is a moment, so in a replay the step that it waited for ends only after it."""
    if context := _waiter():
        run = run_of(context)
        if not (run.player and run.monitor.drive(run.order.sleep(context))):
            run.order.woke(context)


async def atimed_out() -> None:
    if context := _waiter():
        run = run_of(context)
        if run.player is None or not (await run.monitor.adrive(run.order.sleep(context))):
            run.order.woke(context)


class _Sleeps(Counter[tuple[int | None, str]]):
    """How many async sleeps each lane has begun, in each step."""


async def asleep(seconds: float, real: Callable[[float], Awaitable[T]]) -> T:
    """A sleep that a timeout cut short is taped. Before the fork point it waits to be cut short again."""
    if (context := _sleeper(seconds)) is None:
        return await real(seconds)
    run = run_of(context)
    begun = run.local(_Sleeps)
    begun[context.recorded, context.lane] += 1
    key = f"{context.lane} cut sleep {begun[context.recorded, context.lane]}"
    try:
        if run.player and not run.player.reached and _from_tape(context, key) is not MISSING:
            run.player.prefix.arrived(context.lane)
            await real(settings.patience_s + (run.player.prefix.log.row.duration_s or 0))
        if run.player is not None and await run.monitor.adrive(run.order.sleep(context)):
            return await real(0)
        result = await real(seconds)
    except asyncio.CancelledError:
        if not run.control.latch and not run.recorder.ended:
            _keep(context, key, True)
        raise
    run.order.woke(context)
    return result
