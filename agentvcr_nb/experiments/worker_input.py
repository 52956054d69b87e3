"""All that a worker needs to fork a run, gathered in the kernel."""

import dataclasses
import os
import sys
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from ..engine.live_objects import unstored
from ..engine.program import Program
from ..runner import programs
from ..secrets.vault import vault
from ..settings import Settings, settings
from ..state.codec.heap import ROOT, entries
from ..state.tracking.bytecode import assigned_first, is_shell_name, names_in
from ..state.values import usercode
from ..store.cipher import chosen_key
from ..tape.bodies import CallSpec
from ..tape.log import Log
from ..tape.row import this_process
from ..traces import catalog
from . import jobs
from .pickling import CannotPickle, PickledVariables, Setup


@dataclass(frozen=True)
class Source:
    """Where a worker gets a run."""

    run: str
    store: str | None
    """None for a server, whose password stays in the kernel."""
    archive: bytes | None
    """The run as an `.avcr` file, for a worker that cannot reach the store."""
    signed: bool


def source_of(log: Log, *, travels: bool) -> Source:
    store = catalog.store_for(log)
    remote = store.database.remote
    archive = as_file(log) if travels or remote else None
    return Source(log.id, None if remote else store.location, archive, log.events.signed_by_user())


@dataclass(frozen=True)
class WorkerInput:
    """The run, the variables and the settings from which a worker rebuilds the notebook."""

    token: str
    """Names the experiment, so that a worker sets itself up only once for it."""
    kernel: str
    first: Source
    """The run on which a worker tries itself out."""
    settings: Settings
    secrets: list[tuple[str, str]] = field(repr=False)
    """Names and values. A worker that did not know them for secrets would store them."""
    folder: str
    path: list[str]
    adopted: set[str]
    variables: PickledVariables
    """The notebook's variables, with each variant's fork arguments and each run's own stubs."""
    needed: list[str]
    """The variables that `setup` must make."""
    course: list[str]
    """How a replay goes in the kernel."""
    has_setup: bool


def pack(
    logs: list[Log], variants: dict[str, dict[str, object]], setup: Setup | None, *, travels: bool
) -> WorkerInput:
    """Raises `CannotPickle`."""
    if any(log.file_events for log in logs):
        raise CannotPickle("each fork rewinds the same files")
    shell = programs.shell()
    main = shell.user_ns if shell else vars(sys.modules["__main__"])
    arguments, names, modules = next(iter(variants.values())), list[str](), set[str]()
    for log in reversed(logs):  # the first run's program and plan are left over
        program, plan = jobs.prepare_replay(log, arguments)
        if program.call and program.module == "__main__" and program.variables is not main:
            raise CannotPickle("each worker would have to load the script that defines the agent")
        reached, in_modules = _state(log, program, main)
        names, modules = list(dict.fromkeys([*reached, *names])), modules | in_modules
    stubs = {log.id: unstored.stubs[log.id] for log in logs if log.id in unstored.stubs}
    variables = PickledVariables(main, names, setup, (variants, stubs))
    own = assigned_first(program.codes) if program.variables is main else set()
    needed = [name for name in variables.live if name not in own]
    if "get_ipython" in needed:
        raise CannotPickle("the agent uses IPython's magics, which a worker does not have")
    if setup is None and needed:
        named = ", ".join(f"{name} ({variables.reasons[name]})" for name in needed[:3])
        raise CannotPickle(f"{named} cannot be copied to a worker, and no setup= rebuilds it")
    # An import runs the module's code again, effects and all, and loses what the notebook has set in it.
    own_modules = ", ".join(sorted({name.partition(".")[0] for name in modules | variables.modules}))
    if setup is None and own_modules:
        raise CannotPickle(
            f'each worker would import {own_modules} anew. setup="import {own_modules}" lets it'
        )
    # Other people's machines learn only of the secrets that the variables take there anyway.
    secrets = [(name, value) for name, value in _secrets(logs) if not travels or variables.holds(value)]
    return WorkerInput(
        uuid.uuid4().hex,
        this_process(),
        source_of(logs[0], travels=travels),
        dataclasses.replace(settings, store=None, key=chosen_key(), prune=None),
        secrets,
        os.getcwd(),
        sys.path[:],
        set(usercode._adopted),
        variables,
        needed,
        jobs.course(jobs.run((program, plan)), addresses=setup is None),
        setup is not None,
    )


def _secrets(logs: list[Log]) -> list[tuple[str, str]]:
    """The names and values of the secrets that are masked everywhere, and of those that these runs mask."""
    masks = [
        *(vault.add("", value) for value in vault.learned[:]),
        *(mask for log in logs for mask in log.secrets),
    ]
    return [(vault.names[mask], vault.reveal(mask)) for mask in dict.fromkeys(masks) if mask in vault.names]


def as_file(log: Log) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "run.avcr")
        catalog.save_file(log, file)
        return file.read_bytes()


def from_file(data: bytes) -> Log:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "run.avcr")
        file.write_bytes(data)
        return catalog.open_file(file)


def _state(log: Log, program: Program, main: dict[str, object]) -> tuple[list[str], set[str]]:
    """The notebook's variables that the run reaches, and the user's modules that it does."""
    names: list[str] = []
    if program.variables is main:
        names += (name for code in program.codes for name in names_in(code).variables)
        if any("get_ipython" in code.co_names for code in program.codes):
            names.append("get_ipython")
    if isinstance(program.spec, CallSpec) and program.spec.function.startswith("__main__:"):
        names.append(program.spec.function.partition(":")[2].partition(".")[0])
    with log.lock:
        nodes = log.nodes(0)
        root = entries(nodes, ROOT)
        spaces = {name: entries(nodes, ref) for name, ref in entries(nodes, root["spaces"]).items()}
        names += (name for name in spaces.pop("__main__", ()) if not is_shell_name(name))
        classes = (name.partition(":") for name in entries(nodes, root["classes"]))
        names += (name for home, _, name in classes if home == "__main__")
    return list(dict.fromkeys(names)), set(spaces)
