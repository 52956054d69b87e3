"""Turns "replay this", "fork here" and "go on" into a program and a plan."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from collections.abc import Sequence

from ..analysis import prices
from ..engine import modes, stored_plan
from ..engine.imported import ImportedAnswers
from ..engine.modes import Mode, Strictness
from ..engine.plan import Approval, Plan, matches
from ..engine.program import Program
from ..errors import EditError, VCRError
from ..secrets.vault import MASK, vault
from ..state.codec.encode import document
from ..store import locate
from ..tape.edits import edits_of
from ..tape.event_lines import EventLines
from ..tape.files.history import FileHistory
from ..tape.log import Entry, Log
from ..tape.row import RunRow
from ..traces import catalog, files
from ..traces.base import ReadableRun
from ..traces.effects_in_tree import with_effects
from ..traces.roles import RecordedRoles
from ..workspace import from_tape, rollback
from . import options as arguments
from . import programs
from .options import Options
from .todays_values import Setting, edits_for

PlannedRun = tuple[Program, Plan]


def _check_ready(log: Log, trust: bool) -> None:
    catalog.refresh(log)
    catalog.check_runnable(log)
    if log.row.status == "running":
        raise VCRError(f"Run {log.id} is still running. Wait for it to end, or interrupt it.")
    log.trust = log.trust or trust
    if not log.trusted():
        code = textwrap.indent(programs.shown(log.begin_body().program).rstrip(), "    ")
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


def _base(log: Log, mode: Mode, at: int | None, options: Options) -> Plan:
    """What any run of this tape has: the tape's own edits and stubs, and this run's permissions."""
    _check_ready(log, options.trust)
    _learn_secrets()
    if log.file_events:
        rollback.complete_journals()
    store = catalog.store_for(log) if at is not None else None
    # The branches of a file's run are kept in the store, so that is where its tree is from now on.
    log.home = store or log.home
    known: dict[str, Log] = {}
    plan = Plan(
        store,
        made_by="fork",
        tools=log.begin_body().tools,
        mode=mode,
        matching=log.begin.matching,
        tape=log,
        imported=_imported(log),
        parent=log.id if log.events.source else log.row.parent,
        at=at,
        allow=options.allow,
        rerun=options.rerun,
        reuse=options.reuse,
        sandbox=tuple(dict.fromkeys([*log.begin_body().sandbox, *options.sandbox])),
        skip={*log.begin.skip, *(log.finish.skip if log.finish else ())},
        max_calls=options.max_calls,
        max_cost=options.max_cost,
        price=prices.of_entry,
        secrets=options.secrets or {},
        tree=lambda: with_effects(log),
        relatives=lambda: catalog.related(log, lambda row: True, known),
    )
    _check_allow(plan)
    reveal = plan.revealer()
    plan.files = files.roots_here(log, reveal)
    if plan.files:
        from_tape.learn_secrets(log, FileHistory(log).all_changes(), plan.files)
    plan.edits = edits_of(log, reveal)
    plan.roles = lambda: RecordedRoles(log).all()
    plan.stubs = {**stored_plan.stubs(log, reveal), **(options.stubs or {})}
    return plan


def _check_allow(plan: Plan) -> None:
    """Masks depend on who recorded.

    So someone else's call that has one matches none here, and would run again.
    """
    if not plan.allow:
        return
    for log in plan.tree():
        for entry in () if log.events.signed_by_user() else log.entries:
            if not (entry.head.effect and matches(plan.allow, entry.name)):
                continue
            arguments = log.arguments(entry)
            masked = entry.head.hides or (arguments and MASK.search(str(arguments.as_json())))
            if masked:
                raise VCRError(
                    f"{entry.name} ran at step {entry.index} of run {log.id}, under another identity and "
                    "with a masked argument, so allow= cannot tell a repeat of it from a new call. Fork "
                    "without it, look at the blocked call, and then resume(approve=True)."
                )


def _imported(log: Log) -> ImportedAnswers | None:
    if (stored := log.begin_body().imported) is None:
        return None
    from .imported.answers import InheritedAnswers

    return InheritedAnswers.of(stored)


def replay(log: Log, options: Options) -> PlannedRun:
    plan = _base(log, Mode.REPLAY, None, options)
    return programs.stored(log, plan.revealer()), plan


def fork(log: Log, at: int, options: Options, program: Program | None = None) -> PlannedRun:
    """With a program, that runs in place of the recorded one."""
    plan = _base(log, Mode.FORK, at, options)
    reveal = plan.revealer()
    made = arguments.scheduled(log, at, options, reveal)
    edits_input = any(edit.kind == "input" for edit in made)
    if edits_input or options.approve or options.rerun:
        # The user wants the call made, so an inherited `output=` no longer stands in for it.
        plan.edits = [edit for edit in plan.edits if (edit.at, edit.kind) != (at, "output")]
    if program:
        plan.strictness = Strictness.BY_NAME
        made.append(
            arguments.edit(
                at, "code", "", programs.shown(log.begin_body().program), programs.shown(program.spec)
            )
        )
    plan.edits += made
    if options.approve:
        held = _held(log, at)
        # Whoever edits the held call's input and approves it means the call as edited.
        plan.approve = _approval(log, held, edited=edits_input)
    return program or programs.stored(log, reveal), plan


def retest(log: Log, at: int, options: Options, settings: Sequence[Setting]) -> PlannedRun:
    """A fork of today's code and settings. The steps before `at` are served whatever has changed."""
    program, plan = fork(log, at, options)
    plan.mode, plan.strictness = Mode.RETEST, Strictness.BY_NAME
    plan.edits += list(edits_for(log, settings, plan.edits))
    return program, plan


def _approval(log: Log, held: Entry, *, edited: bool) -> Approval:
    stopped = max(log.row.started + (log.row.duration_s or 0), held.head.time)
    return Approval(log.row, stopped, held.kind, held.name, held.asked if edited else held.head.key, edited)


def _held(log: Log, at: int) -> Entry:
    step = arguments.step_at(log, at)
    if step is None or (step is not log.held and step.settled and at not in log.failed_steps):
        raise EditError(
            f"approve=True runs a call that is held, and run {log.id} has none at step {at}. "
            "Use allow=[name] for a new call, or rerun=[name] to repeat a recorded one."
        )
    return step


def resume_point(log: Log) -> int:
    """The call that failed or was in flight, or else the end."""
    if log.failed_steps:
        return log.failed_steps[0]
    if log.row.status == "interrupted":
        calls = [entry for entry in log.entries if not entry.head.entered]
        cut = [e for e in calls if e.ended is None and (e.opened is None or e.head.unsafe)]
        if cut := [entry for entry in cut if entry.head.unsafe] or cut:
            return cut[0].index
    return log.held.index if log.held else len(log.entries)


def resume(log: Log, at: int | None, options: Options) -> PlannedRun:
    if at is None and log.stopped_early and log.row.status != "diverged":
        return _redo(log, options)
    program, plan = fork(log, resume_point(log) if at is None else at, options)
    if at is None:
        _go_on(log, plan)
    else:
        plan.mode = Mode.RESUME
    return program, plan


def _go_on(log: Log, plan: Plan) -> None:
    _skip_the_failed(log, plan)
    # A run that was served from a tape was under the boundary before its pause, and stays under it.
    was_free = log.row.parent is None or "free" in log.begin_body().modes
    plan.mode = Mode.UNPAUSE if log.row.status == "paused" and was_free and not plan.imported else Mode.GO_ON


def _skip_the_failed(log: Log, plan: Plan) -> None:
    plan.skip |= {log.identity(log.entries[index]) for index in log.failed_steps}


def _redo(log: Log, options: Options) -> PlannedRun:
    """A run that stopped before its fork point has only a part of the tape. Its parent has all."""
    _check_ready(log, options.trust)
    tape, words, at = catalog.parent_of(log), log.begin_body().modes, log.begin.forked_at
    tape.trust = tape.trust or log.trust
    _, plan = fork(
        tape, resume_point(tape) if at is None else at, dataclasses.replace(options, approve=False)
    )
    reveal = plan.revealer()
    plan.edits = [*edits_of(log, reveal), *(edit for edit in plan.edits if not edit.inherited)]
    plan.stubs = {**stored_plan.stubs(log, reveal), **(options.stubs or {})}
    plan.sandbox = tuple(dict.fromkeys([*log.begin_body().sandbox, *plan.sandbox]))
    if options.approve and log.held:
        plan.approve = _approval(log, log.held, edited=False)
    plan.mode, plan.strictness = Mode.RESUME, modes.strictness_in(words)
    if "resuming" in words or at is None:
        _go_on(tape, plan)
    if plan.forks_where_it_differs:
        plan.mode = Mode.GO_ON  # `--replay` is always under the boundary, also where its tape was paused
    return programs.stored(log, reveal), plan


def follow_imported(imported: ReadableRun, plan: Plan) -> None:
    """For `--replay` of a file that another tool wrote. The run is a fork, at step 0, of an empty tape.

    So the boundary decides about every call to which the file has no answer.
    """
    from .imported.answers import FollowedAnswers

    _learn_secrets()
    plan.imported = followed = FollowedAnswers(imported)
    plan.tools = list(dict.fromkeys([*plan.tools, *followed.tools]))
    plan.tape = tape = Log(RunRow("", None, "ok", None, "", None, 0.0), EventLines("", None))
    plan.mode, plan.at = Mode.FOLLOW, 0
    # Each run of the cell joins the tree of the last, so that what was allowed there is not done again.
    assert plan.store
    if locate.exists(plan.store) and (earlier := plan.store.rows(name=plan.name, made_by="record")):
        last = catalog.open_log(plan.store, earlier[-1])
        if last.begin_body().imported:
            tape.row.tree, plan.matching = last.row.tree, last.begin.matching
            plan.tree = lambda: with_effects(last)


def rerun_cell(log: Log, name: str, trust: bool = False) -> Plan:
    """For `--replay`: today's cell and variables, served for as long as they do the same."""
    plan = _base(log, Mode.RERUN, resume_point(log), Options(trust=trust))
    _skip_the_failed(log, plan)
    plan.name, plan.made_by, plan.strictness = name, "record", Strictness.WHILE_SAME
    return plan
