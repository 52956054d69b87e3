"""Puts the variables back to where a recording started."""

import functools
import os
from collections.abc import Iterator
from typing import Any

from ...data.state import Handle
from ...secrets.vault import MASK, vault
from ...state import paths
from ...state.codec.decode import Builder
from ...state.codec.heap import ROOT, Nodes, entries
from ...state.compare import differences, same
from ...state.restoring.restorer import Restorer, drop_what_the_run_made
from ...state.restoring.undo import Undo
from ...state.tracking.bytecode import assigned_first
from ...tape.log import Log
from .. import live_objects
from ..plan import Plan
from ..program import Program
from ..replay.divergence import as_recorded
from ..run import revealer


def rewind(program: Program, plan: Plan, tape: Log, undo: Undo) -> list[str]:
    """Gives warnings for the run."""
    vault.learn_environment(os.environ)
    undo.later(functools.partial(_set_environment, dict(os.environ)))
    own = assigned_first(program.codes)
    with tape.lock:
        end = dict(tape.nodes(len(tape.events.heads) - 1))
        start = tape.nodes(0)
        edited = {paths.render(paths.parse(edit.path)[:1]) for edit in plan.edits if edit.kind == "state"}
        changed = [] if plan.at is None else list(_changed_since(tape, start, end, program, own | edited))
        restorer = Restorer(start, tape.events.text, revealer(plan), live_objects.of(tape.id), undo)
        restorer.learn_secrets(program.variables)
        restorer.variables(program.variables, own)
        if program.call:
            program.call = restorer.call(program.call)
        drop_what_the_run_made(start, end, program.variables, undo)
    return [
        f"{path} has changed since the recording. This run uses the recorded value"
        f"{', and the notebook keeps that' * plan.keep}. To use another, pass state={{{path!r}: ...}}."
        for path in changed[:5]
    ]


def _set_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in wanted.items() if os.environ.get(name) != value})


def variables(log: Log, nodes: Nodes, module: str) -> dict[str, Any]:
    builder = Builder(nodes, log.events.text, log.trusted)
    names = entries(nodes, entries(nodes, entries(nodes, ROOT)["spaces"]).get(module))
    return {name: builder.build(value) for name, value in names.items()}


def _changed_since(log: Log, start: Nodes, end: Nodes, program: Program, skip: set[str]) -> Iterator[str]:
    """Settings that the user has changed, and may expect to take effect: the run itself only read them."""
    module = program.variables.get("__name__", "__main__")
    first, last = variables(log, start, module), variables(log, end, module)
    for name, value in first.items():
        read_only = name in last and name not in skip and same(value, last[name])
        if read_only and name in program.variables and not isinstance(value, Handle):
            for change in differences(value, as_recorded(program.variables[name]), name):
                if not isinstance(change.before, Handle) and not MASK.search(str(change.before)):
                    yield change.path
                    break
