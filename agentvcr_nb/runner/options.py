"""The arguments of `fork` and `resume`, checked (rule 7) and turned into edits."""

import difflib
import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from .. import providers
from ..capture.http.calls import check_address, reply_for
from ..data.json_values import map_text
from ..data.step_kinds import HTTP, MODEL
from ..engine import stored_plan
from ..errors import EditError
from ..secrets.key import user_name
from ..secrets.vault import MASK
from ..state import edits, paths
from ..state.codec.content_keys import of_data
from ..state.codec.decode import copy_of
from ..state.codec.encode import document
from ..state.previews import brief
from ..state.values.contents import MISSING
from ..tape.bodies import EditKind, EditTarget
from ..tape.edits import OVERRIDES, ScheduledEdit
from ..tape.log import Entry, Log
from ..traces import roles, states
from . import file_options
from .file_options import FileEdits

Name = str | os.PathLike[str] | Callable[..., object]
Names = Name | Collection[Name] | None
"""What `allow=`, `rerun=`, `reuse=` and `sandbox=` take: names, functions, or patterns of files."""

_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("state", "input"), (Mapping, "a dict of paths and their new values")),
    **dict.fromkeys(("params", "stubs", "secrets"), (Mapping, "a dict")),
    **dict.fromkeys(("model", "system", "system_append"), (str, "a string")),
    **dict.fromkeys(("seed", "max_calls"), (int, "a whole number")),
    **dict.fromkeys(("approve", "force", "trust"), (bool, "True or False")),
    "max_cost": (int | float, "a number of dollars"),
}


@dataclass
class Options:
    """The arguments of `Trace.fork`, which documents them."""

    state: Mapping[str, object] | None = None
    input: Mapping[str, object] | None = None
    output: object = MISSING
    files: FileEdits | None = None
    model: str | None = None
    system: str | None = None
    system_append: str | None = None
    role: object = None
    params: Mapping[str, object] | None = None
    seed: int | None = None
    stubs: Mapping[str, object] | None = None
    allow: Any = ()
    rerun: Any = ()
    reuse: Any = ()
    sandbox: Any = ()
    """These four are given as `Names`, and become tuples of strings."""
    approve: bool = False
    max_calls: int | None = None
    max_cost: float | None = None
    secrets: Mapping[str, str] | None = None
    force: bool = False
    trust: bool = False

    def __post_init__(self) -> None:
        for name, (kind, wanted) in _TYPES.items():
            value = getattr(self, name)
            keys_fit = not isinstance(value, Mapping) or all(isinstance(key, str) for key in value)
            if value is not None and not (isinstance(value, kind) and keys_fit):
                raise EditError(f"{name}= takes {wanted}, not {brief(value)}.")
        self.allow, self.rerun = _names("allow", self.allow), _names("rerun", self.rerun)
        self.reuse, self.sandbox = _names("reuse", self.reuse), _names("sandbox", self.sandbox)
        paths = self.files if isinstance(self.files, Mapping) else [None]
        if self.files is not None and not all(isinstance(path, str | os.PathLike) for path in paths):
            raise EditError(f"files= takes a dict of paths and their new contents, not {brief(self.files)}.")


def read(given: Mapping[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for name in given.keys() - set(known):
        near = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {near[0]}=?" if near else f"There are: {', '.join(known)}."
        raise EditError(f"There is no argument {name}=. {hint}")
    return Options(**given)


def _names(argument: str, given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    listed = given if isinstance(given, list | tuple | set | frozenset) else [given]
    names: list[Any] = [
        item.__fspath__() if hasattr(item, "__fspath__") else getattr(item, "__name__", item)
        for item in listed
    ]
    if not all(isinstance(name, str) for name in names):
        raise EditError(f"{argument}= takes a list of names, not {brief(given)}.")
    return tuple(names)


def edit(
    at: int, kind: EditKind, path: str, before: object, after: object, where: EditTarget | None = None
) -> ScheduledEdit:
    return ScheduledEdit(at, kind, path, before, after, user_name(), time.time(), where or EditTarget())


def seed_flag(seed: int) -> ScheduledEdit:
    """The edit that `--seed` stands for."""
    return edit(0, "seed", "", None, seed, EditTarget(flag=True))


def step_at(log: Log, at: int) -> Entry | None:
    return log.entries[at] if at < len(log.entries) else log.held


def _storable(what: str, value: object, reveal: Callable[[str], str]) -> object:
    """Checks an edit's value, and undoes the masks in one that was copied from the trace."""
    edits.check_storable(what, value)
    masked = MASK.search(str(document(value).as_json()))
    return copy_of(value, reveal) if masked else value


def scheduled(log: Log, at: int, options: Options, reveal: Callable[[str], str]) -> list[ScheduledEdit]:
    """The edits that the options ask for, each checked against the recording."""
    made = _of_state(log, at, options) + _of_call(log, at, options)
    for item in made:
        item.after = _storable(item.path or "output", item.after, reveal)
    for name, was, new in file_options.edits(log, at, options.files, reveal) if options.files else ():
        edits.check_storable(name, new)
        made.append(edit(at, "files", name, was, new))
    made += _of_model_calls(log, at, options, reveal)
    for name, stub in (options.stubs or {}).items():
        if not callable(stub):
            edits.check_storable(f"the stub of {name}", stub)
        made.append(edit(at, "stubs", name, None, stored_plan.shown(stub)))
    return made


def _of_model_calls(log: Log, at: int, options: Options, reveal: Callable[[str], str]) -> list[ScheduledEdit]:
    """The path of each is the role that it is limited to. A seed is the whole run's."""
    role = "" if options.role is None else roles.resolve(log, options.role)
    step, made = step_at(log, at), []
    if role and step and roles.RecordedRoles(log).of_step(at) != role:
        step = None
    for kind in OVERRIDES:
        if (value := getattr(options, kind)) is not None:
            before = step.head.model if step and kind == "model" else None
            after = map_text(dict(value) if kind == "params" else value, reveal)
            made.append(edit(at, kind, "" if kind == "seed" else role, before, after))
    return made


def _from_the_start(values: dict[str, object], path: paths.Path) -> paths.Path:
    """Makes negative indexes positive, since `[-1]` is another item while a list is still growing."""
    keys = list(path)
    for depth, key in enumerate(path[1:], 1):
        holder = paths.follow(values, paths.in_mapping(path[:depth]))
        if not isinstance(key, paths.Item) or not isinstance(holder, Sequence):
            continue
        if type(key.key) is int and key.key < 0:
            keys[depth] = paths.Item(key.key + len(holder))
    return tuple(keys)


def _of_state(log: Log, at: int, options: Options) -> list[ScheduledEdit]:
    if not options.state:
        return []
    values, step, made = dict(states.state_at(log, at)), step_at(log, at), []
    for text, new in options.state.items():
        path = paths.parse(text)
        if not isinstance(path[0], paths.Attr):
            raise EditError(f"A state path starts with a variable's name, and {text} does not.")
        before = edits.check(values, text, new, f"at step {at}", force=options.force)
        where = states.home_of(log, at, path[0].name)
        path = _from_the_start(values, path)
        if where.function and step:
            where.lane = step.lane
        where.was = None if before is MISSING else of_data(before)
        made.append(edit(at, "state", paths.render(path), before, new, where))
    return made


def _of_call(log: Log, at: int, options: Options) -> list[ScheduledEdit]:
    if not options.input and options.output is MISSING:
        return []
    step = step_at(log, at)
    if step is None:
        raise EditError(
            f"Step {at} is the end of the run, so it has no input or output. Its last step is {at - 1}."
        )
    if step.kind == "effect":
        raise EditError(
            f"{step.name} is no recorded call, so it has no input or output. Use allow= or approve=True."
        )
    given, where, made = log.input(step), EditTarget(name=step.name, key=step.asked), []
    provider = providers.named(step.name) if step.kind == MODEL else None
    takes = log.call_body(step).takes
    for text, new in (options.input or {}).items():
        path = paths.in_mapping(paths.parse(text))
        name = path[0].key  # type: ignore[union-attr]
        open_ended = takes is not None and any(parameter.startswith("**") for parameter in takes)
        if takes is not None and not open_ended and name not in takes and options.force:
            raise EditError(f"{step.name} takes no argument {name!r}. It takes: {', '.join(takes)}.")
        before = edits.check(
            given, text, new, f"in the input of step {at} ({step.name})", force=options.force
        )
        if step.kind == HTTP and name == "url":
            check_address(given["url"], new)
        made.append(edit(at, "input", text, before, new, where))
    if options.output is not MISSING:
        if provider:
            reply_for(provider, providers.Request(log.call_body(step).data["url"], given), options.output)
        before = log.look(log.outcome_body(step).out)
        if provider and isinstance(before, dict):
            reply = provider.read(before)
            before = {"text": reply.text, "tool_calls": reply.tool_calls}
        made.append(edit(at, "output", "", before, options.output, where))
    return made
