"""Recognises an error that a tool returns instead of raising it.

Only the outside of a result counts: how a text starts, and the fields at the top of an object. A page, a
file or a record that mentions an error further in is data.
"""

import ast
import contextlib
import re
from typing import Any

from ..state.paths import Attr, children
from ..state.previews import brief, clip
from .values import parsed

_WIDTH = 200
_DEPTH = 4
_LONGEST_REPR = 4000

_STARTS_AS_AN_ERROR = re.compile(
    r"""
    [\W_]{0,4}(?:
        (?i:(?:tool[ _](?:use_|call[ _])?|[a-z]+\ (?=error:))?(?:error|exception|fatal|failed|failure))
            (?:\ ?[(\[]?[A-Z]{0,2}\d{3,5}[)\]]?)?(?:\**[:!\]>]|\ -\ |\.?\Z)
            (?![\s*]*(?i:0|none|null|false|no\ errors?|\d+\.\d+%?)\s*(?:[,;.]?\s|\.?\Z))
      | (?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::\ |\(['"])
      | (?i:error\ (?:while|when|during|occurred|code:|from\ server|in\ [\w ]{1,40}:))
      | (?i:error\ (?!handling|reporting|correcting|logging|tracking|monitoring)[a-z]+ing\b[^\n]{0,120}:)
      | (?i:an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred|I\ encountered\ an\ error)
      | Traceback\ \(most\ recent\ call\ last\)
      | HTTP(?:/[\d.]+|\ Error)?\ [45]\d\d\b
    )""",
    re.VERBOSE,
)
_IS_A_REFUSAL = re.compile(
    r"(?:Failed to|Unable to|Could not|Unknown (?:tool|action|function)|Permission denied)\b[^\n]{0,300}\Z"
    r"|[\w/.-]+: [^\n]{0,300}: (?:command not found|No such file or directory|Permission denied)\Z"
)
"""A longer text that starts so may as well be a page that a search has found."""
_EXIT_CODE = re.compile(
    r"\W{0,2}(?:(?:the )?(?:command|process) (?:failed|finished|exited|completed) with (?:exit )?code"
    r"|exit[ _](?:code|status)|return[ _]?code)[:=> ]+(-?\d+)\b",
    re.IGNORECASE,
)
_LOG_LINE = re.compile(r"^\W?(?:INFO|DEBUG)\b", re.MULTILINE)

_CODES = ("exitcode", "returncode", "exitstatus")
_MESSAGES = ("error", "errormessage", "errors", "message", "detail", "reason", "stderr")
_WRAPPED = ("result", "output", "content", "text", "observation", "response")
_ENVELOPE = {
    *_MESSAGES,
    *_WRAPPED,
    *("status", "code", "data", "type", "role", "name", "iserror", "toolcallid", "tooluseid"),
    *("meta", "metadata", "extensions", "annotations", "structuredcontent"),
}
"""An object with any other field is a record, whose `status` or `content` says nothing of the call."""
_NOTHING = ("", "none", "null", "false", "no", "ok", "0", "n/a", "no error", "success")


def error_in(result: object, depth: int = 0) -> str | None:
    """What went wrong, in one line, if a tool's result says that the call failed.

    >>> error_in("Error: no such order"), error_in({"exit_code": 2}), error_in("0 errors found")
    ('Error: no such order', 'exit code 2', None)
    """
    if depth > _DEPTH:
        return None
    if isinstance(result, str):
        return _in_text(result.strip(), depth)
    if isinstance(result, BaseException):
        return clip(f"{type(result).__name__}: {', '.join(map(brief, result.args))}", _WIDTH)
    if isinstance(result, list) or type(result) is tuple:
        blocks: Any = result
        is_one_block = len(blocks) == 1 and _fields(blocks[0]).keys() <= _ENVELOPE
        return _in_fields(_fields(blocks[0]), depth) if is_one_block else None
    return _in_fields(_fields(result), depth)


def _in_text(text: str, depth: int) -> str | None:
    value = _spelled_by(text)
    if not isinstance(value, str):
        return error_in(value, depth + 1)
    first, last = text[:_WIDTH], text[-_WIDTH:].rpartition("\n")[2]
    if code := _EXIT_CODE.match(first) or _EXIT_CODE.match(last):
        return f"exit code {code[1]}" if code[1].strip("-0") else None
    if _IS_A_REFUSAL.match(text) or (_STARTS_AS_AN_ERROR.match(first) and not _LOG_LINE.search(text[:2000])):
        return clip(last if text.startswith("Traceback") else text, _WIDTH)
    return None


def _spelled_by(text: str) -> object:
    """Many agents hand the model `json.dumps(result)` or `str(result)`."""
    if text.startswith("{'") and len(text) < _LONGEST_REPR and "\\" not in text.replace("\\n", ""):
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text
    return parsed(text)


def _fields(value: object) -> dict[str, object]:
    """An object's fields, under names in which `isError` and `is_error` are the same."""
    named = [(key.name if isinstance(key, Attr) else key.key, held) for key, held in children(value)]
    if not named:  # a finished process or an HTTP response, which paths do not enter
        with contextlib.suppress(AttributeError):
            named = list(object.__getattribute__(value, "__dict__").items())
    return {name.lower().replace("_", ""): held for name, held in named if type(name) is str}


def _in_fields(fields: dict[str, object], depth: int) -> str | None:
    for name in _CODES:
        if code := _whole_number(fields.get(name)):
            said = _message(fields, ("error", "stderr"))
            return clip(f"exit code {code}: {said}", _WIDTH) if said else f"exit code {code}"
    is_envelope = fields.keys() <= _ENVELOPE
    status = fields.get("status")
    word = status.lower() if type(status) is str else None
    if fields.get("iserror") is True or fields.get("success") is False or fields.get("ok") is False:
        return _message(fields, (*_MESSAGES, *_WRAPPED)) or "Error"
    if word == "error" or (is_envelope and word in ("failed", "failure", "fail")):
        return _message(fields, (*_MESSAGES, *_WRAPPED)) or "Error"
    http = _whole_number(fields.get("statuscode", status if is_envelope else None))
    if http and 400 <= http < 600:
        return clip(f"HTTP {http} {_message(fields, _MESSAGES) or ''}", _WIDTH)
    if fields.get("success") is True or fields.get("ok") is True or not fields.keys().isdisjoint(_CODES):
        return None
    if fields.get("error") is True:
        return _message(fields, _MESSAGES) or "Error"
    if said := _message(fields, ("error", "errormessage", "errors") if is_envelope else ("error",)):
        return said
    inside = (error_in(fields[name], depth + 1) for name in _WRAPPED if is_envelope and name in fields)
    return next(filter(None, inside), None)


def _whole_number(value: object) -> int | None:
    if type(value) is str and re.fullmatch(r"-?\d{1,10}", value):
        return int(value)
    return value if type(value) is int and abs(value) < 2**32 else None


def _message(fields: dict[str, object], names: tuple[str, ...], depth: int = 0) -> str | None:
    """The first of these fields that says something. A number under `error` is a measurement."""
    for name in names:
        held = fields.get(name)
        if isinstance(held, list) and held:
            held = held[0]
        if isinstance(held, str):
            if held.strip().lower() not in _NOTHING:
                return clip(held, _WIDTH)
        elif isinstance(held, BaseException):
            return error_in(held)
        elif depth < _DEPTH and (inner := _fields(held)):
            if said := _message(inner, (*_MESSAGES, "msg", "text", "code", "type"), depth + 1):
                return said
            if _whole_number(inner.get("code")):
                return brief(held, _WIDTH)
    return None
