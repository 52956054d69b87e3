"""Sees which variables the code names that the agent hands to `exec` or `eval`."""

import sys
from types import CodeType, FrameType

from ...state.tracking.bytecode import names_in
from ...state.values.usercode import PACKAGE, is_user_namespace
from .. import context as contexts
from ..hooks import call_events
from ..run import run_of

_MAKE_CODE = {
    PACKAGE,
    "importlib",
    "_frozen_importlib",
    "dataclasses",
    "collections",
    "typing",
    "annotationlib",
}
"""These run modules, methods and annotations, and nothing that the agent wrote."""


def executes(code: object, caller: FrameType) -> None:
    """The audit event does not say in which namespace the code will run. Its frame does."""
    context = contexts.current()
    is_the_agents = is_user_namespace(caller.f_globals) or (context is not None and context.in_call)
    if context is None or type(code) is not CodeType or not is_the_agents:
        return
    if str(caller.f_globals.get("__name__")).partition(".")[0] in _MAKE_CODE:
        return
    run = run_of(context)

    def note(table: dict[str, object]) -> None:
        is_a_module = table is getattr(sys.modules.get(str(table.get("__name__"))), "__dict__", None)
        is_followed = is_user_namespace(table) and (is_a_module or table is caller.f_globals)
        with contexts.within(None), run.monitor.lock, run.recorder.shield("follow the code given to exec"):
            if (names := names_in(code).variables) and (is_followed or is_user_namespace(caller.f_globals)):
                run.recorder.executes(table if is_followed else None, names)

    if not call_events.at_the_start_of(code, lambda frame: note(frame.f_globals)):
        note(caller.f_globals)
