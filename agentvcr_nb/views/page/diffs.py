"""The diffs of a run's files, within the size that a page can have."""

import json
from collections.abc import Iterator

from ...analysis.units import counted
from ...api.files import changes
from ...api.questions.steps import AskFileChanges
from ...api.run_view import RunView
from ...api.wire import as_builtins
from ...errors import VCRError
from ..messages import ReadyAnswer

MOST_FILES, MOST_BYTES = 200, 10_000_000
"""A page has so many diffs for one step, and so many bytes of their lines in all."""


def diffs(view: RunView) -> Iterator[ReadyAnswer]:
    """Every step has its first page of them before any has its second. What is left out is said in place."""
    if view.files is None:
        return
    size = 0
    for start in range(0, MOST_FILES, changes.PAGE):
        for index in range(len(view.steps)):
            try:
                if start and start >= changes.total(view, index):
                    continue
                found = changes.of_step(view, index, start)
            except VCRError:
                continue  # The page says that it lacks this part.
            for changed in found.changes:
                if size > MOST_BYTES and changed.diff.lines:
                    changed.diff.lines, changed.diff.more = [], False
                    changed.diff.notes.append("Its lines are left out, to keep this file small.")
                size += len(json.dumps(as_builtins(changed.diff.lines)))
            if found.total > MOST_FILES:
                if start + changes.PAGE >= MOST_FILES:
                    rest = counted(found.total - MOST_FILES, "more change")
                    found.changes[-1].diff.notes.append(f"This step has {rest}, which this file leaves out.")
                found.total = MOST_FILES
            yield ReadyAnswer(AskFileChanges(index, start), found)
