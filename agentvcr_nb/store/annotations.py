"""What stands beside a run's events: its fields, its notes, its scores and the name that it was given."""

import dataclasses
import json
from collections.abc import Callable, Iterable
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from ..data.json_values import map_text
from ..errors import StoreError
from ..tape.fields import Count, Time
from ..tape.signing import sign
from .cells import Cell
from .store import Store

Kind = Literal["field", "note", "score", "computed", "name"]
"""`computed` is a score that a function gave, and can give again."""
SCORES: tuple[Kind, ...] = ("score", "computed")
KEEPING: tuple[Kind, ...] = ("note", "score", "name")
"""Somebody's work would be lost with these, so their run is not pruned."""


class Annotation(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One field, note, score or name. Its texts are masked."""

    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-z]{1,32}\Z")]
    kind: Kind
    name: str = ""
    """Of a field or a score."""
    value: Cell = None
    step: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None
    """The step that it is about. For a field, the step inside which it was set."""
    after: Count = 0
    """Of a field: how many steps had started when it was set."""
    who: str = ""
    when: Time = 0.0
    signature: str = ""
    """Of a name. `vcr.load` goes by names, so one must not be able to stand in for another unnoticed."""

    def __post_init__(self) -> None:
        allowed = (bool, int, float, str) if self.kind in SCORES else str
        if self.kind != "field" and not isinstance(self.value, allowed):
            raise ValueError(f"a {self.kind} has no value")

    @property
    def slot(self) -> tuple[str, str, int | None]:
        """Of two that have the same, the later replaces the earlier."""
        if self.kind in SCORES:
            return "score", self.name, self.step
        return self.kind, self.id if self.kind == "note" else self.name, None

    def masked(self, mask: Callable[[str], str]) -> "Annotation":
        return replace(self, name=mask(self.name), value=map_text(self.value, mask), who=mask(self.who))


@dataclasses.dataclass(frozen=True)
class Change:
    """What to do to a run's annotations."""

    add: Iterable[Annotation] = ()
    remove: Callable[[Annotation], bool] = lambda annotation: False


_decoder = msgspec.json.Decoder(Annotation)


def signature(run: str, name: str) -> str:
    return sign("name", json.dumps([run, name]).encode())


def latest(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Those that no later one has replaced, oldest first."""
    in_order = sorted(annotations, key=lambda each: (each.when, each.id))
    slots = {each.slot: each for each in in_order}
    return list({each.id: each for each in in_order if slots[each.slot] is each}.values())


def _place(run: str, annotation: str) -> bytes:
    return f"{run} annotation {annotation}".encode()


def read(store: Store, run: str, kind: Kind | None = None) -> list[Annotation]:
    if not store.has_todays_tables():
        return []
    statement, values = "SELECT id, data FROM {annotations} WHERE run = ?", [run]
    if kind:
        statement, values = f"{statement} AND kind = ?", [run, kind]
    try:
        rows = store.checked.query(statement, values)
        return latest(_decoder.decode(store.opened(data, _place(run, id))) for id, data in rows)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise StoreError(f"A note of run {run} in {store.location} is damaged: {error!s:.200}.") from None


def write(store: Store, run: str, change: Change) -> list[Annotation]:
    """Gives all that the run then has. The caller holds a transaction."""
    before = read(store, run)
    after = latest([*(each for each in before if not change.remove(each)), *change.add])
    old, new = {each.id: each for each in before}, {each.id: each for each in after}
    gone = [(run, each.id) for each in before if new.get(each.id) != each]
    rows = [
        (run, each.id, each.kind, each.step, store.sealed(msgspec.json.encode(each), _place(run, each.id)))
        for each in after
        if old.get(each.id) != each
    ]
    store.writable.change(
        [
            ("DELETE FROM {annotations} WHERE run = ? AND id = ?", gone),
            ("INSERT INTO {annotations} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows),
        ]
    )
    return after


def keeping(store: Store) -> set[str]:
    """The runs that have a note, a name, or a score that no function gave."""
    if not store.has_todays_tables():
        return set()
    statement = "SELECT DISTINCT run FROM {annotations} WHERE kind IN (?, ?, ?)"
    return {run for (run,) in store.checked.query(statement, KEEPING)}
