"""What `--break` accepts, and edits to a run that waits at a breakpoint."""

import ast
from collections import ChainMap
from types import CodeType, FrameType

from ..engine.call import Call
from ..engine.operation import Operation
from ..engine.plan import BreakCheck, Breakpoints, matches
from ..errors import EditError, VCRError
from ..state import paths
from ..state.codec.fingerprint import fingerprint
from ..state.values.contents import MISSING
from ..tape.edits import stored_edit
from ..tape.events import EditEvent
from ..traces.roles import RecordedRoles
from . import options as arguments
from .options import Options


def _variables(frames: list[FrameType]) -> ChainMap[str, object]:
    return ChainMap(*(frame.f_locals for frame in frames), *(frame.f_globals for frame in frames))


def _named_or_changed(spec: str) -> BreakCheck:
    try:
        path = paths.parse(spec)
    except EditError:
        path = ()
    seen: list[str] = []

    def check(call: Call, frames: list[FrameType]) -> str | None:
        if matches((spec,), call.name, call.kind):
            return f"--break {spec}"
        if not path or not isinstance(path[0], paths.Attr):
            return None
        value = paths.follow(_variables(frames).get(path[0].name, MISSING), path[1:])
        if value is MISSING:
            return None
        before, seen[:] = list(seen), [fingerprint(value)]
        return f"{spec} has changed." if before and before != seen else None

    return check


def _condition(spec: str, code: CodeType) -> BreakCheck:
    def check(call: Call, frames: list[FrameType]) -> str | None:
        # A request's `messages` is not the agent's variable of that name.
        given = {} if call.json else call.input
        names = {
            **_variables(frames),
            **given,
            "name": call.name,
            "kind": call.kind,
            "input": call.input,
        }
        try:
            return f"{spec} is true." if eval(code, names) else None
        except (NameError, LookupError, AttributeError):
            return None  # about a variable or an argument that this step does not have
        except Exception as error:
            return f"{spec} raised {error!r}."

    return check


def parse(specs: list[str]) -> Breakpoints:
    checks = []
    for spec in specs:
        try:
            tree = ast.parse(spec.strip(), mode="eval")
            tests = any(
                isinstance(node, ast.Compare | ast.BoolOp | ast.Call | ast.Not) for node in ast.walk(tree)
            )
            checks.append(
                _condition(spec, compile(tree, "<--break>", "eval")) if tests else _named_or_changed(spec)
            )
        except (SyntaxError, ValueError, RecursionError) as error:
            if any(mark in spec for mark in "=<>()[]"):
                raise VCRError(
                    f"--break {spec!r} is neither a name, a path nor a condition: {error}."
                ) from None
            checks.append(_named_or_changed(spec))

    def first_reason(call: Call, frames: list[FrameType]) -> str | None:
        # Every check runs, because one that watches a path must see each of its values.
        reasons = [check(call, frames) for check in checks]
        return next(filter(None, reasons), None)

    return Breakpoints(first_reason)


def edit_paused(paused: Operation, options: Options) -> None:
    """The edits become part of the run, so that a replay of it makes them again."""
    run = paused.run
    if options.stubs or options.max_calls is not None or options.max_cost is not None:
        raise EditError(
            "A paused run takes no stubs or caps. Give this call's result with output=, or abort() and fork."
        )
    made = arguments.scheduled(run.log, len(run.log.entries), options, run.reveal)
    if run.plan.tape is None:
        run.plan.roles = RecordedRoles(run.log).all
    with run.monitor.lock:
        for edit in made:
            if edit.kind == "state":
                edit.where.late = True
            run.plan.edits.append(edit)
            run.recorder.write(EditEvent(), stored_edit(edit))
