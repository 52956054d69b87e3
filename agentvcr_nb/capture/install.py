"""Puts every hook in while a run is active, and takes it out after the last one."""

import contextlib
import importlib
import sys
import threading
from types import ModuleType

from ..engine import scope as scopes
from ..engine import threads
from ..engine.hooks.imports import when_imported
from ..engine.hooks.patches import Patches
from ..engine.run import Run
from ..engine.tools.finder import ToolFinder
from ..errors import VCRError
from .adapters import ADAPTERS
from .nondeterminism import as_completed, clock, randomness, rebinding, sleep, user_input

_lock = threading.RLock()
_shared = Patches()
_runs: list[Run] = []
_problems: list[str] = []


def _adapter(library: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{ADAPTERS[library]}")


def prepare() -> None:
    """Imports the adapters of loaded libraries, which tell the first snapshot what counts as state."""
    for library in [library for library in ADAPTERS if library in sys.modules]:
        with contextlib.suppress(Exception):  # `_install` meets it again, and says so
            _adapter(library)


def _install(library: str, module: ModuleType) -> None:
    with scopes.within(None):
        try:
            _adapter(library).install(module, _shared)
        except Exception as error:
            _problems.append(
                str(error) if isinstance(error, VCRError) else f"{library} cannot be recorded: {error!r}."
            )
            for run in _runs:
                run.note(_problems[-1])


def attach(run: Run, patches: Patches) -> None:
    with _lock:
        if not _runs:
            _problems.clear()
            threads.install(_shared)
            for source in (clock, as_completed, randomness, user_input, sleep):
                source.install(_shared)
            when_imported(ADAPTERS, _install, _shared)
            rebinding.apply(_shared)
        _runs.append(run)
        patches.later(lambda: _detach(run))
    ToolFinder(run, patches)
    for problem in _problems:
        run.note(problem)


def _detach(run: Run) -> None:
    with _lock:
        _runs.remove(run)
        if not _runs:
            _shared.undo()
