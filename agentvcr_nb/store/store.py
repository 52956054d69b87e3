"""Runs, their events and their blobs, in any database."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..model.errors import StoreError
from . import blobs
from .database import FORMAT, Database
from .rows import COLUMNS, Row, is_gone

_SAVE_ROW = (
    f"INSERT INTO runs ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))}) ON CONFLICT (id) DO UPDATE "
    "SET status = excluded.status, duration_s = excluded.duration_s, steps = excluded.steps, "
    "effects = excluded.effects"
)


def check_version(version: Any, where: str) -> None:
    if not str(version).isdecimal():
        raise StoreError(f"{where} is damaged: it has no format version.")
    if int(version) > FORMAT:
        raise StoreError(
            f"{where} has format version {version}, and this agentvcr_nb reads up to {FORMAT}. "
            "It was left untouched. Upgrade agentvcr_nb to open it."
        )


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.location = database.location
        self._checked = False

    @property
    def _db(self) -> Database:
        if not self._checked:
            found = self.database.query("SELECT value FROM meta WHERE name = 'format'")
            if not found:
                self.database.query(
                    "INSERT INTO meta VALUES ('format', ?) ON CONFLICT DO NOTHING", [str(FORMAT)]
                )
            check_version(found[0][0] if found else FORMAT, f"The store at {self.location}")
            self._checked = True
        return self.database

    def write(
        self,
        run: str,
        events: Sequence[tuple[int, bytes]],
        texts: Mapping[str, bytes],
        row: Row | None = None,
        *,
        replace: bool = False,
    ) -> None:
        """All or nothing. With `replace`, these events take the place of the run's others."""
        db = self._db
        packed = [(blobs.hash_of(ref), blobs.compress(data)) for ref, data in texts.items()]
        with db.transaction():
            if row:
                db.query(_SAVE_ROW, [getattr(row, column) for column in COLUMNS])
            if replace:
                db.query("DELETE FROM events WHERE run = ?", [run])
            if packed:
                db.many("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", packed)
            db.many(
                "INSERT INTO events VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                [(run, seq, data) for seq, data in events],
            )

    def tidy(self) -> None:
        self._db.tidy()

    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]:
        found = self._db.query(
            "SELECT seq, data FROM events WHERE run = ? AND seq >= ? ORDER BY seq", [run, since]
        )
        return [(seq, bytes(data)) for seq, data in found]

    def blob(self, ref: str) -> bytes:
        found = self._db.query("SELECT data FROM blobs WHERE hash = ?", [blobs.hash_of(ref)])
        if not found:
            raise StoreError(f"The store at {self.location} is damaged: a value of this run is missing.")
        return blobs.decompress(bytes(found[0][0]))

    def rows(self, **equal: Any) -> list[Row]:
        """Oldest first. A run whose process died without ending it is `interrupted`."""
        where = " AND ".join(f"{column} = ?" for column in COLUMNS if column in equal) or "1 = 1"
        values = [equal[column] for column in COLUMNS if column in equal]
        found = self._db.query(
            f"SELECT {', '.join(COLUMNS)} FROM runs WHERE {where} ORDER BY started", values
        )
        rows = [Row(*columns) for columns in found]
        for row in rows:
            if row.status in ("running", "paused") and is_gone(row.owner):
                row.status = "interrupted"
        return rows
