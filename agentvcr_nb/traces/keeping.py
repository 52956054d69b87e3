"""Where a run's annotations are kept.

A stored run has them in its store. A file is never rewritten, so what is added to a run that was opened from
one goes to the default store, and is found there when the run is opened again.
"""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..engine.context import within
from ..errors import StoreError, VCRError, warn
from ..session import session
from ..store import annotations, locate, summaries
from ..store.annotations import Annotation, Change
from ..store.archive import Archive
from ..store.fields import Field, Fields, column_of
from ..store.store import Store
from ..tape import blobs
from ..tape.log import Log


class _Kept:
    def __init__(self) -> None:
        self.unsaved: dict[str, list[Annotation]] = {}
        """The fields of the runs whose store has failed."""
        self.told: set[str] = set()
        """The failures of a store that the user has been warned of."""


of_this_process = session.part(_Kept)


@dataclass(frozen=True)
class Annotated:
    """The annotations of one run."""

    key: str
    """The run's id, or for an imported run a hash."""
    store: Store | None
    """With none, the default store is used, which need not have the run."""
    brought: list[Annotation] = field(default_factory=list)
    """Those that its file has, or that only this process has."""
    refusal: str = ""
    """Why nothing can be added."""

    def read(self) -> list[Annotation]:
        # A recorded cell may do this, and our own store is no part of its world.
        with within(None):
            stored = annotations.read(self.store, self.key) if self.store else self._in_the_default_store()
        return annotations.latest([*stored, *self.brought])

    def to_show(self) -> list[Annotation]:
        """A run can be looked at while its store is away. That is told once, since a view asks often."""
        try:
            found = self.read()
        except StoreError as error:
            if not self.is_unsaved and str(error) not in of_this_process.told:
                of_this_process.told.add(str(error))
                warn(f"{error} The notes and scores that it has are not shown.")
            return self.brought
        of_this_process.told.clear()
        return found

    @property
    def is_unsaved(self) -> bool:
        return self.store is not None and self.key in of_this_process.unsaved

    def _in_the_default_store(self) -> list[Annotation]:
        store = locate.open_store()
        if self.refusal or not locate.exists(store):
            return []
        # Fields are the run's own, and come with it.
        return [each for each in annotations.read(store, self.key) if each.kind != "field"]

    def change(self, change: Change) -> None:
        if self.refusal:
            raise VCRError(self.refusal)
        if any(map(change.remove, self.brought)) and not change.add and not self.store:
            raise VCRError("That is in the run's file, which is never rewritten. Nothing was removed.")
        with within(None):
            store = self.store or locate.open_store()
            store.look_again()
            if self.store and (locate.is_deleted(store) or not store.rows(id=self.key, pruned=0)):
                raise StoreError(
                    f"Run {self.key} is not in {store.location}: it was removed, or could not be stored. "
                    "Nothing was added. save() it, and add to the run that vcr.load gives for that file."
                )
            summaries.update(store, self.key, change)


def of_a_log(log: Log) -> Annotated:
    source = log.events.source
    if isinstance(source, Store):
        return Annotated(log.id, source, of_this_process.unsaved.get(log.id, []))
    if isinstance(source, Archive):
        if isinstance(log.home, Store):  # a fork has copied it there, with all that it had
            return Annotated(log.id, log.home)
        return Annotated(log.id, None, source.annotations.get(log.id, []))
    refusal = (
        f"Run {log.id} is a replay, which is not stored, so this would be lost. Use the run that it replays."
    )
    return Annotated(log.id, None, refusal=refusal)


def of_an_imported_run(run: str, known_by: list[object], fields: Mapping[str, object]) -> Annotated:
    """Other tools' ids need not be unique, so the key has more than the id."""
    key = f"imported {blobs.digest(json.dumps([run, known_by]).encode()).hex()}"
    own = Fields()
    own.set({column_of(name): Field(value) for name, value in fields.items()})
    return Annotated(key, None, own.annotations())


def given_name(log: Log) -> str | None:
    """A run still shows its recorded name when its store is away."""
    kept = of_a_log(log)
    found = kept.brought
    if kept.store and log.events.in_store and not kept.is_unsaved:
        with within(None), contextlib.suppress(StoreError):
            found = annotations.latest([*annotations.read(kept.store, log.id, "name"), *found])
    return next((each.value for each in found if each.kind == "name"), None)
