"""Decides where a job runs, and makes that place ready."""

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import psutil

from ...api.reports.set_answers import WorkReport
from ...errors import VCRError, VCRWarning
from ...runner import programs
from ...secrets.vault import vault
from ...state.codec.nodes import Node
from ...stored_runs import load
from ...tape.bodies import AnySpec, CallSpec, CellSpec, ScriptSpec
from ...tape.log import Log
from ...tape.row import this_process
from ...trace import Trace
from ...traces import catalog
from .. import imports
from ..quoting import quoted
from ..requests import Contrast, Rerun
from . import actions, functions, guarded, kernel, notebook, surroundings
from .job import Job, Mailbox
from .outdated import outdated_files

_MOST_NOTES = 10
_MOST_CELLS = 12


@imports.careful()
def do(job: Job, announce: Callable[[str], None] = lambda line: None) -> WorkReport:
    """`announce` is told of each set-up cell before the first one runs."""
    traces = opened(job)
    logs = [] if isinstance(job.request, Contrast) else _runnable(job, traces)
    of_notebooks = _of_notebooks(job, logs)
    if job.kernel:
        return _in_this_kernel(job, traces)
    if of_notebooks and not job.access.notebook:
        return kernel.ask(_kernel_of(job, of_notebooks), job)
    cells = _set_up_cells(job, of_notebooks)
    for cell in cells:
        announce(f"set-up {cell}")
    folder = os.path.dirname(job.access.notebook or "") if of_notebooks else job.folder
    left_out = []
    with (
        surroundings.stdout_to_stderr(),
        contextlib.chdir(folder),
        surroundings.on_the_path(folder),
        _contained() as printed,
    ):
        if of_notebooks:
            left_out = notebook.run(cells, guarded.tools_of(logs), job.access.unguarded)
        try:
            _import_for(job, logs)
            report = actions.perform(job, traces)
        except VCRError as error:
            raise VCRError("\n".join([str(error), *_bounded(left_out)])) from None
    report.ran_in = "a new process" if job.access.is_a_servers else "this process"
    if of_notebooks:
        numbers = ", ".join(str(cell.number) for cell in cells) or "(none)"
        report.ran_in += f", after the set-up cells {numbers} of {job.access.notebook}"
    report.set_up, report.printed = _bounded(left_out), printed.text
    return report


@imports.careful()
def plan(job: Job) -> list[str]:
    """Where the job would run, and the cells that would run before it."""
    logs = _of_notebooks(job, _runnable(job, opened(job)))
    if not logs:
        return ["It would run in this process."]
    if not job.access.notebook:
        return [f"It would run in the run's kernel (process {_kernel_of(job, logs).pid})."]
    cells = _set_up_cells(job, logs)
    return [f"It would run in this process, after these cells of {job.access.notebook}:", *map(str, cells)]


def serve(folder: str) -> None:
    """Does the job in a mailbox. A kernel and the server's child process start here."""
    Mailbox(folder).serve(do)


def opened(job: Job) -> list[Trace]:
    return [load(ref, job.access.trust, store=job.store) for ref in job.runs]


def _runnable(job: Job, traces: Sequence[Trace]) -> list[Log]:
    """Someone else's run is refused before anything is imported or set up for it."""
    logs = [trace._recording().log for trace in traces]
    for log in logs:
        if not log.trusted():
            advice = "If you trust where it came from, pass --trust."
            if job.access.is_a_servers:
                advice = "The server never runs such a run."
            raise VCRError(
                f"Run {log.id} was recorded by someone else, or changed after it was signed, and running it "
                f"can run any code. {advice}"
            )
        if job.access.is_a_servers:
            _refuse_inherited_functions(job, log)
    return logs


def _refuse_inherited_functions(job: Job, log: Log) -> None:
    """A stub that is a function runs with no guard, and may call the very tool that it stands in for."""
    assert isinstance(job.request, Rerun)
    for tool, stub in log.begin_body().stubs:
        if stub.value is None and tool not in (*job.request.stubs, *job.request.stub_with):
            raise VCRError(
                f"Run {log.id} is a branch whose stub of {tool} was a function or an expression, which the "
                "server does not take over. Give it again, in stubs or stub_with."
            )


def _of_notebooks(job: Job, logs: Sequence[Log]) -> list[Log]:
    """The runs that need a notebook. A module's function may too, if the one that was given recorded it."""
    cells = notebook.read(job.access.notebook) if job.access.notebook else []

    def needs_one(spec: AnySpec) -> bool:
        if type(spec) is not CallSpec:
            return isinstance(spec, CellSpec)
        is_defined_in_one = spec.function.startswith("__main__:") and not spec.file
        return is_defined_in_one or notebook.recorded_cell(cells, spec) is not None

    return [log for log in logs if needs_one(log.begin_body().program)]


def _set_up_cells(job: Job, logs: Sequence[Log]) -> list[notebook.Cell]:
    if not (logs and job.access.notebook):
        return []
    specs = [log.begin_body().program for log in logs]
    return notebook.set_up_of(job.access.notebook, specs, job.access.cells)


def _kernel_of(job: Job, logs: Sequence[Log]) -> kernel.Kernel:
    one_of_each = {(log.row.owner, log.row.parent and log.row.tree): log for log in logs}.values()
    kernels = {kernel.of_run(log): log for log in one_of_each}
    if None not in kernels and len(kernels) == 1:
        return next(filter(None, kernels))
    log = kernels.get(None) or logs[0]
    said = "These runs are of several kernels."
    if None in kernels:
        said = f"Run {log.id} is a notebook's, and its kernel is not running here."
    way = "The server can run it if the user starts it with" if job.access.is_a_servers else "To go on, add"
    found = notebook.find(log, job.folder)
    if found is None:
        raise VCRError(f"{said} {way} --notebook FILE, which runs that notebook's set-up cells first.")
    file, cells = found
    listed = [f"  {cell}" for cell in cells[:_MOST_CELLS]] + ["  …"] * (len(cells) > _MOST_CELLS)
    raise VCRError(
        f"{said} {way} --notebook {quoted(file)}\nThat runs these cells first, and stops any statement in "
        "them that would have an effect or call a model:\n" + "\n".join(listed)
    )


def _in_this_kernel(job: Job, traces: Sequence[Trace]) -> WorkReport:
    if job.kernel != this_process():
        raise VCRError("The kernel that answered is not the one that recorded the run.")
    outdated = [
        f"The kernel has an older {file} than the disk. Reload it there, or use --notebook FILE."
        for file in outdated_files(psutil.Process().create_time() - 1)
    ]
    if outdated and job.access.is_a_servers:
        raise VCRError(f"Nothing was run. {outdated[0]} Both are for the user to do.")
    newest = catalog.of_this_process.newest
    try:
        with _contained() as printed:
            _import_for(job, [trace._recording().log for trace in traces])
            report = actions.perform(job, traces)
    finally:
        catalog.of_this_process.newest = newest
    report.ran_in = f"the run's kernel (process {os.getpid()})"
    report.set_up, report.printed = _bounded(outdated), printed.text
    return report


@contextlib.contextmanager
def _contained() -> Iterator[surroundings.Printed]:
    """A branch keeps its own warnings, and its report has them."""
    printed = surroundings.Printed()
    with (
        printed.capturing(),
        surroundings.without_exit_handlers(),
        warnings.catch_warnings(action="ignore", category=VCRWarning),
    ):
        yield printed


def _import_for(job: Job, logs: Sequence[Log]) -> None:
    """The tracked functions, and the classes in the state. A fork would import them with no guard."""
    specs = ((log.begin_body().program, log) for log in logs)
    for function, log in {spec.function: log for spec, log in specs if type(spec) is CallSpec}.items():
        module = function.partition(":")[0]
        functions.imported(job, module, partial(programs.stored, log, vault.reveal))
    classes = {node.type_name for log in logs for node in _first_nodes(log)}
    for module in sorted({name.partition(":")[0] for name in classes if ":" in name} - sys.modules.keys()):
        functions.imported(job, module, partial(_import_if_there, module))


def _first_nodes(log: Log) -> list[Node]:
    """What a fork restores before it starts. A script starts with nothing."""
    if isinstance(log.begin_body().program, ScriptSpec):
        return []
    with log.lock:
        return list(log.nodes(log.state_position(0)).values())


def _import_if_there(module: str) -> None:
    with contextlib.suppress(ImportError):
        importlib.import_module(module)


def _bounded(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return notes if more <= 0 else [*notes[:_MOST_NOTES], f"There are {more:,} more like these."]
