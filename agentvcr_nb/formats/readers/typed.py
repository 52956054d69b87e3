"""Our own jsonpickle export. Decoding it calls whatever it names, so `formats.read` asks for trust."""

from ...errors import StoreError
from ..steps.draft import Facts, Reading
from ..steps.pieces import Piece, each_apart
from ..values.fields import Fields
from . import jsonl

NAME = "agentvcr jsonpickle"
FORMAT = "agentvcr/jsonpickle"
VERSION = 1


def matches(record: Fields) -> bool:
    return record.word("format") == FORMAT


def split(records: list[Fields]) -> list[Piece]:
    return each_apart(records)


def read(records: list[Fields]) -> Reading:
    from jsonpickle.unpickler import Unpickler

    if len(records) > 1:
        raise StoreError("A jsonpickle export holds one run, and here are several. vcr.runs opens each.")
    if (version := records[0].count("version")) != VERSION:
        raise StoreError(
            f"This jsonpickle export has version {version}, and only version {VERSION} can be read. "
            "Upgrade agentvcr-nb."
        )
    document = Fields(Unpickler(keys=True, on_missing="warn").restore(records[0].raw))
    facts = Facts()
    jsonl.read_run(document.sub("run"), facts)
    return Reading([jsonl.read_step(step) for step in document.each("steps")], facts, exact=True)
