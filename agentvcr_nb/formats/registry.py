"""The readers and writers that are known. The built-in ones are registered as a plugin's are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from types import ModuleType
from typing import IO, Any, Protocol

from .. import entry_points
from ..data.chat import Message
from ..data.run import Status
from ..data.state import State
from ..data.step import Step
from ..errors import VCRError
from .masked import MaskedRun
from .steps.draft import Facts, Reading
from .steps.logged import LoggedStep
from .steps.pieces import Piece
from .values.fields import Fields

Matches = Callable[[dict[str, Any]], object]
Read = Callable[[list[dict[str, Any]]], Iterable[Message | LoggedStep] | Reading]
Write = Callable[[MaskedRun, IO[bytes]], object]


class ExportedRun(Protocol):
    """What a writer is given: a run whose values are JSON data, with every secret masked.

    Iterating gives its steps. Its members mean what they do on a `Trace`.
    """

    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str | None: ...

    @property
    def status(self) -> Status: ...

    @property
    def result(self) -> object: ...

    @property
    def error(self) -> str | None: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Step]: ...

    def state_at(self, at: int | Step | datetime) -> State: ...


@dataclass(frozen=True)
class Reader:
    """A format that can be opened: how to recognise one of its records, and how to read them all."""

    name: str
    matches: Matches
    read: Read
    split: Callable[[list[Fields]], Iterable[Piece]] | None = None
    """Cuts a file that may hold several runs. Without it, each file is one."""
    facts_of: Callable[[list[Fields]], Facts] | None = None
    """What the records of one such run say about it, beyond what `read` finds."""

    @staticmethod
    def of_module(module: ModuleType) -> "Reader":
        """A built-in reader takes its records as `Fields`, for which a key's spelling is no matter."""
        return Reader(
            module.NAME,
            lambda record: module.matches(Fields(record)),
            lambda records: module.read([Fields(record) for record in records]),
            getattr(module, "split", None),
            getattr(module, "facts_of", None),
        )


_readers: dict[str, Reader] = {}
_writers: dict[str, Write] = {}


def register_reader(name: str, matches: Matches, read: Read) -> None:
    """Teaches `vcr.load` a format of JSON or JSONL.

    matches(record): whether a dict is one of the format's records. An exception counts as no.
    read(records): gives a `Message` for each turn of a conversation, or a `LoggedStep` for each call.

    The records are the file's objects, taken out of arrays and of wrappers such as `{"data": [...]}`.
    The reader that was registered last is asked first, and replaces any of the same name.
    """
    if not (isinstance(name, str) and name and callable(matches) and callable(read)):
        raise VCRError("register_reader takes a name and two functions, matches(record) and read(records).")
    add_reader(Reader(name, matches, read))


def add_reader(reader: Reader) -> None:
    _readers.pop(reader.name, None)
    _readers[reader.name] = reader


def register_writer(ending: str, write: Write) -> None:
    """Teaches `trace.export` the files whose names end so. The longest ending that fits a name wins.

    ending: such as ".acme.json". It replaces any writer of the same ending.
    write(run, file): writes an `ExportedRun` to a binary file, and leaves that open.
    """
    if not (isinstance(ending, str) and ending.startswith(".") and len(ending) > 1 and callable(write)):
        raise VCRError(
            'register_writer takes an ending such as ".acme.json", and a function write(run, file).'
        )
    if ending.lower().endswith((".avcr", ".gz")):
        raise VCRError(
            f"A writer cannot have the ending {ending!r}: .avcr is a saved run, and .gz packs any export."
        )
    _writers[ending.lower()] = write


def readers() -> list[Reader]:
    """In the order in which they are asked."""
    entry_points.load()
    return list(reversed(_readers.values()))


def writers() -> dict[str, Write]:
    """By their endings."""
    entry_points.load()
    return dict(_writers)
