"""Which records of a file make one run.

A reader's `split` cuts a file into pieces. Pieces that share a tie, also through others and in other files,
are one run, whose records go through the reader's `read` as those of a whole file do.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..values.fields import Fields


@dataclass(frozen=True)
class Piece:
    """Records that belong to one run. With no ties, they are all of it."""

    records: Sequence[Fields]
    ties: Sequence[str] = ()
    """Ids, such as that of its trace or of a subagent that it started. An empty one ties nothing."""
    alias: str = ""
    """An id that unrelated pieces may have too, and so ties only where some piece has it among its ties."""
    leads: bool = True
    """False if it only adds to other pieces, and is no run without one."""


def each_apart(records: Iterable[Fields]) -> list[Piece]:
    return [Piece([record]) for record in records]


def by_id(records: Iterable[Fields], id_of: Callable[[Fields], str]) -> list[Piece]:
    """A record with no id goes with the one before it, or at the top of the file, with the first after it."""
    grouped: dict[str, list[Fields]] = {}
    current = ""
    for record in records:
        current = id_of(record) or current
        if current not in grouped:
            grouped[current] = grouped.pop("", [])
        grouped[current].append(record)
    return [Piece(held, [name]) for name, held in grouped.items()]


def tied(ties: Sequence[Iterable[str]]) -> list[list[int]]:
    """Given the ties of each piece, the places of the pieces of each run, in the order of the file."""
    leaders = list(range(len(ties)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    first: dict[str, int] = {}
    for at, names in enumerate(ties):
        for name in filter(None, names):
            leaders[leader(at)] = leader(first.setdefault(name, at))
    runs: dict[int, list[int]] = {}
    for at in range(len(ties)):
        runs.setdefault(leader(at), []).append(at)
    return list(runs.values())
