"""The tables of a store, as the list of migrations that makes them. docs/storage.md describes them.

A statement names a table as `{runs}`, and each database fills in its own name for it. A migration that has
been released never changes. One only adds: it rewrites no event, so every signature still holds afterwards.
"""

from functools import lru_cache
from typing import NamedTuple

from ..errors import StoreError

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE IF NOT EXISTS {meta} (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE IF NOT EXISTS {runs} (
            id TEXT PRIMARY KEY, name TEXT, status TEXT NOT NULL, parent TEXT, tree TEXT NOT NULL,
            forked_at INTEGER, started DOUBLE PRECISION NOT NULL, duration_s DOUBLE PRECISION,
            steps INTEGER NOT NULL, effects INTEGER NOT NULL, made_by TEXT NOT NULL, owner TEXT NOT NULL,
            pinned INTEGER NOT NULL, pruned INTEGER NOT NULL, cause_trace TEXT, cause_span TEXT
        )""",
        "CREATE INDEX IF NOT EXISTS {by_tree} ON {runs} (tree)",
        "CREATE INDEX IF NOT EXISTS {by_name} ON {runs} (name, started)",
        "CREATE INDEX IF NOT EXISTS {by_cause} ON {runs} (cause_trace) WHERE cause_trace IS NOT NULL",
        """CREATE TABLE IF NOT EXISTS {events} (
            run TEXT, seq INTEGER, data {BYTES} NOT NULL, PRIMARY KEY (run, seq)
        )""",
        "CREATE TABLE IF NOT EXISTS {blobs} (hash {BYTES} PRIMARY KEY, data {BYTES} NOT NULL)",
    ),
    (
        # What a run permits only once, and what leaves no step to show for it: going on from its pause, and
        # the approval of an effect that the guard held. The insert is the claim.
        """CREATE TABLE IF NOT EXISTS {claims} (
            tree TEXT, claim TEXT, run TEXT NOT NULL, step INTEGER NOT NULL, PRIMARY KEY (tree, claim)
        ) {KEYED}""",
        # Fields, notes, scores and a given name. They can change, so they stand beside a run's events.
        """CREATE TABLE IF NOT EXISTS {annotations} (
            run TEXT, id TEXT, kind TEXT NOT NULL, step INTEGER, data {BYTES} NOT NULL, PRIMARY KEY (run, id)
        ) {KEYED}""",
        # The index of the cells in `summaries`. In an encrypted store `name` and `value` are keyed hashes.
        # `data` is reserved.
        """CREATE TABLE IF NOT EXISTS {fields} (
            run TEXT, name TEXT, value {BYTES} NOT NULL, data {BYTES} NOT NULL, PRIMARY KEY (run, name)
        ) {KEYED}""",
        "CREATE INDEX IF NOT EXISTS {by_field} ON {fields} (name, value)",
        # A row with no name marks a run whose end has not been summarized.
        "INSERT INTO {fields} SELECT id, '', '', '' FROM {runs}",
        # The last three can be derived, and a run may lack them. `data` has the cells of `summaries.py`.
        """CREATE TABLE IF NOT EXISTS {summaries} (
            run TEXT PRIMARY KEY, input_tokens BIGINT, output_tokens BIGINT, cost_usd DOUBLE PRECISION,
            data {BYTES} NOT NULL
        ) {KEYED}""",
        # Where the events of a step stand.
        """CREATE TABLE IF NOT EXISTS {steps} (
            run TEXT, step INTEGER, started INTEGER NOT NULL, ended INTEGER, PRIMARY KEY (run, step)
        ) {KEYED}""",
        # The blob that has the whole state after an event.
        """CREATE TABLE IF NOT EXISTS {snapshots} (
            run TEXT, seq INTEGER, hash {BYTES} NOT NULL, PRIMARY KEY (run, seq)
        ) {KEYED}""",
    ),
)
"""The statements that lead to format 1, to format 2, and so on."""

FORMAT = len(MIGRATIONS)
"""The version of the tables, of the events and of the `.avcr` file."""

OF_A_LISTING = ("annotations", "fields", "summaries")
OF_A_RUN = ("events", "claims", *OF_A_LISTING, "steps", "snapshots")
"""The tables whose rows go when their `run` is deleted."""
_NAMES = ("meta", "runs", "blobs", *OF_A_RUN, "by_tree", "by_name", "by_cause", "by_field")


def upgrade_from(version: int) -> list[str]:
    """The statements that bring a store up to date, for one transaction. An empty store has version 0."""
    return [
        *(statement for migration in MIGRATIONS[version:] for statement in migration),
        f"INSERT INTO {{meta}} VALUES ('format', '{FORMAT}') "
        "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    ]


def checked_version(version: object, where: str) -> int:
    text = str(version)
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise StoreError(f"{where} is damaged: it has no format version.")
    if int(text) > FORMAT:
        raise StoreError(
            f"{where} has format version {version}, and this agentvcr_nb reads up to {FORMAT}. "
            "It was left untouched. Upgrade agentvcr_nb to open it."
        )
    return int(text)


class Dialect(NamedTuple):
    """What differs between the databases."""

    prefix: str
    """Before the name of each table and index."""
    parameter: str
    bytes_type: str
    keyed: str
    """What makes a table be stored in its primary key, where that is possible."""


@lru_cache(maxsize=256)
def spelled(statement: str, dialect: Dialect) -> str:
    names = {name: dialect.prefix + name for name in _NAMES}
    return statement.format(**names, BYTES=dialect.bytes_type, KEYED=dialect.keyed).replace(
        "?", dialect.parameter
    )
