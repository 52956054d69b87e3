"""The changes of files that are shown at a step: its own, and those between it and its neighbours."""

from typing import Literal, NamedTuple, cast

from ...analysis.file_changes import FileChange
from ...errors import VCRError
from ..answers.steps import ChangedFile, FileAuthor, FileDiff, StepFiles
from ..run_view import RunView
from .diffs import file_diff

PAGE = 20
_FIRST_LINES, _MOST_LINES = 150, 5000


class _Placed(NamedTuple):
    when: Literal["before", "during", "after"]
    by: FileAuthor
    change: FileChange


def _at(view: RunView, index: int) -> list[_Placed]:
    """What comes after the last step has no step of its own, so the last one shows it."""
    changes = view.needed_files(index).index().changes
    found = [
        _Placed("during" if by == "step" else "before", cast(FileAuthor, by), change)
        for by, change in changes.get(index, [])
    ]
    if index == len(view.steps) - 1:
        found += (_Placed("after", cast(FileAuthor, by), change) for by, change in changes.get(index + 1, []))
    return found


def total(view: RunView, index: int) -> int:
    return len(_at(view, index))


def counts(view: RunView, index: int) -> tuple[int, int]:
    """How many paths a step has changed, and how many others' changes are shown at it."""
    if view.files is None:
        return 0, 0
    try:
        placed = _at(view, index)
    except VCRError:
        return 0, 0  # the list of steps does without, and the tab says what is damaged
    own = {each.change.path for each in placed if each.when == "during"}
    return len(own), len({each.change.path for each in placed if each.when != "during"})


def of_step(view: RunView, index: int, start: int) -> StepFiles:
    files, placed = view.needed_files(index), _at(view, index)
    most_lines = _MOST_LINES if view.whole else _FIRST_LINES
    return StepFiles(
        total=len(placed),
        changes=[
            ChangedFile(each.when, each.by, file_diff(files, each.change, most_lines))
            for each in placed[start : start + PAGE]
        ],
        in_git=index in files.index().in_git,
    )


def long_diff(view: RunView, index: int, at: int) -> FileDiff:
    placed = _at(view, index)
    if at >= len(placed):
        raise VCRError(f"Step {index} has no such change.")
    return file_diff(view.needed_files(index), placed[at].change, _MOST_LINES)
