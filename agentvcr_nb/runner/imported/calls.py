"""One call in an imported run: whether a local call is the same, and what it gives that call."""

import ast
import builtins
import contextlib
import inspect
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ...data.json_values import map_text
from ...data.state import Change
from ...data.step import Step
from ...data.step_kinds import HTTP
from ...engine.call import Call, Outcome
from ...errors import VCRError
from ...formats.masked import masked_value
from ...secrets.vault import MASK
from ...state.compare import differences
from ...tape.bodies import StoredImportedCall

_UNREADABLE = re.compile(rf"{MASK.pattern}|^<[\d,]+ bytes>$")
_TYPED = re.compile(r"(?:\w+\.)*([A-Z]\w*)(?:: (.*))?", re.DOTALL)
_CUT = ("KeyboardInterrupt", "CancelledError")


class ImportedError(VCRError):
    """An error from an imported run, of a type that is not known here."""


class ImportedCall(StoredImportedCall):
    """A stored call, with what can be told from it. Its secrets are masked."""

    @classmethod
    def of(cls, step: Step) -> "ImportedCall":
        exact, output = is_exact(step), step.output
        ended = output is not None or step.error is not None or (exact and step.duration_s is not None)
        known = ended and not (step.error or "").startswith(_CUT)
        status = step.data.get("status") if step.kind == HTTP else None
        given, output, error = masked_value([step.input, output, step.error])
        return cls(
            index=step.index,
            name=step.name,
            input=given,
            output=output,
            error=error,
            status=status_in(status),
            exact=exact,
            known=known,
        )

    def changes(self, call: Call) -> list[Change]:
        """How a call's arguments differ from these. One that the file leaves out may have its default."""
        then = masked_value(self.input) if isinstance(self.input, dict) else {}
        defaults = _defaults(call)
        now = {n: v for n, v in call.input.items() if n in then or n not in defaults or defaults[n] is not v}
        # Tracers keep a tool's only argument without its name.
        if not self.exact and list(then) == ["input"] and len(now) == 1:
            then = dict.fromkeys(now, then["input"])
        return list(unlike(then, masked_value(now)))

    def is_call(self, call: Call) -> bool:
        return self.known and self.input is not None and not self.changes(call) and not self._has_blob()

    def doubt(self, call: Call) -> str:
        """Why it may have been this call, though it cannot answer it."""
        if self.input is None:
            return "without its arguments"
        changes = self.changes(call)
        if not all(map(_may_be_same, changes)):
            return ""
        if changes or self._has_blob():
            return "with arguments that are incomplete, hidden or of another type"
        return "" if self.known else "without its result"

    def _has_blob(self) -> bool:
        """Whether the input had binary data, of which an export keeps only the length."""
        return re.search(r'"<[\d,]+ bytes>"', json.dumps(self.input)) is not None

    def result(self, call: Call, reveal: Callable[[str], str]) -> Any:
        """What this gives a local call: a value to return, or an exception to raise."""
        value = map_text(self.output, reveal)
        if call.kind == HTTP and self.status:
            return Outcome(value, data={"status": self.status})
        if self.error:
            return exception(reveal(self.error), call)
        if self.exact:
            return value
        if getattr(call.function, "__annotations__", {}).get("return") in (str, "str"):
            return value if isinstance(value, str) else json.dumps(value)
        return parsed(value)


def _may_be_same(change: Change) -> bool:
    """Between the model and the tool, agents add arguments, drop them, and turn "992" into 992."""
    if change.change != "changed":
        return change.path.isidentifier()
    hidden = isinstance(change.before, str) and _UNREADABLE.search(change.before)
    retyped = type(change.before) is not type(change.after) and parsed(change.before) == parsed(change.after)
    return bool(hidden or retyped)


def is_exact(step: Step) -> bool:
    return step._payloads.is_exact(step.index)


def status_in(value: object) -> int | None:
    return value if type(value) is int and 100 <= value < 600 else None


def parsed(value: object) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(value, parse_constant=refuse) if isinstance(value, str) else value
    return value


def unlike(then: object, now: object) -> Iterator[Change]:
    """The differences, except between an int and an equal float: JSON has one type of number."""
    for change in differences(then, now):
        numbers = {type(change.before), type(change.after)} == {int, float}
        if not (numbers and change.before == change.after):
            yield change


def _defaults(call: Call) -> dict[str, object]:
    signature = call.signature or (call.function and inspect.signature(call.function))
    parameters = signature.parameters.values() if signature else ()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def exception(error: str, call: Call) -> Exception:
    """The error of the type that the text names, if that is built in or in the tool's module."""
    typed = _TYPED.fullmatch(error)
    name, message = (typed[1], typed[2] or "") if typed else ("", error)
    cls = getattr(call.function, "__globals__", {}).get(name, getattr(builtins, name, None))
    if (
        isinstance(cls, type)
        and issubclass(cls, Exception)
        and cls not in (StopIteration, StopAsyncIteration)
    ):
        with contextlib.suppress(Exception):
            # A KeyError's text is the repr of its key.
            return cls(ast.literal_eval(message) if cls is KeyError else message)
    return ImportedError(error)
