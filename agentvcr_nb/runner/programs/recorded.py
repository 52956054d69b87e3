"""Makes the program of a stored run again."""

from collections.abc import Callable

from msgspec.structs import asdict, replace

from ...engine.program import Program
from ...errors import VCRError
from ...tape.bodies import AnySpec, CallSpec, ScriptSpec, TestSpec
from ...tape.log import Log
from . import functions, scripts
from .calls import call
from .cells import cell


def _tracked_call(spec: CallSpec, log: Log) -> Program:
    function, script = functions.find(spec, log)
    program = call(function, spec.style)
    if script:
        program.surroundings = lambda: functions.as_main(script)
    return program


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
