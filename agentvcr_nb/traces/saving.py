"""Saves a run to an `.avcr` file, and says what whoever gets that file will have."""

import dataclasses
import os
import sys
from collections.abc import Callable
from pathlib import Path

from ..engine.context import within
from ..errors import VCRError
from ..secrets.vault import vault
from ..store import archive, cells
from ..store.annotations import Annotation
from ..tape import masking
from ..tape.log import Log
from . import catalog, saved_contents
from .calls_only import CallsOnly


def save(log: Log, path: Path, *, state: bool = True, mask: Callable[[str], str] | None = None) -> None:
    """Without `state`, or with `mask`, the file has this run alone, and is only for looking at."""
    if type(state) is not bool:
        raise VCRError(f"`state` is True or False, not {type(state).__name__}. Nothing was written.")
    if mask is not None and not callable(mask):
        raise VCRError(f"`mask` must be a function from a string to a string, not {mask!r:.80}.")
    if state and mask is None:
        others = catalog.save_file(log, path)
        with within(None), log.reporting_damage():
            _say(saved_contents.of_a_whole_run(path, log, others))
        return
    vault.learn_environment(os.environ)
    with log.reporting_damage():
        saved, touched = catalog.fully_masked(log), list[str]()
        if not state:
            copy = CallsOnly(Log(saved.row, saved.events))
            saved, touched = saved._replace(events=copy.events), list(copy.touched)
        archive.write(path, [_for_viewing(saved, mask) if mask else saved])
    if not state:
        _say(saved_contents.of_calls_only(path, log, touched))


def _say(text: str) -> None:
    """A notebook shows stderr as it shows a warning. Elsewhere stdout is the program's own."""
    ipython = sys.modules.get("IPython")
    print(text, file=sys.stdout if ipython and ipython.get_ipython() else sys.stderr)


def _for_viewing(saved: archive.SavedRun, mask: Callable[[str], str]) -> archive.SavedRun:
    events = masking.for_viewing(saved.events, mask)
    row = dataclasses.replace(saved.row, name=Log(saved.row, events).begin.name)
    change = masking.of_shortened(masking.checked(mask))

    def masked(annotation: Annotation) -> Annotation:
        return annotation.masked(lambda text: cells.scalar(change(text)))

    return archive.SavedRun(row, events, list(map(masked, saved.annotations)))
