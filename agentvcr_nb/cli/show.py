"""`agentvcr show`."""

import argparse
import dataclasses
import json
from typing import Any

from ..api.reports.answers import Next
from ..data.json_values import map_text
from ..data.step import Step
from ..errors import VCRError
from ..formats.masked import MaskedRun
from ..formats.values.plain import plain
from ..secrets.vault import vault
from ..stored_runs import load
from ..trace import Trace
from ..traces.base import readable
from . import asking, terminal
from .ls import stored_rows
from .reading import Reader

_OF_A_RUN = ("id", "name", "parent", "forked_at", "started", "result", "error", "warnings")


def opened(ref: str | None, store: str | None, fields: list[tuple[str, str]]) -> Trace:
    if ref is None:
        rows = stored_rows(store)
        if not rows:
            raise VCRError("There is no run to show. `agentvcr run script.py` records one.")
        ref = rows[-1].id
    with terminal.progress(f"Reading {ref}"):
        return load(ref, store=store, fields=dict(fields) or None)


def show(given: argparse.Namespace) -> int:
    trace = opened(given.run, given.store, given.field)
    with terminal.progress("Summarising"):
        if given.step is not None:
            # Another tool's trace may hold secrets, and this output often ends up in a CI log.
            found = _step(MaskedRun(readable(trace), None, previews=False)[trace[given.step].index])
            text = json.dumps(plain(found), indent=2, ensure_ascii=False)
        else:
            found = _run(trace) if given.json else {}
            text = "" if given.json else vault.mask(f"{trace!r}\n\n{trace.summary()!r}")
    if given.json:
        terminal.print_json(found)
    else:
        terminal.say(text)
        if not given.field:  # the other commands could not open it
            ref = Reader(given.store).lasting_name(given.run or trace.id, trace)
            asking.suggest([Next("why it ended as it did", "why", {"run": ref})], given)
    return 0


def _run(trace: Trace) -> dict[str, Any]:
    found = {name: getattr(trace, name) for name in _OF_A_RUN} | dict(trace.summary())
    found |= {name: dataclasses.asdict(found[name]) for name in ("paid", "served")}
    found["flags"] = [str(flag) for flag in found["flags"]]
    found["stopped"] = str(trace.blocked or trace.divergence or "") or None
    return map_text(vault.learn_json(plain(found)), vault.mask)


def _step(step: Step) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(step) if not field.name.startswith("_")]
    return {name: getattr(step, name) for name in (*names, "input", "output", "data")}
