"""Writes a run, or a state, as jsonpickle's typed JSON."""

import os
from collections.abc import Iterator

from ...data.state import State
from ...secrets.vault import vault
from ..masked import MaskedRun
from ..readers.typed import FORMAT, VERSION
from ..values.secret_names import masked_text
from ..values.typed import TypedCopy, encode
from . import jsonl


def write(run: MaskedRun) -> Iterator[str]:
    """The records are those of our JSONL, but inputs, outputs and the result keep their types."""
    _document(run)  # A secret that a later value names must be masked in the earlier ones too.
    yield encode(_document(run)) + "\n"


def _document(run: MaskedRun) -> dict[str, object]:
    steps = [
        jsonl.step_record(step, cost) | run.typed_payloads(step.index) for step, cost in jsonl.with_costs(run)
    ]
    about = jsonl.run_record(run) | {"result": run.typed_result()}
    return {"format": FORMAT, "version": VERSION, "run": about, "steps": steps}


def state_as_json(state: State) -> str:
    vault.learn_environment(os.environ)
    TypedCopy(masked_text).of(dict(state))  # As above, the first pass only finds the secrets.
    return encode(TypedCopy(masked_text).of(dict(state)))
