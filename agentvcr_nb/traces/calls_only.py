"""Copies a run with its calls and none of its state, for `save(state=False)`.

Each event is built from what is known to belong to a call. So a body's new field stays out of the copy.
"""

import re
from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from ..data.run import Divergence
from ..data.step_kinds import HTTP, MODEL
from ..providers.local import conversation_argument, local_messages
from ..state.codec.decode import viewed
from ..state.codec.encode import document
from ..state.codec.nodes import Delta, Document, Put, Value, number_of
from ..state.previews import brief, brief_arguments
from ..state.tracking.mutations import Route
from ..state.values.contents import pairs
from ..tape.bodies import (
    AnySpec,
    BeginBody,
    CallBody,
    CallSpec,
    CellSpec,
    EditTarget,
    FinishBody,
    OutcomeBody,
    ScriptSpec,
    StoredEdit,
    Touch,
)
from ..tape.encoder import EventEncoder
from ..tape.event_lines import EventLines
from ..tape.events import (
    BeginEvent,
    EditEvent,
    EndEvent,
    Event,
    FinishEvent,
    HeldEvent,
    NoteEvent,
    OpenEvent,
    SecretsEvent,
    StartEvent,
)
from ..tape.fields import Record
from ..tape.log import Entry, Log
from . import held_values
from .catalog import WITHOUT_STATE
from .held_values import LEFT_OUT, HeldValues, Told

_SENT = (MODEL, HTTP)
"""What these calls were given has left the process, and is what they are."""
_OF_THE_CALLS = ("input", "output", "model", "system", "system_append", "params", "seed")
"""The kinds of edit whose new value belongs to a call."""
_NO_CODE = f"# {LEFT_OUT}"


def _no_state() -> Delta:
    empty = document({"spaces": {}, "frames": [], "env": {}, "code": {}})
    return [Put(number, node) for number, node in enumerate(empty.nodes, 1)]


def _looked_at(stored: Document) -> Any:
    return viewed(stored, lambda: False)


def _seen_by_the_model(given: Document) -> list[Value]:
    """The conversation or the prompt among the arguments of a model in this process. With neither, all."""
    arguments = _looked_at(given)
    encoded = dict(pairs(given[number_of(given.root) or 1].items))
    if name := conversation_argument(arguments):
        return [encoded[name]]
    return (
        [value for value in encoded.values() if type(value) is str]
        if local_messages(arguments)
        else [given.root]
    )


def _program(spec: AnySpec) -> AnySpec:
    """Code may spell out a variable's value."""
    if isinstance(spec, CallSpec):
        return CallSpec(spec.function, spec.style)
    if isinstance(spec, ScriptSpec):
        return ScriptSpec(spec.path, "", "[]", _NO_CODE)
    return CellSpec(_NO_CODE, "")


class CallsOnly:
    """`events` is the copy. `touched` names the calls of which a part was left out, as it was a variable."""

    def __init__(self, log: Log) -> None:
        self._log, heads = log, list(log.events.heads)
        log.catch_up()
        self._held, self._told = HeldValues(log.events, len(heads)), Told()
        self._tell_what_was_sent()
        self._given_a_variable: set[int] = set()
        self.touched: dict[str, None] = {}
        self.events = EventLines(log.id, None, own=True)
        self.events.discredited = not log.events.signed_by_user()
        encoder = EventEncoder(self.events)
        for position, head in enumerate(heads):
            if isinstance(head, FinishEvent):
                self._name_masks(encoder)
            if kept := self._event(head, position):
                encoder.copy(*kept, None if position else _no_state())
            if position == 0:
                encoder.copy(NoteEvent(WITHOUT_STATE), None, None)
        self._name_masks(encoder)

    def _name_masks(self, encoder: EventEncoder) -> None:
        masks, encoder.unnamed = encoder.unnamed, []
        if names := {mask: self._log.secrets[mask] for mask in masks if mask in self._log.secrets}:
            encoder.copy(SecretsEvent(names), None, None)

    def _tell_what_was_sent(self) -> None:
        log = self._log
        for entry in (each for each in log.entries if each.kind in _SENT):
            asked, answered = log.call_body(entry), log.outcome_body(entry).out
            if asked.request:
                self._told.add(
                    held_values.leaves([[each.value, each.added] for each in asked.request.fields])
                )
            if given := log.arguments(entry):
                roots = _seen_by_the_model(given) if entry.kind == MODEL else [given.root]
                self._told.add(atom for root in roots for atom in held_values.atoms(given, root))
            self._told.add(held_values.atoms(answered, answered.root))

    def _event(self, head: Event, position: int) -> tuple[Event, Record | None] | None:
        events = self._log.events
        match head:
            case BeginEvent():
                return replace(head, view_only=True), self._begin(events.body(position, BeginBody))
            case StartEvent():
                return self._start(head, events.body(position, CallBody), position)
            case EndEvent():
                return head, self._end(head, events.body(position, OutcomeBody))
            case OpenEvent():
                return head, None
            case EditEvent():
                return head, self._edit(events.body(position, StoredEdit))
            case FinishEvent():
                return head, self._finish(events.body(position, FinishBody), position)
        return None

    def _without_variables(
        self,
        stored: Document,
        position: int,
        own: Container[int] = (),
        kept: Container[int] = (),
        *,
        in_a_dict: bool = False,
        stand_ins: Container[int] = (),
    ) -> Document:
        """`own` are known to be the agent's objects, and `kept` stay with all that is in them.

        With `in_a_dict`, the outermost dict is ours, though a variable may have one like it.
        `stand_ins` refer to large values of the state.
        """
        inside: set[int] = set()

        def is_left_out(number: int) -> bool:
            if in_a_dict and [number] == stored.root:
                return False
            if number in stand_ins:
                return True
            stays = number in inside or number in kept
            if not stays and (number in own or self._held.holds(stored, number, position)):
                stays = all(map(self._told.has, held_values.atoms(stored, [number])))
                if not stays:
                    return True
            if stays:
                inside.update(filter(None, map(number_of, [*stored[number].items, *stored[number].attrs])))
            return False

        return held_values.pruned(stored, is_left_out)

    def _of_a_call(self, name: str, stored: Document) -> bool:
        """Takes note of a value that goes into the copy. True if a part of it was left out."""
        self._told.add(held_values.atoms(stored, stored.root))
        if is_cut := held_values.count_left_out(stored) > 0:
            self.touched[name] = None
        return is_cut

    def _begin(self, body: BeginBody) -> BeginBody:
        return BeginBody(
            program=_program(body.program),
            tools=body.tools,
            edits=list(map(self._edit, body.edits)),
            stubs=[],
            permits=body.permits,
            who=body.who,
            modes=body.modes,
            sandbox=body.sandbox,
        )

    def _edit(self, edit: StoredEdit) -> StoredEdit:
        after = document({"": LEFT_OUT})
        if edit.kind in _OF_THE_CALLS and edit.after:
            entries = self._log.entries
            position = entries[edit.at].started if edit.at < len(entries) else len(self._log.events)
            after = self._without_variables(edit.after, position, in_a_dict=True)
        where = EditTarget(name=edit.where.name, flag=edit.where.flag)
        return StoredEdit(
            at=edit.at, kind=edit.kind, path=edit.path, who=edit.who, when=edit.when, where=where, after=after
        )

    def _start(self, head: StartEvent, body: CallBody, position: int) -> tuple[StartEvent, CallBody]:
        # A key is a hash of all the arguments, and would confirm a guess at those that are left out.
        head = replace(head, key="", effect_keys=(), asked=None, hides=False)
        head.changed = head.changed and re.split(r"[.\[]", head.changed)[0]
        kept = CallBody(
            preview=body.preview,
            data=body.data,
            takes=body.takes,
            request=body.request,
            call_id=body.call_id,
            site=body.site,
            asked_system=body.asked_system,
        )
        given, stand_ins = body.arguments, dict(body.in_state)
        if stand_ins and head.kind in _SENT and not isinstance(head, HeldEvent):
            given, stand_ins = self._log.arguments(self._log.entries[head.index]), {}
        if given:
            kept.arguments = self._without_variables(given, position, in_a_dict=True, stand_ins=stand_ins)
            if self._of_a_call(head.name, kept.arguments):
                kept.preview = brief_arguments(_looked_at(kept.arguments))
                self._given_a_variable.add(head.index)
        if isinstance(head, HeldEvent):
            kept.message = (
                f"Stopped at step {head.index}: {head.name}({kept.preview}). The reason is {head.reason!r}."
            )
        return head, kept

    def _end(self, head: EndEvent, body: OutcomeBody) -> OutcomeBody:
        entry = self._log.entries[head.index]
        routes = _looked_at(body.aliases) if body.aliases else {}
        own = {number: route for number, route in routes.items() if not self._is_an_argument(entry, route)}
        out = self._without_variables(body.out, entry.started, own, self._asked_for(entry, routes))
        return OutcomeBody(
            out=out,
            touched=[Touch(each.how, each.what) for each in body.touched],
            preview=brief(_looked_at(out)) if self._of_a_call(entry.name, out) else body.preview,
            data={key: value for key, value in body.data.items() if key == "_returns" or key[:1] != "_"},
        )

    def _is_an_argument(self, entry: Entry, route: Route) -> bool:
        """Whether the call hands back what it was given, and the copy has that in full."""
        return route[:2] == ("[", "arguments") and entry.index not in self._given_a_variable

    def _asked_for(self, entry: Entry, routes: dict[int, Route]) -> set[int]:
        """The entries that the call looked up by one of its arguments, as in `return ORDERS[order_id]`."""
        arguments = self._log.call_body(entry).arguments
        given = _looked_at(arguments) if routes and arguments else {}
        keys = [value for value in given.values() if type(value) in (str, int)]
        return {
            number
            for number, route in routes.items()
            if any(how == "[" and key in keys for how, key in pairs(list(route[2:])))
        }

    def _finish(self, body: FinishBody, position: int) -> FinishBody:
        result = self._without_variables(body.result, position)
        self._of_a_call("the result", result)
        diverged = body.diverged and Divergence(body.diverged.step, "a value", LEFT_OUT, LEFT_OUT, "")
        return FinishBody(result=result, diverged=diverged, traceback=body.traceback)
