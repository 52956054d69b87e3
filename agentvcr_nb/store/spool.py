"""Keeps the steps that a store could not take in a local one, and delivers them later.

Without it, a run that paid after its store went away would look as if it had stopped before.
"""

import contextlib
import hashlib
from functools import cache
from pathlib import Path

from ..errors import StoreError
from ..secrets.key import data_folder
from ..tape import blobs
from . import annotations, summaries
from .sqlite import FILE, SQLite
from .store import Store


@cache
def _at(file: Path) -> Store:
    return Store(SQLite(file))


def _file(store: Store) -> Path:
    name = hashlib.blake2b(blobs.to_bytes(store.location), digest_size=8).hexdigest()
    return data_folder() / "spool" / name / FILE


def spool_of(store: Store) -> Store:
    try:
        return _at(_file(store))
    except RuntimeError as error:  # no home folder
        raise StoreError(str(error)) from None


def forget(store: Store, run: str) -> None:
    spool = spool_of(store)
    spool.delete([run])
    spool.sweep()
    spool.database.tidy()


def deliver(store: Store) -> None:
    """Moves over what ended runs have left. What cannot be moved now stays for the next time."""
    with contextlib.suppress(StoreError, OSError, RuntimeError):
        if not _file(store).exists():
            return
        spool = spool_of(store)
        for row in spool.rows():
            if not row.is_live:
                events = spool.events(row.id)
                # The blobs that are not here reached the store before it failed.
                texts = {ref: spool.find_blob(ref) for ref in map(blobs.from_hash, spool.uses(row.id, {}))}
                if events:
                    store.write(
                        row.id, events, {r: data for r, data in texts.items() if data is not None}, row
                    )
                if fields := annotations.read(spool, row.id):
                    summaries.update(store, row.id, annotations.Change(fields))
                forget(store, row.id)
