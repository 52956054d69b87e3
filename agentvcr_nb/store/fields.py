"""The fields of a run that is being written."""

from collections.abc import Mapping
from typing import NamedTuple

from ..secrets.vault import vault
from . import cells
from .annotations import Annotation, Change

MOST = 200
_LONGEST_NAME = 100


class Field(NamedTuple):
    """One value, and when it was set. See `Annotation`."""

    value: cells.Cell
    """It is not masked yet, since a secret in it may become known only later in the run."""
    step: int | None = None
    after: int = 0


def column_of(name: str) -> str:
    return f"meta_{name}" if name in cells.TAKEN else cells.scalar(name)[:_LONGEST_NAME]


class Fields:
    """They are kept here too, so that a store which fails for a while loses none."""

    def __init__(self) -> None:
        self.by_column: dict[str, Field] = {}
        self.is_saved = True

    def set(self, given: Mapping[str, Field]) -> bool:
        """False if there was no room for all."""
        for column, field in given.items():
            if column in self.by_column or len(self.by_column) < MOST:
                old, self.by_column[column] = self.by_column.get(column), field
                self.is_saved &= old is not None and repr(old.value) == repr(field.value)
        return given.keys() <= self.by_column.keys()

    def annotations(self) -> list[Annotation]:
        return [
            Annotation(
                id=f"f{at:03}",
                kind="field",
                name=vault.mask(column),
                value=value,
                step=field.step,
                after=field.after,
            )
            for at, (column, field, value) in enumerate(self._masked())
        ]

    def _masked(self) -> list[tuple[str, Field, cells.Cell]]:
        knew = len(vault.learned)
        found = [(column, field, cells.cell(column, field.value)) for column, field in self.by_column.items()]
        # One field may name a secret that stands in an earlier one too.
        return found if len(vault.learned) == knew else self._masked()

    def change(self) -> Change:
        return Change(self.annotations(), remove=lambda each: each.kind == "field")
