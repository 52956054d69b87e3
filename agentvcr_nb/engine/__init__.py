"""Runs a program, and serves, decides about and records its calls. It knows no SDK and no IPython.

These names are all that an adapter may import of it. `Scope` is the way to the run.
"""

from .call import Arguments, Call, ModelTurn, Outcome, OutcomeSummary
from .calls.findings import Finding
from .calls.nondeterminism import (
    as_taped,
    ask,
    asleep,
    atimed_out,
    draw,
    is_taped,
    sleep,
    tape_also,
    timed_out,
)
from .calls.streams import LastEvent
from .calls.ticket import AnsweredCall, RunningCall
from .concurrency.workers import finished_at
from .edits.shown_variables import ShownVariables
from .exceptions import tidy
from .guard.connections import Peer, at_the_end, may_listen
from .guard.effects import check_effect
from .guard.housekeeping import housekeeping, is_housekeeping_request
from .guard.own_servers import is_own_port
from .guard.watching import watch_effects
from .hooks.imports import when_imported
from .hooks.patches import Hook, Patches
from .hooks.subclasses import wrap_everywhere
from .hooks.swap import swap
from .scope import Scope, current, described, describing, land_edits, traceparent_of_a_message, unrecorded
from .stop import Stop
from .threads import carry_into_threads
from .tools.commands import tape_commands
from .tools.functions import Callee, as_arguments, by_name, innermost
from .tools.statements import tape_statements

__all__ = [
    "AnsweredCall",
    "Arguments",
    "Call",
    "Callee",
    "Finding",
    "Hook",
    "LastEvent",
    "ModelTurn",
    "Outcome",
    "OutcomeSummary",
    "Patches",
    "Peer",
    "RunningCall",
    "Scope",
    "ShownVariables",
    "Stop",
    "as_arguments",
    "as_taped",
    "ask",
    "asleep",
    "at_the_end",
    "atimed_out",
    "by_name",
    "carry_into_threads",
    "check_effect",
    "current",
    "described",
    "describing",
    "draw",
    "finished_at",
    "housekeeping",
    "innermost",
    "is_housekeeping_request",
    "is_own_port",
    "is_taped",
    "land_edits",
    "may_listen",
    "sleep",
    "swap",
    "tape_also",
    "tape_commands",
    "tape_statements",
    "tidy",
    "timed_out",
    "traceparent_of_a_message",
    "unrecorded",
    "watch_effects",
    "when_imported",
    "wrap_everywhere",
]
