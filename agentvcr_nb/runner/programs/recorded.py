"""Makes the program of a stored run again."""

import contextlib
import importlib
from collections.abc import Callable

from msgspec.structs import asdict, replace

from ...engine.live_objects import unstored
from ...engine.program import Program
from ...engine.tools.functions import MARK
from ...errors import VCRError
from ...state.codec.encode import find_named
from ...state.values.contents import MISSING
from ...tape.bodies import AnySpec, CallSpec, ScriptSpec, TestSpec
from ...tape.log import Log
from . import scripts
from .calls import call
from .cells import cell


def _tracked_call(spec: CallSpec, log: Log) -> Program:
    module, _, qualname = spec.function.partition(":")
    with contextlib.suppress(ImportError):
        importlib.import_module(module)
    found = find_named(spec.function)
    found = getattr(found, "__func__", found)
    function = unstored.objects(log.id).function if found is MISSING else getattr(found, MARK, found)
    if function is None:
        raise VCRError(
            f"The run is a call of {qualname} in {module}, which is not defined here. Define it first."
        )
    return call(function, spec.style)


def stored(log: Log, reveal: Callable[[str], str]) -> Program:
    spec = log.begin_body().program
    if isinstance(spec, ScriptSpec):
        spec = scripts.as_it_is_now(spec, log)
    spec = replace(
        spec, **{name: reveal(value) for name, value in asdict(spec).items() if type(value) is str}
    )
    match spec:
        case TestSpec():
            raise VCRError(f"This is the recording of the test {spec.function}. Run it with pytest.")
        case CallSpec():
            return _tracked_call(spec, log)
        case ScriptSpec():
            return scripts.stored(spec)
    try:
        return cell(spec.source, spec.header)
    except SyntaxError as error:
        raise VCRError(f"The recorded cell does not compile: {error}. Fix it, and record it again.") from None


def shown(spec: AnySpec) -> str:
    """What a fork would run."""
    return f"{spec.function}(...)" if isinstance(spec, CallSpec) else spec.source
