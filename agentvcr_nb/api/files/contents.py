"""One file's content: how much of it is shown, and whether it can be edited."""

import posixpath

from msgspec.structs import replace

from ...secrets.vault import MASK
from ...tape.file_items import ABSENT, Item
from ...tape.files import contents
from ..answers.steps import ShownFile
from ..run_files import RunFiles

LONGEST = 200_000
"""How many characters of a file are shown."""
_PIECES = 5
"""So many of a file's stored pieces hold more than `LONGEST` characters, and more than a megabyte."""


def beginning(files: RunFiles, item: Item) -> bytes | None:
    """The stored content, or the start of a large one. None if it is binary."""
    if item.sealed:
        return None
    data = contents.as_stored(replace(item, pieces=item.refs[:_PIECES]), files.history.log.events.data)
    was_left_out = item.size > 0 and not data  # as a binary file is in a copy that was made with `mask=`
    return None if was_left_out or b"\0" in data else data


def readable(files: RunFiles, data: bytes) -> str:
    """A byte that is not UTF-8 is spelled out, so that a change to it shows."""
    return contents.as_bytes(files.mask(contents.as_text(data))).decode(errors="backslashreplace")


def file(files: RunFiles, index: int, path: str) -> ShownFile:
    name = files.name_at(index, posixpath.normpath(path))
    item = files.before(index).tree.get(name, ABSENT)
    found = ShownFile(path=files.shown_name(name), kind=item.kind, size=item.size)
    if item.kind == "link":
        found.text = readable(files, beginning(files, item) or b"")[:LONGEST]
    elif item.kind == "file":
        _add_the_text(found, files, item)
    if MASK.search(name) and not found.locked:
        found.locked = "Its name has a masked secret, so it cannot be edited."
    return found


def _add_the_text(found: ShownFile, files: RunFiles, item: Item) -> None:
    data = beginning(files, item)
    if data is None:
        found.locked = "A binary file, which is not shown."
        return
    text = readable(files, data)
    if len(text) > LONGEST or len(item.refs) > _PIECES:
        text = text[:LONGEST]
        found.locked = f"A large file. Its first {len(text):,} characters are shown, and cannot be edited."
    elif not _is_utf8(data):
        found.locked = "It is not UTF-8, so it cannot be edited here."
    found.crlf = 0 < text.count("\n") == text.count("\r\n")
    found.text = text.replace("\r\n", "\n") if found.crlf else text


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
