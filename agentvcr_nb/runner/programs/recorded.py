"""Cells and tracked calls as programs, and stored programs made again."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

from ...engine import live_objects
from ...engine.program import Program
from ...engine.tools.functions import MARK
from ...errors import VCRError
from ...state.codec.encode import find_named
from ...state.values.contents import MISSING
from ...tape.log import Log
from . import scripts
from .calls import call
from .cells import cell


def _stored_call(spec: dict[str, Any], log: Log) -> Program:
    name = spec["function"]
    with contextlib.suppress(ImportError):
        importlib.import_module(name.partition(":")[0])
    found = find_named(name)
    found = getattr(found, "__func__", found)
    function = live_objects.functions.get(log.id) if found is MISSING else getattr(found, MARK, found)
    if function is None:
        module, _, qualname = name.partition(":")
        raise VCRError(
            f"The run is a call of {qualname} in {module}, which is not defined here. Define it first."
        )
    return call(function, spec["style"])


def _stored_test(spec: dict[str, Any], log: Log) -> Program:
    raise VCRError(f"This is the recording of the test {spec['function']}. Run it with pytest.")


KINDS: dict[str, Callable[[dict[str, Any], Log], Program]] = {
    "cell": lambda spec, log: cell(spec["source"], spec["header"]),
    "call": _stored_call,
    "script": scripts.stored,
    "test": _stored_test,
}


def stored(log: Log, reveal: Callable[[str], str]) -> Program:
    masked = scripts.as_it_is_now(log.body(0)["program"], log)
    spec = {name: reveal(value) if type(value) is str else value for name, value in masked.items()}
    try:
        return KINDS[spec["kind"]](spec, log)
    except SyntaxError as error:
        raise VCRError(f"The recorded cell does not compile: {error}. Fix it, and record it again.") from None


def shown(log: Log) -> str:
    """What a fork would run."""
    spec = log.body(0)["program"]
    return spec.get("source") or f"{spec.get('function')}(...)"
