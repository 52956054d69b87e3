"""The edits of a run: as the engine applies them, and as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import EditError
from ..secrets.vault import vault
from ..state.codec.decode import revived
from ..state.codec.encode import Encoder, document
from ..state.codec.nodes import Document
from ..state.paths import label_at, last_word, parse
from ..state.values.contents import MISSING
from .bodies import EditKind, EditTarget, StoredEdit
from .log import Log

OVERRIDES: tuple[EditKind, ...] = ("model", "system", "system_append", "params", "seed")
"""The kinds of edit that hold for every model call from their step on."""


@dataclass
class ScheduledEdit:
    """An edit, and when it lands."""

    at: int
    kind: EditKind
    path: str
    before: object
    """`MISSING` for a new key."""
    after: Any
    who: str
    when: float
    where: EditTarget = field(default_factory=EditTarget)
    inherited: bool = False
    """It was made for an ancestor of this run."""
    landed: bool = False
    holders: list[object] = field(default_factory=list)
    """Once a state edit has landed: the live objects on its path."""

    def is_for(self, name: str, key: str) -> bool:
        """Whether an edit of an input or an output is meant for this call.

        An inherited one needs the same key.
        """
        return self.where.name == name and (self.where.key == key or not self.inherited)


def _document_at(path: str, value: object) -> Document:
    """A dict with the value alone, which is masked as all the names along its path say."""
    try:
        label = label_at(parse(path))
    except EditError:  # An edit of a whole output has no path.
        label = None
    if type(value) is str:
        value = vault.named(last_word(path), value)
    encoder, holder = Encoder(), {last_word(path): value}
    if label:
        encoder.label_item(holder, 1, label)
    return document(holder, encoder)


def stored_edit(edit: ScheduledEdit) -> StoredEdit:
    def stored(value: object) -> Document | None:
        return None if value is MISSING else _document_at(edit.path, value)

    return StoredEdit(
        at=edit.at,
        kind=edit.kind,
        path=edit.path,
        who=edit.who,
        when=edit.when,
        where=edit.where,
        before=stored(edit.before),
        after=stored(edit.after),
    )


def edits_of(log: Log, reveal: Callable[[str], str] | None = None) -> list[ScheduledEdit]:
    """With `reveal`, their new values are made for the agent. Else they are to look at."""

    def value(stored: Document | None, for_the_agent: bool = False) -> object:
        if stored is None:
            return MISSING
        (found,) = (
            revived(stored, log.trusted, reveal) if reveal and for_the_agent else log.look(stored)
        ).values()
        return found

    found = []
    for edit in log.stored_edits():
        before, after = value(edit.before), value(edit.after, edit.kind not in ("stubs", "code", "files"))
        found.append(
            ScheduledEdit(edit.at, edit.kind, edit.path, before, after, edit.who, edit.when, edit.where, True)
        )
    return found
