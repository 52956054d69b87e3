"""The effects that a test's earlier versions made, and its present one does not. No update repeats them.

They are further runs in the test's file, in which every other step is blank. Those of an update that failed
wait in a file beside it, since a test that fails leaves its recording as it is.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..engine.confinement import was_harmless
from ..store.archive import SavedRun
from ..tape.fields import Identity
from ..tape.log import Entry, Log
from . import tapes


def pending_file(file: Path) -> Path:
    return file.with_name(file.name + ".pending")


def earlier_runs(file: Path) -> list[Log]:
    pending = pending_file(file)
    return tapes.open_all(file)[1:] + (tapes.open_all(pending) if os.path.exists(pending) else [])


def is_one(entry: Entry) -> bool:
    return entry.head.unsafe and not entry.head.given and not was_harmless(entry)


def left_behind(new: Log, older: Sequence[Log]) -> Iterator[SavedRun]:
    """Of each older run, the effects that the new one was not served and has not made again."""
    known: set[Identity] = set(map(new.identity, new.entries))
    again = Counter((e.name, e.head.key) for e in new.entries if e.head.allowed_by == "rerun")
    for log in older:
        kept = set()
        for entry in filter(is_one, log.entries):
            if log.identity(entry) in known:
                continue
            known.add(log.identity(entry))
            if again[entry.name, entry.head.key]:
                again[entry.name, entry.head.key] -= 1
            else:
                kept.add(entry.index)
        if kept:
            yield tapes.to_save(log, tree=new.row.tree, only=kept)


def keep_pending(failed: Log, file: Path, older: Sequence[Log]) -> list[str]:
    """Gives the names of the effects that the run has really made."""
    made = [entry for entry in failed.entries if entry.head.effect and is_one(entry)]
    if not made:
        return []
    pending, tree = pending_file(file), failed.row.tree
    waiting = tapes.open_all(pending) if os.path.exists(pending) else []
    runs = [tapes.to_save(log, tree=tree) for log in waiting]
    runs.append(tapes.to_save(failed, tree=tree, only={entry.index for entry in made}, older=older))
    tapes.write(pending, runs)
    return list(dict.fromkeys(entry.name for entry in made))
