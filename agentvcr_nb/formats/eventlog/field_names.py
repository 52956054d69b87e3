"""The names that a user gives for the fields of an event log, as in `fields={"kind": "what"}`."""

import difflib
from collections.abc import Mapping

from ...errors import VCRError
from ..values import spellings as f
from ..values import tokens

FieldNames = tuple[tuple[tuple[str, ...], str], ...]
"""Pairs of a field's usual spellings, and the key or dotted path that takes their place."""

_USUAL = {
    "kind": f.KIND,
    "timestamp": f.TIME,
    "name": f.NAME,
    "input": f.INPUT,
    "output": f.OUTPUT,
    "error": f.ERROR,
    "model": f.MODEL,
    "agent": f.AGENT,
    "lane": f.LANE,
    "id": f.OWN_ID,
    "parent": f.PARENT,
    "correlation_id": f.PAIR,
    "run": f.RUN,
    "phase": f.PHASE,
    "duration_ms": f.MILLISECONDS,
    "duration_s": f.SECONDS,
    "input_tokens": tokens.INPUT,
    "output_tokens": tokens.OUTPUT,
    "cached_tokens": tokens.CACHED,
    "cost_usd": f.COST,
}


def checked(fields: Mapping[str, str]) -> FieldNames:
    if not isinstance(fields, Mapping) or not all(isinstance(key, str) and key for key in fields.values()):
        raise VCRError(
            'fields= gives the log\'s key for each field, as in {"kind": "what", "timestamp": "when"}.'
        )
    for name in fields:
        if name not in _USUAL:
            near = difflib.get_close_matches(str(name), _USUAL, n=1)
            advice = f" Did you mean {near[0]!r}?" if near else ""
            raise VCRError(
                f"fields= has no field {name!r:.60}.{advice} "
                f"Its values are the log's keys, and its keys are: {', '.join(_USUAL)}."
            )
    return tuple((_USUAL[name], key) for name, key in fields.items())
