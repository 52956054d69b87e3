"""Turns the draft of one file into its entry in `files=`, as a value and as Python."""

import posixpath
from dataclasses import dataclass

from ...errors import EditError
from ...secrets.vault import MASK
from ..arguments import EditDraft
from ..files import contents
from ..run_files import RunFiles
from .python import edited_text


@dataclass(frozen=True)
class FileEdit:
    """None stands for a file that is not there. Only the text of a file that is edited is read."""

    name: str
    before: str | None
    after: str | None
    code: str
    """Python for `after`."""


def file_edit(files: RunFiles, index: int, draft: EditDraft, label: str) -> FileEdit | None:
    """None if the draft changes nothing. `label` is Python for the run."""
    if posixpath.isabs(draft.path):
        raise EditError("Give the path as the tree has it, from the run's working folder.")
    shown = contents.file(files, index, draft.path)
    name = files.name_at(index, shown.path)
    if MASK.search(name):
        raise EditError(f"{shown.path} has a masked secret in its name, so it cannot be edited.")
    if draft.remove:
        return FileEdit(name, None, None, "None")
    if shown.locked:
        raise EditError(f"{shown.locked} Pass its new content to fork(files=...).")
    if draft.text.encode(errors="replace").decode() != draft.text:
        raise EditError("The text has half of a surrogate pair, which UTF-8 cannot hold.")
    if shown.kind != "file":
        return FileEdit(name, None, draft.text, repr(draft.text))
    before, after = shown.text or "", draft.text
    if before == after:
        return None
    if shown.crlf:
        before, after = before.replace("\n", "\r\n"), after.replace("\n", "\r\n")
    stored = contents.beginning(files, files.before(index).tree[name]) or b""
    source = f"{label}.files_at({index})[{name!r}].decode()"
    return FileEdit(name, before, after, edited_text(source, stored.decode(), before, after))
