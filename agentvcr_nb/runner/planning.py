"""Turns "replay this", "fork here" and "go on" into a program and a plan."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from typing import Any

from ..analysis.prices import cost_usd
from ..data.run import RunLike
from ..engine import stored_plan
from ..engine.boundary.imported import ImportedAnswers
from ..engine.plan import Plan, matches
from ..engine.program import Program
from ..engine.run import revealer
from ..errors import EditError, VCRError
from ..secrets.vault import MASK, vault
from ..state.codec.encode import document
from ..store import locate
from ..tape.edits import edits_of
from ..tape.log import Entry, Log
from ..traces import catalog
from . import options as arguments
from . import programs
from .options import Options

PlannedRun = tuple[Program, Plan]


def _check_ready(log: Log, trust: bool) -> None:
    catalog.refresh(log)
    catalog.check_runnable(log)
    if log.row.status == "running":
        raise VCRError(f"Run {log.id} is still running. Wait for it to end, or interrupt it.")
    log.trust = log.trust or trust
    if not log.trusted():
        code = textwrap.indent(programs.shown(log).rstrip(), "    ")
        raise VCRError(
            f"Run {log.id} was recorded by someone else, or changed after it was signed. Running it again "
            f"would rebuild its objects, which can run any code, and then run:\n\n{code}\n\n"
            "If you trust where it came from, pass trust=True."
        )


def _learn_secrets() -> None:
    """A new process knows no secret yet. Those in the environment and the variables undo their masks."""
    vault.learn_environment(os.environ)
    if ip := programs.shell():
        document({name: value for name, value in list(ip.user_ns.items()) if type(value) is str})
        for source in ip.user_ns.get("In", [])[-200:]:
            vault.learn_source(source)


def _base(log: Log, at: int | None, options: Options) -> Plan:
    """What any run of this tape has: the tape's own edits and stubs, and this run's permissions."""
    _check_ready(log, options.trust)
    _learn_secrets()
    store = catalog.store_for(log) if at is not None else None
    # The branches of a file's run are kept in the store, so that is where its tree is from now on.
    log.home = store or log.home
    known: dict[str, Log] = {}
    plan = Plan(
        store,
        made_by="fork",
        tools=log.body(0)["tools"],
        tape=log,
        imported=_imported(log),
        parent=log.id if log.events.source else log.row.parent,
        at=at,
        allow=options.allow,
        rerun=options.rerun,
        skip={(run, index) for run, index in [*log.begin.get("skip", ()), *log.finish.get("skip", ())]},
        max_calls=options.max_calls,
        max_cost=options.max_cost,
        price=lambda model, usage, api: cost_usd(model, usage, api=api),
        secrets=options.secrets or {},
        tree=lambda: _with_effects(log, known),
        foreign=bool(log.begin.get("foreign")) or not log.events.signed_by_user(),
        keep=False,
        restore=True,
    )
    check_allow(plan)
    reveal = revealer(plan)
    plan.edits = edits_of(log, reveal)
    plan.stubs = {**stored_plan.stubs(log, reveal), **(options.stubs or {})}
    return plan


def _imported(log: Log) -> ImportedAnswers | None:
    if not (stored := log.body(0).get("imported")):
        return None
    from .imported import answers

    return answers.inherited(stored)


def _with_effects(log: Log, known: dict[str, Log]) -> list[Log]:
    found = catalog.related(log, lambda row: row.effects > 0, known)
    for other in found:
        other.trust = other.trust or log.trust
    return found


def replay(log: Log, options: Options) -> PlannedRun:
    plan = _base(log, None, options)
    return programs.stored(log, revealer(plan)), plan


def fork(log: Log, at: int, options: Options, program: Program | None = None) -> PlannedRun:
    """With a program, that runs in place of the recorded one."""
    plan = _base(log, at, options)
    reveal = revealer(plan)
    made = arguments.scheduled(log, at, options, reveal)
    if any(edit.kind == "input" for edit in made) or options.approve or options.rerun:
        plan.edits = [edit for edit in plan.edits if (edit.at, edit.kind) != (at, "output")]
    if program:
        plan.loose = True
        made.append(arguments.edit(at, "code", "", programs.shown(log), program.spec["source"]))
    plan.edits += made
    if options.approve:
        plan.approve = _held(log, at).head
        _approve_as_edited(plan, made)
    return program or programs.stored(log, reveal), plan


def _approve_as_edited(plan: Plan, made: list[Any]) -> None:
    """Who edits the held call's input and approves it means the call as edited."""
    if plan.approve and any(edit.kind == "input" for edit in made):
        plan.approve = {
            **plan.approve,
            "key": None,
            "asked": plan.approve.get("asked") or plan.approve["key"],
        }


def _held(log: Log, at: int) -> Entry:
    step = arguments.step_at(log, at)
    if step is None or (step is not log.held and step.settled and at not in log.finish.get("failed", ())):
        raise EditError(
            f"approve=True runs a call that is held, and run {log.id} has none at step {at}. "
            "Use allow=[name] for a new call, or rerun=[name] to repeat a recorded one."
        )
    return step


def resume_point(log: Log) -> int:
    """The call that failed or was in flight, or else the end."""
    if failed := log.finish.get("failed"):
        return failed[0]
    if log.row.status == "interrupted":
        calls = [entry for entry in log.entries if not entry.head.get("entered")]
        cut = [e for e in calls if e.ended is None and (e.opened is None or e.head.get("unsafe"))]
        if cut := [entry for entry in cut if entry.head.get("unsafe")] or cut:
            return cut[0].index
    return len(log.entries)


def resume(log: Log, at: int | None, options: Options) -> PlannedRun:
    if at is None and log.finish.get("early") and log.row.status != "diverged":
        program, plan = _redo(log, options)
    else:
        program, plan = fork(log, resume_point(log) if at is None else at, options)
        if at is None:
            _go_on(log, plan)
    plan.keep = True
    return program, plan


def _go_on(log: Log, plan: Plan) -> None:
    plan.resuming = True
    plan.skip |= {log.identity(log.entries[index]) for index in log.finish.get("failed", ())}
    # A run that was served from a tape was under the boundary before its pause, and stays under it.
    was_free = log.row.parent is None or "free" in log.body(0)["modes"]
    plan.free = log.row.status == "paused" and was_free and not plan.imported


def _redo(log: Log, options: Options) -> PlannedRun:
    """A run that stopped before its fork point has only a part of the tape. Its parent has all."""
    _check_ready(log, options.trust)
    tape, modes = catalog.parent_of(log), log.body(0)["modes"]
    tape.trust = tape.trust or log.trust
    at = log.begin.get("at", resume_point(tape))
    _, plan = fork(tape, at, dataclasses.replace(options, approve=False))
    reveal = revealer(plan)
    plan.edits = [*edits_of(log, reveal), *(edit for edit in plan.edits if not edit.inherited)]
    plan.stubs = {**stored_plan.stubs(log, reveal), **(options.stubs or {})}
    plan.approve = log.held.head if options.approve and log.held else None
    if "resuming" in modes or "at" not in log.begin:
        _go_on(tape, plan)
    plan.loose, plan.lenient = "loose" in modes, "lenient" in modes
    return programs.stored(log, reveal), plan


def follow_imported(imported: RunLike, plan: Plan) -> None:
    """For `--replay` of a file that something else wrote."""
    from .imported import answers

    _learn_secrets()
    answers.follow(imported, plan)
    # Each run of the cell joins the tree of the last, so that what was allowed there is not done again.
    tape, known = plan.tape, dict[str, Log]()
    assert tape and plan.store
    if locate.exists(plan.store) and (earlier := plan.store.rows(name=plan.name, made_by="record")):
        last = catalog.open_log(plan.store, earlier[-1])
        if last.body(0).get("imported"):
            tape.row.tree = last.row.tree
            plan.tree = lambda: _with_effects(last, known)


def rerun_cell(log: Log, name: str, trust: bool = False) -> Plan:
    """For `--replay`: today's cell and variables, served for as long as they do the same."""
    plan = _base(log, resume_point(log), Options(trust=trust))
    _go_on(log, plan)
    plan.name, plan.made_by = name, "record"
    plan.lenient, plan.keep, plan.restore, plan.free = True, True, False, False
    return plan


def check_allow(plan: Plan) -> None:
    """Masks hang on who recorded. So someone else's call with one matches none here, and would run again."""
    for log in plan.tree() if plan.allow else ():
        for entry in log.entries:
            if entry.head.get("effect") and matches(plan.allow, entry.name):
                masked = "hides" in entry.head or MASK.search(str(log.body(entry.started).get("in")))
                if masked and not log.events.signed_by_user():
                    raise VCRError(
                        f"{entry.name} ran at step {entry.index} of run {log.id}, under another identity and "
                        "with a masked argument, so allow= cannot tell a repeat of it from a new call. Fork "
                        "without it, look at the blocked call, and then resume(approve=True)."
                    )
