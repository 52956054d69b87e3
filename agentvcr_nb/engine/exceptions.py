"""Exceptions: stored with their tracebacks, raised again with the same, and never with our frames."""

import ast
import contextlib
import io
import traceback
from collections.abc import Iterator
from types import TracebackType
from typing import Any
from urllib.error import HTTPError

from ..secrets.vault import vault
from ..state.values.usercode import PACKAGE, is_hook

_LONGEST = 2000


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and all that led to it."""
    seen: set[int] = set()
    todo = [error]
    while todo:
        error = todo.pop(0)
        if error is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            todo += [error.__cause__, error.__context__]
            todo += error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _links(link: TracebackType | None) -> Iterator[TracebackType]:
    while link:
        yield link
        link = link.tb_next


def _is_ours(link: TracebackType) -> bool:
    frame = link.tb_frame
    return is_hook(frame.f_code) or str(frame.f_globals.get("__name__")).startswith(f"{PACKAGE}.")


def tidy(error: BaseException) -> None:
    """Takes our frames out. A bare `raise` after it adds none."""
    rebuilt = None
    for link in reversed([link for link in _links(error.__traceback__) if not _is_ours(link)]):
        rebuilt = TracebackType(rebuilt, link.tb_frame, link.tb_lasti, link.tb_lineno)
    error.__traceback__ = rebuilt


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    name = type(error).__name__
    return vault.mask(f"{name}: {text}")[:_LONGEST] if text else name


def formatted(error: BaseException) -> str:
    tidy(error)
    return "".join(traceback.format_exception(error))


def _give_a_body(error: HTTPError, body: io.BytesIO) -> None:
    """urllib's error is its response too, whose body would still be on the connection."""
    HTTPError.__init__(error, error.url, error.code, error.msg, error.hdrs, body)


def stored(error: BaseException) -> list[Any]:
    """For the exception and each cause in turn: itself, how the next one hangs on it, and its frames."""
    found: list[Any] = []
    link: BaseException | None = error
    while link is not None and len(found) < 8:
        tidy(link)
        if isinstance(link, HTTPError) and not isinstance(link.fp, io.BytesIO | None):
            _give_a_body(link, io.BytesIO(link.fp.read()))
        stack = traceback.TracebackException(type(link), link, link.__traceback__, compact=True).stack
        frames = [[f.filename, f.name, f.lineno, f.end_lineno, f.colno, f.end_colno] for f in stack[-50:]]
        if link.__cause__:
            how = "cause"
        elif link.__suppress_context__:
            how = "none"
        else:
            how = "context"
        found.append([link, how, frames])
        link = link.__cause__ or (link.__context__ if how == "context" else None)
    return found


def restored(links: list[Any]) -> BaseException:
    """An agent may put `traceback.format_exc()` into its next prompt, so the frames must read the same."""
    for (error, how, frames), following in zip(links, [*links[1:], [None]], strict=True):
        rebuilt = None
        for frame in reversed(frames):
            with contextlib.suppress(ValueError, TypeError):
                link = _frame_at(*frame)
                rebuilt = TracebackType(rebuilt, link.tb_frame, link.tb_lasti, link.tb_lineno)
        error.__traceback__ = rebuilt
        if isinstance(error, HTTPError) and isinstance(error.fp, io.BytesIO):
            _give_a_body(error, error.fp)
        if how == "context":
            error.__context__ = following[0]
        else:
            error.__cause__ = following[0]
    return links[0][0]


def _frame_at(file: str, name: str, line: int, last: int | None, column: int | None, end: int | None) -> Any:
    place = {
        "lineno": line,
        "end_lineno": last or line,
        "col_offset": column or 0,
        "end_col_offset": end or 0,
    }
    missing = ast.Name("_", ast.Load(), **place)
    code = compile(ast.Expression(missing), file, "eval").replace(co_name=name, co_qualname=name)
    try:
        eval(code, {"__builtins__": {}})
    except NameError as error:
        return list(_links(error.__traceback__))[-1]
