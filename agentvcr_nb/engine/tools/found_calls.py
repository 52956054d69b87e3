"""The call of a tool that was found by what it does, and what it is named."""

import copy
import json
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from ...data.step_kinds import TOOL
from ...errors import EditError
from ...state import paths
from ...state.codec.content_keys import key_of
from ...state.tracking.bytecode import code_hash
from ...state.values import kinds
from ...state.values.usercode import code_of, is_user_class, is_user_function
from ...tape.bodies import Found
from ..call import RECEIVER, Arguments, Call, Outcome
from .evidence import Evidence, Match, action_in, gives_a_value, is_plain, last_key, places_in, to_an_ask
from .replies import Ask


@dataclass
class FoundCall(Call):
    """Where it answers a tool call of the model's, its input is what the model gave.

    The function itself may get that in any shape, and beside an id that is new in each run.
    """

    found: Found | None = field(default=None, kw_only=True)
    acts: bool = field(default=False, kw_only=True)
    call_id: str = field(default="", kw_only=True)
    besides: dict[str, object] = field(default_factory=dict, kw_only=True)
    match: Match = field(default_factory=Match, repr=False)
    plain: Call = field(kw_only=True, repr=False)
    """The same call with the function's own arguments as its input."""
    answers: bool = False
    """It is the tool that the model asked for, and no helper that got the same arguments."""

    @property
    def arguments(self) -> Arguments:
        return self.plain.input

    def answered(self, output: object) -> Outcome:
        return self.plain.answered(output)

    def edited(self, path: str, value: object) -> Self:
        call = super().edited(path, value)
        call.arguments_for(call.input)
        return call

    def arguments_for(self, edited: Arguments) -> Arguments:
        match, given = self.match, self.arguments
        if match.ask is None:
            return edited
        if match.is_in_receiver:
            given = {**given, RECEIVER: self.receiver}
        if match.whole:
            is_text = isinstance(paths.follow(given, match.whole), str)
            given = paths.assign(
                given, match.whole, json.dumps(edited) if is_text else edited, in_place=False
            )
        for name, value in edited.items():
            if name in match.ask.arguments and value == match.ask.arguments[name]:
                continue
            if name in match.parts:
                given = paths.assign(given, match.parts[name], value, in_place=False)
            elif not match.whole:
                raise EditError(f"The function behind {self.name} is not given {name!r}, so it has no edit.")
        return given


def address_of(function: Any) -> str:
    """Where a later process finds the function. Lambdas share a name, so their code tells them apart."""
    code = code_of(function)
    address = f"{function.__globals__.get('__name__')}:{code.co_qualname}"
    return f"{address}#{code_hash(function)}" if code.co_name == "<lambda>" else address


def own_name(function: Any) -> str:
    """`function`, or `Class.method`."""
    return code_of(function).co_qualname.rpartition("<locals>.")[2]


def is_the_answer(plain: Call, match: Match, *, is_known: bool) -> bool:
    """`is_known` says that another function has the tool's name."""
    if match.is_in_receiver and match.evidence is Evidence.CARRIES:
        return False
    if plain.function is None or match.is_named or gives_a_value(code_of(plain.function)):
        return True
    return match.evidence is Evidence.ALL and not (match.is_told or is_known)


def _besides(plain: Call, match: Match) -> dict[str, object]:
    """The texts and numbers that the user's function gets beside the model's, such as a user's id."""
    assert match.ask
    if plain.function and not is_user_function(plain.function):
        return {}
    from_the_model = {path[0] for path in (match.whole, *match.parts.values()) if path}
    found: dict[str, object] = {}
    for name, given in plain.input.items():
        if paths.Item(name) in from_the_model:
            continue
        if is_plain(given) and given != match.ask.id:
            found[name] = given
        elif type(given) in kinds.CONTAINERS or is_user_class(type(given)):
            fields = places_in({name: given}, 2)[1:]
            found[name] = {
                last_key(at): held for at, held in fields if is_plain(held) and held != match.ask.id
            }
    return found


def found_call(plain: Call, match: Match, found: Found, *, is_known: bool = False) -> FoundCall:
    name = action_in(plain.input.get(found.name_in)) if found.name_in else None
    call = FoundCall(
        TOOL,
        name if type(name) is str else found.name,
        plain.input,
        function=plain.function,
        receiver=plain.receiver,
        found=found,
        aliases=plain.names,
        safe=plain.safe,
        match=match,
        plain=plain,
    )
    if match.ask is None:
        call.signature, call.defaulted = plain.signature, plain.defaulted
        return call
    call.input, call.besides = copy.deepcopy(match.ask.arguments), _besides(plain, match)
    call.target = key_of(call.besides, None, lambda handle: "") if call.besides else ""
    call.found, call.call_id = replace(found, asked=match.ask.name), match.ask.id
    if is_the_answer(plain, match, is_known=is_known):
        call.name, call.answers = match.ask.name, True
    return call


def without_the_id(plain: Call, asks: list[Ask]) -> Call:
    """For a tool that is known by name. One that is given the id of its call would look new in each fork."""
    places = places_in(plain.input)
    texts = {value for _, value in places if type(value) is str}
    ask = next((ask for ask in asks if ask.id and ask.id in texts), None)
    if ask is None or not (match := to_an_ask(places, ask, is_named=True)).evidence:
        return plain
    call = found_call(plain, match, Found(function="", name=plain.name))
    call.name, call.found, call.data = plain.name, None, plain.data
    return call
