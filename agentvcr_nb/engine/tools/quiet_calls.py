"""Chooses the tools among suspects that ended with no effect. A tool's result goes back to the model."""

import re
from collections.abc import Iterable

from ...state.values import kinds
from . import evidence
from .evidence import Evidence
from .replies import leaves
from .suspects import Suspect

_MOST_VALUES = 20


def may_be_a_tool(suspect: Suspect) -> bool:
    """A function that checks, parses or shows the arguments gives nothing, a bool, or the same again."""
    call, match, outcome = suspect.call, suspect.call.match, suspect.outcome
    assert outcome
    if match.ask:
        is_likely = call.answers
    else:
        has_a_source = match.is_named or match.is_typed or bool(suspect.reads)
        is_likely = match.evidence >= Evidence.PART and has_a_source
    if outcome.error or not is_likely:
        return is_likely and match.is_named and isinstance(outcome.error, Exception)
    if outcome.value is None or type(outcome.value) is bool:
        return match.is_named and match.evidence is Evidence.ALL
    if match.ask and evidence.is_whole(outcome.value, match.ask.arguments):
        return False
    return not any(outcome.value is given for given in call.arguments.values())


def _letters(value: object) -> str:
    """JSON, `repr` and a template all keep these."""
    return re.sub(r"\\[nrt]|[\W_]", "", str(value)).lower()


def _is_in(request: str, suspect: Suspect) -> bool:
    """Whether the request has the call's result. What the call was given proves nothing."""
    assert suspect.outcome
    if suspect.outcome.error:
        return _letters(suspect.outcome.error) in request
    value = suspect.outcome.value
    is_an_object = kinds.kind_of(type(value)) in (kinds.OBJECT, kinds.FOREIGN)
    held = [held for _, held in evidence.places_in({"": value})] if is_an_object else value
    call = suspect.call
    given = leaves([call.name, call.input, call.match.ask and call.match.ask.id])
    known = {_letters(each) for each in given if evidence.is_plain(each)}
    own = [_letters(each)[:200] for each in leaves(held) if evidence.is_plain(each)][:_MOST_VALUES]
    own = [text for text in own if text and text not in known]
    return 2 * sum(text in request for text in own) > len(own)


def tools_among(suspects: Iterable[Suspect], request: str | None) -> list[Suspect]:
    """`request` is the new part of the next request, if that is what comes next. They keep their order."""
    suspects, letters = list(suspects), _letters(request)
    groups: dict[object, list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault(suspect.call.match.ask or suspect, []).append(suspect)
    chosen = []
    for group in groups.values():
        # After the tool, its result is only passed along. Before it, the arguments are.
        reported = [each for each in group if request is not None and _is_in(letters, each)]
        likely = [each for each in group if each.call.match.evidence is Evidence.ALL]
        chosen += reported[:1] or sorted(likely, key=lambda each: each.call.match.is_named)[-1:]
    return [suspect for suspect in suspects if suspect in chosen]
