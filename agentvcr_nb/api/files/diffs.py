"""How one file has changed, as the lines of a diff."""

from collections.abc import Iterator
from itertools import islice

from ...analysis.file_changes import FileChange
from ...analysis.line_diff import blocks, lines_of
from ...tape import file_items
from ...tape.file_items import Item
from ..answers.steps import DiffLine, FileDiff
from ..run_files import RunFiles
from . import contents

_CONTEXT = 3
_MOST_BYTES = 2**20
_WIDEST = 1000
_BYTES_A_LINE = 100
"""A diff of long lines is cut after fewer of them."""


def file_diff(files: RunFiles, change: FileChange, most_lines: int) -> FileDiff:
    before, after = change.before, change.after
    found = FileDiff(path=files.shown_name(change.path), change=change.change, notes=[], lines=[])
    if change.change == "renamed":
        found.notes.append(f"It was {files.shown_name(change.old_path)}.")
    found.notes += _of_the_kind(change)
    if not (before.size or after.size) or file_items.same_content(before, after):
        return found
    sizes = " → ".join(f"{item.size:,}" for item in (before, after) if item.exists)
    if max(before.size, after.size) > _MOST_BYTES:
        found.notes.append(f"Too large to compare: {sizes} bytes.")
        return found
    old, new = contents.beginning(files, before), contents.beginning(files, after)
    if old is None or new is None:
        found.notes.append(f"A binary file: {sizes} bytes.")
        return found
    lines = _lines(_content(files, before, old), _content(files, after, new))
    room = most_lines * _BYTES_A_LINE
    for line in islice(lines, most_lines):
        found.lines.append(line)
        if (room := room - len(line.text)) < 0:
            break
    found.more = next(lines, None) is not None
    if not found.lines and before.kind == after.kind:
        found.notes.append("Only what is masked has changed.")
    return found


def _content(files: RunFiles, item: Item, data: bytes) -> list[str]:
    """A link's target is no text that lacks its final newline."""
    text = contents.readable(files, data)
    return lines_of(f"{text}\n" if item.kind == "link" else text)


def _of_the_kind(change: FileChange) -> Iterator[str]:
    before, after = change.before, change.after
    item = after if after.exists else before
    if before.exists and after.exists and before.kind != after.kind:
        yield f"A {before.kind} has become a {after.kind}."
    elif item.kind == "link":
        yield "A link. Its content is its target."
    elif item.kind == "folder":
        yield "A folder."
    elif not (before.size or after.size):
        yield "An empty file."
    if before.kind == after.kind and before.mode != after.mode:
        yield f"Mode {before.mode:o} → {after.mode:o}."


def _lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    def unchanged(start: int, stop: int) -> Iterator[DiffLine]:
        return (DiffLine("same", at + 1, at + shift + 1, _shown(old[at])) for at in range(start, stop))

    done, shift, has_begun = 0, 0, False
    for block in blocks(old, new):
        start = block.old.start
        if has_begun:
            stop = min(done + _CONTEXT, start)
            yield from unchanged(done, stop)
            done = stop
            if start - _CONTEXT > done:
                yield DiffLine("gap", None, None, "")
        yield from unchanged(max(done, start - _CONTEXT), start)
        for at in block.old:
            yield DiffLine("removed", at + 1, None, _shown(old[at]))
        for at in block.new:
            yield DiffLine("added", None, at + 1, _shown(new[at]))
        done, shift, has_begun = block.old.stop, block.new.stop - block.old.stop, True
    if has_begun:
        yield from unchanged(done, min(done + _CONTEXT, len(old)))


def _shown(line: str) -> str:
    if len(line) <= _WIDEST:
        return line
    return f"{line[:_WIDEST]}… ({len(line):,} characters)\n"
