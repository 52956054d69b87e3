"""Writes a test's recording, and opens one without trusting it."""

import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..data.step_kinds import TOOL
from ..engine.rewind.snapshots import Snapshots
from ..errors import StoreError, VCRError
from ..secrets.vault import MASK, vault
from ..state.codec.nodes import Delta
from ..store import archive
from ..tape.bodies import BeginBody, CallBody, OutcomeBody, Permits, TestSpec
from ..tape.encoder import EventEncoder
from ..tape.event_lines import EventLines
from ..tape.events import BeginEvent, EndEvent, Event, FinishEvent, NoteEvent, SecretsEvent, StartEvent
from ..tape.fields import Record
from ..tape.log import Log
from ..tape.masking import holds_any
from ..traces import catalog
from .classes import plain_class
from .wording import OLDER, base_name

_VARIABLE = re.compile(r"(?!AGENTVCR_)[A-Za-z_]\w*", re.ASCII)


def _part(log: Log, part: str, position: int) -> dict[str, str]:
    with log.lock, log.reporting_damage():
        return log.texts(log.nodes(position), part)


def _credentials(environment: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in environment.items() if MASK.fullmatch(v) and _VARIABLE.fullmatch(base_name(k))}


def credentials(log: Log | None) -> dict[str, str]:
    """Variable -> mask, for the secrets in a run's environment at its start, or in today's."""
    return _credentials(_part(log, "env", 0) if log else vault.learn_environment(os.environ))


def credential_names(files: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for file in files:
        with contextlib.suppress(VCRError):  # The file's own test reports the error.
            names.update(map(base_name, credentials(catalog.open_file(file))))
    return names


def open_tape(file: Path) -> Log:
    log = catalog.open_file(file)
    catalog.check_runnable(log)
    if log.row.status not in ("ok", "error"):
        raise VCRError(f"{file} holds a run that is {log.row.status}. A test needs one that ran to its end.")
    return _distrusted(log)


def _distrusted(log: Log) -> Log:
    """A run is not trusted even for its author, so that the test behaves as it will in CI."""
    log.events.discredited = True
    log.plain_class = plain_class
    for entry in log.entries:
        # No edit is applied: the code under test must itself make the call that the branch really made.
        entry.head.asked = None
    return log


def open_all(file: Path) -> list[Log]:
    """Every run in a file, none of them trusted."""
    opened = archive.Archive(file)
    return [_distrusted(catalog.open_log(opened, row)) for row in opened.rows()]


def places(log: Log) -> dict[str, str]:
    program = log.begin_body().program
    return program.places if isinstance(program, TestSpec) else {}


def _bare_state(log: Log, credentials: dict[str, str]) -> Delta:
    """The file is committed, so it gets no variables, and of the environment only the credentials' masks."""
    tracker = Snapshots().tracker
    tracker.root["env"].update(credentials)
    tracker.root["code"].update(_part(log, "code", len(log.events.heads) - 1))
    return tracker.scan()


def _with_older(log: Log, own: dict[str, str], older: Iterable[dict[str, str]]) -> dict[str, str]:
    """A served result keeps the folders and masks of the run that made it, so those keep their names."""
    found = dict(own)
    for name, text in (pair for each in older for pair in each.items()):
        if text not in found.values() and holds_any(log.events, [text], len(log.events.heads)):
            found[f"{base_name(name)}{OLDER}{len(found)}"] = text
    return found


def _blank(head: Event, body: Record | None) -> tuple[Event, Record | None]:
    """The event of a step that only keeps its place. No call is matched with it."""
    if isinstance(head, StartEvent):
        blank = replace(head, kind=TOOL, name="", key="", effect_keys=(), code=None, model=None, voice=None)
        return replace(blank, given=True, unsafe=False, effect=False, found=False), CallBody()
    if isinstance(head, EndEvent):
        return EndEvent(index=head.index, elapsed=head.elapsed), OutcomeBody()
    return head, body


def _needed_for(log: Log, steps: set[int]) -> set[int]:
    """These steps and those inside them. A request is stored as its change from the one before."""
    needed = {e.index for e in log.entries if steps & {each.index for each in (e, *log.ancestors(e))}}
    last = max((at for at in needed if log.call_body(log.entries[at]).request), default=0)
    return needed | {entry.index for entry in log.entries[:last] if log.call_body(entry).request}


def to_save(
    log: Log, *, older: Sequence[Log] = (), tree: str | None = None, only: set[int] | None = None
) -> archive.SavedRun:
    """The run as a recording that stands alone, although it may have been served from `older` ones.

    With `only`, all other steps are blank.
    """
    vault.learn_environment(os.environ)
    row = dataclasses.replace(log.row, parent=None, forked_at=None, tree=tree or log.row.tree)
    events = EventLines(log.id, None, own=True)
    events.lender, encoder = log.events, EventEncoder(events)
    needed = None if only is None else _needed_for(log, only)
    state = _bare_state(log, _with_older(log, credentials(log), map(credentials, older)))
    named = {mask: name for each in older for mask, name in each.secrets.items()}
    for position, head in enumerate(log.events.heads):
        body = log.events.body_of_any(position)
        if isinstance(head, BeginEvent) and isinstance(body, BeginBody):
            head = replace(head, parent=None, forked_at=None, tree=row.tree)
            body.who, body.permits, body.modes = "", Permits(), []
            if isinstance(body.program, TestSpec):
                body.program = replace(body.program, places=_with_older(log, places(log), map(places, older)))
        elif isinstance(head, FinishEvent):
            head = replace(head, forked_at=None)
        elif isinstance(head, SecretsEvent):
            head = SecretsEvent({mask: named.get(mask, name) for mask, name in head.names.items()})
        elif isinstance(head, NoteEvent) and older:
            continue  # It is about the update, and not about the test.
        elif needed is not None and isinstance(head, StartEvent | EndEvent) and head.index not in needed:
            head, body = _blank(head, body)
        encoder.copy(head, body, None if position else state)
    encoder.name_masks()
    return archive.SavedRun(row, events)


def write(file: Path, runs: Sequence[archive.SavedRun]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{file.parent} cannot be made: {error.strerror}.") from None
    archive.write(file, runs)


def needed_secrets(log: Log, older: Sequence[Log] = ()) -> list[str]:
    """The names of the secrets that served results hold, and that no environment variable supplies."""
    served = (e for e in log.entries if all(outer.head.entered for outer in log.ancestors(e)))
    masks = {mask for e in served for mask in MASK.findall(json.dumps(log.outcome_body(e).out.as_json()))}
    supplied = {mask for each in (log, *older) for mask in credentials(each).values()}
    names = {mask: name for each in (log, *older) for mask, name in each.secrets.items()}
    return sorted({names.get(mask, mask) for mask in masks - supplied})
