"""Puts every hook in while a run is active, and takes it out after the last one."""

import contextlib
import sys
import threading
from types import ModuleType

from ..engine import (
    Patches,
    Scope,
    carry_into_threads,
    tape_commands,
    tape_statements,
    unrecorded,
    watch_effects,
    when_imported,
)
from ..errors import VCRError
from .adapters import adapters
from .nondeterminism import as_completed, clock, randomness, rebinding, sleep, timeouts, user_input


class _Hooks:
    """The patches that all active runs share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.patches = Patches()
        self.runs: list[Scope] = []
        self.problems: list[str] = []
        """Why some adapters could not be installed. Each run warns of that."""


# This is no part of the `session`. A fork that has ended keeps the patches in while its tasks are still at
# work. If a reset forgot them, the next run would put a second set on top, and record each step twice.
_hooks = _Hooks()


def prepare() -> None:
    """Imports the adapters of loaded libraries, which tell the first snapshot what counts as state."""
    for library, registered in adapters().items():
        if library in sys.modules:
            for adapter in registered:
                with contextlib.suppress(Exception):  # `_install` meets the same error, and warns of it.
                    adapter.load()


def _install(library: str, module: ModuleType) -> None:
    for adapter in adapters()[library]:
        try:
            with unrecorded():
                adapter.load()(module, _hooks.patches)
        except Exception as error:
            problem = f"{library} cannot be recorded: {error!r}."
            if isinstance(error, VCRError):
                problem = str(error)
            _hooks.problems.append(problem)
            for run in _hooks.runs:
                with unrecorded():
                    run.warn(problem)


def attach(run: Scope, patches: Patches) -> None:
    """Adds a run to those that use the hooks. It leaves again when its own `patches` are rolled back."""
    with _hooks.lock:
        if not _hooks.runs:
            _hooks.problems.clear()
            carry_into_threads(_hooks.patches)
            watch_effects(_hooks.patches)
            tape_commands(_hooks.patches)
            tape_statements(_hooks.patches)
            for source in (clock, as_completed, randomness, user_input, sleep, timeouts):
                source.install(_hooks.patches)
            when_imported(adapters(), _install, _hooks.patches)
            rebinding.apply(_hooks.patches)
        _hooks.runs.append(run)
        patches.later(lambda: _detach(run))
    for problem in _hooks.problems:
        run.warn(problem)


def _detach(run: Scope) -> None:
    with _hooks.lock:
        _hooks.runs.remove(run)
        if not _hooks.runs:
            _hooks.patches.roll_back()
