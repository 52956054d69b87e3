"""Replays a run up to a step with some state edits, and stops before that step. Nothing is sent or stored.

Whether an edit reaches a call depends on the agent's code, so only running that code can tell.
"""

import contextlib
import io
import warnings
from dataclasses import replace
from types import FrameType

from ..data.chat import Reply
from ..data.step import Retry, Step
from ..engine.call import Call
from ..engine.modes import Strictness
from ..engine.plan import Breakpoints
from ..engine.stop import Latch
from ..errors import VCRError, VCRWarning
from ..runner import launch, options, planning
from ..state.codec.decode import as_recorded
from ..traces.base import RunHolder, readable
from ..traces.recorded import RecordedRun


def rehearse(trace: RunHolder, step: Step, edited_at: int, edits: options.Options) -> Retry:
    """`request` is the call's input as the agent makes it, and `same` whether that is the recorded call.

    The edits are made at that step or at an earlier one. All calls in between get their recorded answers.
    `warnings` names the edits that did not land. If the replay does not come to the step, all are empty.
    """
    run = readable(trace)
    if not isinstance(run, RecordedRun):
        raise VCRError(f"Run {run.id} has no code to run again.")
    recorded = options.step_at(run.log, step.index)
    found = Retry(step, Reply(), Reply(), {}, {}, [], same=False)

    def stop_before(call: Call, _frames: list[FrameType]) -> None:
        nonlocal found
        is_due = len(started.run.log.entries) == step.index
        if recorded and is_due:
            missed = [e for e in plan.edits if e.kind == "state" and not (e.inherited or e.landed)]
            found = replace(
                found,
                request=as_recorded(call.input),
                same=started.run.describe(call).key == recorded.asked,
                warnings=[
                    f"The edit of {edit.path} cannot land: when the agent is run again, that path never has "
                    f"its recorded value before step {edited_at}."
                    for edit in missed
                ],
            )
        started.run.control.stop(Latch("interrupted"))

    # Calls that were in flight beside the step are served, or else held.
    program, plan = planning.fork(run.log, edited_at, replace(edits, reuse=("*",), max_calls=0))
    plan.store, plan.breaks = None, Breakpoints(stop_before)
    if edited_at < step.index:
        plan.at, plan.strictness = step.index, Strictness.BY_NAME
    with (
        warnings.catch_warnings(action="ignore", category=VCRWarning),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        started = launch.begin(program, plan)
        try:
            started.start()
        except KeyboardInterrupt as interrupt:
            started.interrupted(interrupt)
            raise
    if isinstance(started.error, KeyboardInterrupt) and not started.served_its_error():
        raise started.error
    return found
