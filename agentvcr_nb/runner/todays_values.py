"""Finds the settings that the user has changed since some runs were recorded, such as a prompt.

A fork starts from the recorded variables. A retest is of today's program, and a prompt is as much a part
of that as a function. What the runs themselves change, such as a table of sessions, is still rewound.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from ..engine.program import Program
from ..errors import EditError
from ..state import edits, paths
from ..state.codec.content_keys import of_data
from ..state.codec.decode import Builder, as_recorded, copy_of
from ..state.codec.heap import Nodes, entries, section
from ..state.codec.nodes import ObjectNode, Value, number_of
from ..state.compare import same
from ..state.restoring.changed_since import all_changes
from ..state.tracking.bytecode import assigned_first
from ..state.values.contents import MISSING, Globals, pairs
from ..store.store import Store
from ..tape.bodies import CallSpec, EditTarget
from ..tape.edits import ScheduledEdit
from ..tape.log import Log
from ..traces import catalog
from . import options

_LATER_RUNS = 50
_MOST_EDITS = 20
"""A setting with more changes inside it is replaced as a whole."""


class Setting(NamedTuple):
    """Today's value at a path of a module's variables."""

    module: str
    path: str
    value: object


@dataclass
class Today:
    """What differs between the recordings and this process."""

    settings: list[Setting] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Each path that has changed too and keeps its recorded value, with the reason."""


def _stored(nodes: Nodes) -> dict[tuple[str, str], Value]:
    """The variables and the classes of a state, by their modules and names."""
    classes = {tuple(name.split(":", 1)): ref for name, ref in section(nodes, "classes").items()}
    found = {(module, name): ref for (module, name), ref in classes.items() if name.isidentifier()}
    for module, space in section(nodes, "spaces").items():
        found |= {(module, name): ref for name, ref in entries(nodes, space).items()}
    return found


def _recorded(log: Log, module: str, path: paths.Path, *, at_end: bool = False) -> object:
    assert isinstance(path[0], paths.Attr)
    with log.lock:
        nodes = log.last_nodes() if at_end else log.nodes(0)
        stored = _stored(nodes)
        if (module, path[0].name) not in stored:
            return MISSING
        value, rest = _nearest(nodes, stored[module, path[0].name], path[1:])
        top = Builder(nodes, log.events.text, log.trusted).build(value)
    return paths.follow(top, rest)


def _nearest(nodes: Nodes, value: Value, path: paths.Path) -> tuple[Value, paths.Path]:
    """Goes down an object's attributes, so that a database beside the one that is wanted is not built."""
    while path and isinstance(path[0], paths.Attr) and (number := number_of(value)):
        attrs = dict(pairs(nodes[number].attrs)) if type(nodes[number]) is ObjectNode else {}
        if path[0].name not in attrs:
            break
        value, path = attrs[path[0].name], path[1:]
    return value, path


def _table(program: Program, module: str) -> Globals:
    if module == program.module:
        return program.variables
    return getattr(sys.modules.get(module), "__dict__", {})


def _later_runs(logs: Sequence[Log]) -> list[Log]:
    """Other calls of the same functions. The runs that are tested may be only those that change nothing."""
    calls = [log for log in logs if isinstance(log.begin_body().program, CallSpec) and log.row.name]
    ids, found = {log.id for log in logs}, list[Log]()
    for home, name in dict.fromkeys((log.home, log.row.name) for log in calls):
        if isinstance(home, Store):
            since = min(log.row.started for log in calls)
            rows = [
                row for row in home.rows(name=name, pruned=0) if row.started > since and row.id not in ids
            ]
            found += (catalog.open_log(home, row) for row in rows[-_LATER_RUNS:] if not row.is_live)
    return found


def find(runs: Sequence[tuple[Log, Program]]) -> Today:
    today, looked_at, logs = Today(), set[tuple[str, str]](), [log for log, _ in runs]
    later: list[Log] | None = None
    for log, program in sorted(runs, key=lambda run: -run[0].row.started):
        with log.lock:
            names = [key for key in _stored(log.nodes(0)) if key not in looked_at]
        own = {(program.module, name) for name in assigned_first(program.codes)}
        for module, name in (key for key in names if key not in own):
            looked_at.add((module, name))
            live = _table(program, module).get(name)
            if live is None:  # it is not set yet, as in a process that has only imported the module
                continue
            for unit, changed in _units(name, _recorded(log, module, (paths.Attr(name),)), live).items():
                later = _later_runs(logs) if later is None else later
                _weigh(today, module, unit, changed, live, [*logs, *later])
    return today


def _units(name: str, recorded: object, live: object) -> dict[paths.Path, list[paths.Path]]:
    """The paths at which to put today's values, under the variable or the attribute that they are in."""
    units: dict[paths.Path, list[paths.Path]] = {}
    for text in all_changes(name, recorded, live):
        try:
            path = _settable(paths.parse(text), recorded, live)
        except EditError:  # a key that cannot be written in a path
            path = (paths.Attr(name),)
        changed = units.setdefault(tuple(takewhile(lambda key: isinstance(key, paths.Attr), path)), [])
        if len(changed) <= _MOST_EDITS and path not in changed:
            changed.append(path)
    return {unit: changed if len(changed) <= _MOST_EDITS else [unit] for unit, changed in units.items()}


def _settable(path: paths.Path, recorded: object, live: object) -> paths.Path:
    """An edit cannot remove a key or move items, so their container is replaced."""
    for depth in range(1, len(path)):
        then, now = (paths.follow(top, path[1:depth]) for top in (recorded, live))
        is_resized = isinstance(then, Sequence) and isinstance(now, Sequence) and len(then) != len(now)
        if is_resized or paths.child(now, path[depth]) is MISSING:
            return path[:depth]
    return path


def _weigh(
    today: Today, module: str, unit: paths.Path, changed: list[paths.Path], live: object, logs: list[Log]
) -> None:
    now, name = as_recorded(paths.follow(live, unit[1:])), paths.render(unit)
    newest = max(logs, key=lambda log: log.row.started)
    if _belongs_to_the_runs(module, unit, now, logs):
        is_emptied = isinstance(now, list | dict | set) and not now
        if not (is_emptied or same(now, _recorded(newest, module, unit, at_end=True))):
            today.left_out[name] = "it changes from run to run"
        return
    settings = [Setting(module, paths.render(path), paths.follow(live, path[1:])) for path in changed]
    try:
        for setting in settings:
            edits.check_storable(setting.path, setting.value)
    except EditError:
        today.left_out[name] = "today's holds a live object"
    else:
        # Copies, since a fork rewinds the live ones in place.
        today.settings += (setting._replace(value=copy_of(setting.value)) for setting in settings)


def _belongs_to_the_runs(module: str, unit: paths.Path, now: object, logs: list[Log]) -> bool:
    """Whether a run changes it, or most runs have a value of their own, as of a loop's variable."""
    others: list[object] = []
    for log in logs:
        if (first := _recorded(log, module, unit)) is MISSING:
            continue
        if not same(first, _recorded(log, module, unit, at_end=True)):
            return True
        if not any(same(first, known) for known in (now, *others)):
            others.append(first)
        if len(others) > max(1, len(logs) // 4):
            return True
    return False


def edits_for(log: Log, settings: Sequence[Setting], made: list[ScheduledEdit]) -> Iterator[ScheduledEdit]:
    """The settings as edits at the start of one run. They give way to the edits that the user has `made`."""
    taken = [paths.parse(edit.path) for edit in made if edit.kind == "state" and not edit.inherited]
    for module, text, value in settings:
        path = paths.parse(text)
        if any(path[: len(other)] == other[: len(path)] for other in taken):
            continue
        before = _recorded(log, module, path)
        if before is MISSING and (len(path) == 1 or _recorded(log, module, path[:-1]) is MISSING):
            continue
        if not same(before, as_recorded(value)):
            where = EditTarget(module=module, was=None if before is MISSING else of_data(before))
            yield options.edit(0, "state", text, before, value, where)
