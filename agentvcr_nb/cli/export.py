"""`agentvcr export`."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import formats
from ..analysis.units import counted
from ..data.step import Step
from ..errors import VCRError
from ..trace import Trace
from . import terminal
from .show import opened

_PASSES = 2
"""An export reads each step once to find the secrets, and once to write it."""


class _Watched(Trace):
    """Reports each time that a step's input is read, which is how far an export has come."""

    def __init__(self, trace: Trace, advance: Callable[[], object]) -> None:
        super().__init__(trace._run)
        self._advance = advance
        self._steps = list(trace)

    def __iter__(self) -> Iterator[Step]:
        return (replace(step, _payloads=self) for step in self._steps)

    def payload(self, index: int, part: str) -> Any:
        if part == "input":
            self._advance()
        return getattr(self._steps[index], part)


def export(given: argparse.Namespace) -> int:
    path = Path(given.file).expanduser()
    if path.exists() and not given.force:
        raise VCRError(f"{path} exists. Pass --force to replace it.")
    trace = opened(given.run, given.store)
    whole, total = path.suffix.lower() == ".avcr", len(trace)
    with terminal.progress(f"Writing {path.name}", None if whole else total * _PASSES) as bar:
        if whole:
            trace.save(path)
        else:
            formats.export(_Watched(trace, lambda: bar.n < total * _PASSES and bar.update()), path)
    size = path.stat().st_size
    if given.json:
        terminal.print_json({"id": trace.id, "file": str(path), "steps": total, "bytes": size})
    else:
        terminal.say(f"Wrote {path}: {counted(total, 'step')}, {terminal.size(size)}")
    return 0
