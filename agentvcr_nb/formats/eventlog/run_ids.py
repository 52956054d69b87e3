"""Which run each event of a log belongs to, and what a run's events say about it."""

from collections.abc import Sequence
from itertools import groupby

from ..steps.draft import Facts
from ..steps.pieces import Piece, by_id
from ..values import spellings as f
from ..values import tokens
from ..values.doubts import doubt
from ..values.fields import Fields, error_text, fold, label
from .field_names import FieldNames

_HOLDERS = ("data", "payload", "metadata", "context", "extra")
_OF_A_STEP = f.HEADINGS.difference(map(fold, f.RUN)) | set(
    map(fold, (*f.KIND, *f.TIME, *f.INPUT, *f.OUTPUT, *f.MESSAGE, *f.ERROR, *tokens.CACHED, "level", "usage"))
)


def key_of(events: Sequence[Fields], names: FieldNames) -> str:
    """The key that tells the runs apart: the first that has several values, or else any value."""
    if given := dict(names).get(f.RUN):
        return given
    keys = list(f.RUN)
    if any(_value(event, "parent_run_id") or event.has("parent_ids") for event in events):
        keys.remove("run_id")  # LangChain gives each call a run id of its own.
    counts = {key: len({_value(event, key) for event in events} - {""}) for key in keys}
    return max(keys, key=lambda key: min(counts[key], 2))


def is_used(files: Sequence[Sequence[Fields]], key: str) -> bool:
    return any(_value(event, key) for events in files for event in events)


def are_several(events: Sequence[Fields], names: FieldNames) -> bool:
    key = key_of(events, names)
    return len({_value(event, key) for event in events} - {""}) > 1


def split(events: Sequence[Fields], key: str) -> list[Piece]:
    """Where runs follow one another, an event with no id is of the run before it. Where they overlap, it is
    of the run that its call started in, or else of none.
    """
    ids = [_value(event, key) for event in events]
    stretches = [name for name, _ in groupby(filter(None, ids))]
    if len(stretches) == len(set(stretches)):
        return by_id(events, lambda event: _value(event, key))
    runs: dict[str, list[Fields]] = {}
    callers: dict[str, str] = {}
    for event, name in zip(events, ids, strict=True):
        if call := event.text(*f.PAIR):
            name = callers[call] = name or callers.get(call, "")
        if not name:
            doubt(f"events with no {key} among runs that overlap, which make a run of their own", event.raw)
        runs.setdefault(name, []).append(event)
    return [Piece(held, [name]) for name, held in runs.items()]


def facts_of(events: Sequence[Fields], key: str, names: FieldNames) -> Facts:
    """A run's fields are what most of its events repeat, and what those that open and close it say."""
    facts = Facts(next(filter(None, (_value(event, key) for event in events)), ""))
    of_a_step = _OF_A_STEP | {fold(given) for usual, given in names if usual != f.RUN}
    said = [_flat(event) for event in events]
    for name, value in said[len(said) // 2].raw.items():
        values = [held for event in said if (held := event.raw.get(name)) is not None]
        if 2 * len(values) > len(said) and all(held == value for held in values):
            facts.about[name] = value
    first, last = (_is_of_the_run(event, names) for event in (events[0], events[-1]))
    if first:
        facts.about |= said[0].raw
        facts.name = said[0].text("name") or None
    if last:
        facts.about |= said[-1].raw
        facts.result, facts.error = said[-1].get(*f.OUTPUT), error_text(said[-1].get(*f.ERROR))
    facts.about = {name: value for name, value in facts.about.items() if fold(name) not in of_a_step}
    return facts


def _is_of_the_run(event: Fields, names: FieldNames) -> bool:
    given = dict(names).get(f.KIND)
    kind = _value(event, given) if given else event.text(*f.KIND)
    subjects = ("run", "session", "trace", "task", "episode", "conversation", "agent", "summary", "final")
    return not f.is_call(kind) and f.family_of(kind).partition(" ")[0] in ("", *subjects)


def _flat(event: Fields) -> Fields:
    inner = {key: value for holder in _HOLDERS for key, value in event.sub(holder).raw.items()}
    return Fields(inner | event.without(*_HOLDERS))


def _value(event: Fields, key: str) -> str:
    if event.has(key):
        return label(event.get(key))
    first, dot, rest = key.partition(".")
    if dot:
        return _value(event.sub(first), rest)
    for holder in _HOLDERS:
        if isinstance(held := event.get(holder), dict) and (found := Fields(held).text(key)):
            return found
    return ""
