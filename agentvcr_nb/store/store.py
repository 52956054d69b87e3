"""Runs, their events and their blobs, in any database."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..errors import StoreError
from ..tape import blobs, file_items
from ..tape.row import COLUMNS, RunRow, is_gone
from . import cipher, compression, schema
from .cipher import SEALED, Cipher, KeyProblem
from .database import Database

_SAVE_ROW = (
    f"INSERT INTO {{runs}} ({', '.join(COLUMNS)}) VALUES ({', '.join('?' * len(COLUMNS))}) "
    "ON CONFLICT (id) DO UPDATE SET status = excluded.status, duration_s = excluded.duration_s, "
    "steps = excluded.steps, effects = excluded.effects, forked_at = excluded.forked_at"
)
_MARK = "INSERT INTO {fields} VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
_USES = -1
"""The `seq` of the row in which a packed run lists its blobs, so that pruning need not read the run."""
_PAGES = -2
"""That of the row which lists the pages of its files. The run needs the blobs that those name, too."""
CALLS = -3
"""That of the row with its model calls, from which a listing works out its cost."""
UNSUMMARIZED = ""
"""The name under which the index has the runs whose end has no summary. A filter cannot rule them out."""


def _place(run: str, seq: int) -> bytes:
    return f"{run} {seq}".encode()


def _listed(refs: Iterable[str]) -> bytes:
    return b"\0" + b"".join(map(blobs.hash_of, refs))


def _hashes_in(listed: bytes) -> list[bytes]:
    return [listed[at : at + 16] for at in range(1, len(listed), 16)]


class Store:
    """Reads a store of any format as it is. The first change to an older one upgrades it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.location = database.location
        self._what = f"The store at {self.location}"
        self._meta: dict[str, str] = {}
        self._format = 0
        self.tidied_at = float("-inf")
        """When the end of a run last gave its free space back, by the monotonic clock."""
        self._unlocked: tuple[str | None, Cipher] | None = None

    def _read_meta(self) -> None:
        meta = dict(self.database.query("SELECT name, value FROM {meta}"))
        self._format = schema.checked_version(meta.get("format"), self._what)
        self._meta = meta

    @property
    def checked(self) -> Database:
        """The database, once it is known to have a format that this version reads."""
        if not self._meta:
            self._read_meta()
        return self.database

    @property
    def writable(self) -> Database:
        """The database, once it has today's format."""
        database = self.checked
        if self._format < schema.FORMAT:
            try:
                # One transaction: a process that is killed meanwhile leaves the store as it was.
                with database.alone():
                    self._read_meta()  # another process may have come first
                    for statement in schema.upgrade_from(self._format):
                        database.query(statement)
            except StoreError as error:
                raise StoreError(
                    f"{error} It has format {self._format}, and takes no change until it is upgraded to "
                    f"{schema.FORMAT}. Any change does that, if it is made with the right to create tables."
                ) from error
            self._read_meta()
        return database

    def look_again(self) -> None:
        """Another process may have encrypted or upgraded the store."""
        self._read_meta()

    def has_todays_tables(self) -> bool:
        """For a reader, who must not upgrade the store."""
        if self._format < schema.FORMAT:
            self._read_meta()
        return self._format == schema.FORMAT

    def takes_a_readers_findings(self) -> bool:
        """Whether a reader may keep what it has worked out. That must not upgrade or encrypt it."""
        return self.has_todays_tables() and ("lock" in self._meta or cipher.chosen_key() is None)

    def _cipher(self) -> Cipher:
        key = cipher.chosen_key()
        if self._unlocked is None or self._unlocked[0] != key:
            if "lock" not in self._meta:
                self._read_meta()
            self._unlocked = key, cipher.unlock(self._meta.get("lock", ""), self._what)
        return self._unlocked[1]

    def cipher_to_read(self) -> Cipher | None:
        return self._cipher() if "lock" in self._meta else None

    def cipher_to_write(self) -> Cipher | None:
        """The first key that is used becomes the store's. From then on nothing is written without it."""
        if "lock" not in self._meta:
            if (key := cipher.chosen_key()) is None:
                return None
            lock = cipher.fresh(key).lock
            self.checked.change([("INSERT INTO {meta} VALUES ('lock', ?) ON CONFLICT DO NOTHING", [[lock]])])
        return self._cipher()

    def sealed(self, data: bytes, place: bytes) -> bytes:
        """The data as it is stored: encrypted, if the store is."""
        lock = self.cipher_to_write()
        return lock.seal(data, place) if lock else data

    def opened(self, data: object, place: bytes) -> bytes:
        return self._opened(data, place, self._what)

    def write(
        self,
        run: str,
        events: Sequence[tuple[int, bytes]],
        texts: Mapping[str, bytes],
        row: RunRow | None = None,
        *,
        uses: Iterable[str] | None = None,
        pages: Sequence[str] = (),
    ) -> None:
        """All or nothing.

        With `uses`, these replace the run's events, and `uses` is every blob that they need, but for those
        that `pages` lead to.
        """
        # Another process may have encrypted or upgraded the store since the last run.
        if not self._meta or (events and events[0][0] == 0):
            self._read_meta()
        database = self.writable
        batch: list[tuple[str, Sequence[Sequence[object]]]] = []
        if row:
            batch.append((_SAVE_ROW, [[getattr(row, column) for column in COLUMNS]]))
            batch.append((_MARK, [[run, UNSUMMARIZED, b"", b""]]))
        if uses is not None:
            batch.append(("DELETE FROM {events} WHERE run = ?", [[run]]))
            events = [(_USES, _listed(uses)), *events]
            if pages:
                events = [(_PAGES, _listed(pages)), *events]
        packed = list(
            zip(map(blobs.hash_of, texts), compression.compress_all(list(texts.values())), strict=True)
        )
        if lock := self.cipher_to_write():
            packed = [(lock.blind(name), lock.seal(data, name)) for name, data in packed]
            events = [(seq, lock.seal(data, _place(run, seq))) for seq, data in events]
        if packed:
            # Blobs are written in sorted order, or two writers of the same ones could deadlock.
            batch.append(("INSERT INTO {blobs} VALUES (?, ?) ON CONFLICT DO NOTHING", sorted(packed)))
        rows = [(run, seq, data) for seq, data in events]
        database.change([*batch, ("INSERT INTO {events} VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)])

    def _opened(self, data: object, place: bytes, what: str) -> bytes:
        if not isinstance(data, bytes):
            raise StoreError(f"{what} is damaged: a value is not binary.")
        return self._cipher().open(data, place, what) if data[:1] == SEALED else data

    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]:
        found = self.checked.query(
            "SELECT seq, data FROM {events} WHERE run = ? AND seq >= ? ORDER BY seq", [run, since]
        )
        what = f"Run {run} in {self.location}"
        return [(seq, self._opened(data, _place(run, seq), what)) for seq, data in found]

    def rows_at(self, seq: int, runs: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """One row of the events of each of these runs that has it."""
        for some in (runs[at : at + 500] for at in range(0, len(runs), 500)):
            statement = (
                f"SELECT run, data FROM {{events}} WHERE seq = ? AND run IN ({', '.join('?' * len(some))})"
            )
            for run, data in self.checked.query(statement, [seq, *some]):
                yield run, self.opened(data, _place(run, seq))

    def names_of(self, content_hash: bytes) -> list[bytes]:
        """The hashes that a blob may be stored under.

        Runs from before the store had a key stay in the clear.
        """
        if "lock" in self._meta:
            with contextlib.suppress(KeyProblem):
                return [self._cipher().blind(content_hash), content_hash]
        return [content_hash]

    def find_blob(self, ref: str) -> bytes | None:
        database, content_hash = self.checked, blobs.hash_of(ref)
        for name in self.names_of(content_hash):
            for (data,) in database.query("SELECT data FROM {blobs} WHERE hash = ?", [name]):
                return compression.decompress(self._opened(data, content_hash, self._what))
        return None

    def find_blobs(self, refs: Iterable[str]) -> dict[str, bytes]:
        """The blobs that are there and match their hashes, read in a few queries."""
        database, found = self.checked, {}
        wanted = {blobs.hash_of(ref): ref for ref in refs}
        hashes = {self.names_of(each)[0]: each for each in wanted} if "lock" in self._meta else {}
        names = sorted(hashes or wanted)
        for some in (names[at : at + 500] for at in range(0, len(names), 500)):
            statement = f"SELECT hash, data FROM {{blobs}} WHERE hash IN ({', '.join('?' * len(some))})"
            for name, stored in database.query(statement, some):
                content_hash = hashes.get(name, name)
                data = compression.decompress(self._opened(stored, content_hash, self._what))
                if blobs.digest(data) == content_hash:
                    found[wanted[content_hash]] = data
        return found

    def blob(self, ref: str) -> bytes:
        data = self.find_blob(ref)
        if data is None:
            self.check_key()
            raise StoreError(f"{self._what} lacks a value of this run: the run was pruned, or it is damaged.")
        return data

    def check_key(self) -> None:
        self._read_meta()
        if "lock" in self._meta:
            self._cipher()

    def uses(self, run: str, pages_read: dict[bytes, set[bytes]]) -> set[bytes]:
        """The content hashes of the blobs that a run needs. Runs share pages, which `pages_read` keeps."""
        found: set[bytes] = set()
        pages: list[bytes] = []
        for seq, data in self.events(run, _PAGES):
            if seq == _PAGES:
                pages = _hashes_in(data)
            elif seq == _USES:
                found = set(_hashes_in(data))
                break
            else:
                text = data.decode("utf-8", "replace")
                named = list(map(blobs.hash_of, blobs.REFERENCE.findall(text)))
                found.update(named)
                if text.partition("\n")[2].startswith('{"e":"files"'):
                    pages += named
        for page in pages:
            if page not in pages_read:
                pages_read[page] = {page, *self._named_in(page)}
            found |= pages_read[page]
        return found

    def _named_in(self, page: bytes) -> list[bytes]:
        try:
            listed = file_items.read_page(self.find_blob(blobs.from_hash(page)) or b"[]")
            return [blobs.hash_of(ref) for item in listed.values() for ref in item.refs]
        except ValueError as error:
            raise StoreError(f"{self._what} is damaged: {error!s:.200}.") from None

    def rows(self, **equal: object) -> list[RunRow]:
        """The rows of the runs, oldest first. A run whose process died while it ran is `interrupted`."""
        where = " AND ".join(f"{column} = ?" for column in COLUMNS if column in equal) or "1 = 1"
        values = [equal[column] for column in COLUMNS if column in equal]
        statement = f"SELECT {', '.join(COLUMNS)} FROM {{runs}} WHERE {where} ORDER BY started"
        rows = [RunRow(*columns) for columns in self.checked.query(statement, values)]
        for at, row in enumerate(rows):
            if row.status in ("running", "paused") and is_gone(row.owner):
                # It may have ended in good order since its row was read.
                again = self.checked.query(
                    f"SELECT {', '.join(COLUMNS)} FROM {{runs}} WHERE id = ?", [row.id]
                )
                row = rows[at] = RunRow(*again[0]) if again else row
                row.status = "interrupted" if row.status in ("running", "paused") else row.status
        return rows

    def claim(self, row: RunRow, what: str) -> bool:
        """True for the first who asks, in any process. It is for what a run permits only once."""
        statement = "INSERT INTO {claims} VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        return bool(self.writable.query(statement, [row.tree, f"{what} {row.id}", row.id, row.steps]))

    def give_back(self, row: RunRow, what: str) -> None:
        """Undoes a claim that was not used."""
        self.writable.query(
            "DELETE FROM {claims} WHERE tree = ? AND claim = ?", [row.tree, f"{what} {row.id}"]
        )

    def set_pinned(self, run: str, pinned: bool) -> None:
        self.writable.change([("UPDATE {runs} SET pinned = ? WHERE id = ?", [[int(pinned), run]])])

    def unlist(self, runs: Iterable[str]) -> None:
        """Takes runs off the list, with all that a listing has of them. Their events stay."""
        rows = [[run] for run in runs]
        listed = [(f"DELETE FROM {{{table}}} WHERE run = ?", rows) for table in schema.OF_A_LISTING]
        self.writable.change([("UPDATE {runs} SET pruned = 1 WHERE id = ?", rows), *listed])

    def delete(self, runs: Iterable[str]) -> None:
        """Deletes runs. Their blobs stay until they are swept."""
        rows = [[run] for run in runs]
        of_the_runs = [(f"DELETE FROM {{{table}}} WHERE run = ?", rows) for table in schema.OF_A_RUN]
        self.writable.change([("DELETE FROM {runs} WHERE id = ?", rows), *of_the_runs])

    def sweep(self, among: Iterable[str] | None = None) -> None:
        """Deletes the blobs that no run needs: all of them, or those among some references."""
        database = self.writable
        with database.alone():
            self.check_key()
            if among is None:
                names = {name for (name,) in database.query("SELECT hash FROM {blobs}")}
            else:
                names = {name for ref in among for name in self.names_of(blobs.hash_of(ref))}
            needed, pages_read = set[bytes](), dict[bytes, set[bytes]]()
            for (run,) in database.query("SELECT id FROM {runs}"):
                needed |= self.uses(run, pages_read)
            if among is None:
                kept = {next((n for n in self.names_of(used) if n in names), b"") for used in needed}
            else:
                kept = {name for used in needed for name in self.names_of(used)}
            database.change([("DELETE FROM {blobs} WHERE hash = ?", [[name] for name in names - kept])])
