"""`agentvcr export`."""

import argparse
import io
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path

from .. import formats
from ..analysis.units import counted
from ..data.state import Change
from ..data.step import Part, Payloads, Step
from ..errors import VCRError
from ..traces.base import At, DerivedRun, ReadableRun, readable
from . import terminal
from .show import opened

_PASSES = 2
"""An export reads each step once to find the secrets, and once to write it."""


class _Watched(DerivedRun, Payloads):
    """A run that reports each reading of a step's input, which shows how far an export has come."""

    def __init__(self, run: ReadableRun, advance: Callable[[], object]) -> None:
        super().__init__(run)
        self._advance = advance
        self._steps = list(run)

    def __len__(self) -> int:
        return len(self._steps)

    def _step(self, index: int) -> Step:
        return replace(self._steps[index], _payloads=self)

    def payload(self, index: int, part: Part) -> object:
        if part == "input":
            self._advance()
        return getattr(self._steps[index], part)

    def changes(self, start: At, stop: At) -> list[Change]:
        return self._source.changes(start, stop)

    def columns(self) -> Mapping[str, object] | None:
        return self._source.columns()


def _export_with_progress(run: ReadableRun, path: Path) -> None:
    reads = len(run) * _PASSES
    with terminal.progress(f"Writing {path.name}", reads) as bar:

        def advance() -> None:
            if bar.n < reads:  # Some writers read a step more often.
                bar.update()

        formats.export(_Watched(run, advance), path)


def export(given: argparse.Namespace) -> int:
    path = Path(given.file).expanduser()
    if path.exists() and not given.force:
        raise VCRError(f"{path} exists. Pass --force to replace it.")
    if given.no_state and path.suffix.lower() != ".avcr":
        given.refuse("--no-state is for an .avcr file")
    trace = opened(given.run, given.store, given.field)
    total = len(trace)
    if path.suffix.lower() == ".avcr":
        said = io.StringIO()
        with terminal.progress(f"Writing {path.name}"), redirect_stdout(said), redirect_stderr(said):
            trace.save(path, state=not given.no_state)
        if said.getvalue():
            terminal.tell(said.getvalue().strip().replace("state=False", "--no-state"))
    else:
        _export_with_progress(readable(trace), path)
    size = path.stat().st_size
    if given.json:
        terminal.print_json({"id": trace.id, "file": str(path), "steps": total, "bytes": size})
    else:
        terminal.say(f"Wrote {path}: {counted(total, 'step')}, {terminal.size(size)}")
    return 0
