"""Picks stored runs by `--where`."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .. import stored_runs
from ..errors import StoreError
from ..store import locate
from ..store.cells import BUILT_IN
from ..store.store import Store
from ..stored_runs import sources
from .expressions import Expression

if TYPE_CHECKING:
    import pandas as pd

_PAIR = re.compile(r"([\w.-]+)=(?!=)(.*)", re.DOTALL)
_TEXTS = ("id", "name", "status", "parent", "error", "notes")


def literal(text: str) -> object:
    """What a word on the command line stands for: JSON, or a Python literal, or else the text itself."""
    for read in (json.loads, lambda text: json.loads(json.dumps(ast.literal_eval(text)))):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text


def table(store: str | None, where: str | Sequence[str] | None, *, forks: bool) -> pd.DataFrame:
    """The runs that meet all conditions. Each is `column=value` or an expression."""
    if store and not locate.is_server(store) and not os.path.exists(whole_path(store)):
        raise StoreError(f"There is no store at {whole_path(store)}. Check the path after --store.")
    equal: dict[str, list[object]] = {}
    expressions = []
    for text in [where] if isinstance(where, str) else where or ():
        if pair := _PAIR.fullmatch(text):
            equal.setdefault(pair[1], []).extend(_spellings(pair[1], pair[2]))
        else:
            expressions.append(Expression(text))
    # The store applies what it can, so that a large one is not read whole.
    implied = {name: [value] for each in expressions for name, value in _equalities(each.tree)}
    frame = stored_runs.runs(store, **{name: v for name, v in (implied | equal).items() if name != "store"})
    for expression in expressions:
        for column in expression.names.difference(frame.columns):
            stored_runs.runs(store, **{"id": [], column: None})  # raises if no run has it
        frame = frame.loc[[_meets(expression, row) for row in records(frame, expression.names)]]
    if not forks and frame["parent"].notna().any():
        stores = [place for place in sources.of(store) if isinstance(place, Store)]
        frame = frame[~frame["id"].isin([row.id for each in stores for row in each.rows(made_by="fork")])]
    return frame


def location(store: str | None) -> str:
    """Has no password. A file of traces is not opened, since it would count as a store from then on."""
    if store and os.path.isfile(whole_path(store)):
        return whole_path(store)
    return locate.open_store(store).location


def whole_path(store: str | None) -> str:
    """The store as another process, in another folder, can open it."""
    named = store or os.environ.get("AGENTVCR_STORE") or locate.open_store().location
    if locate.is_server(named):
        return named
    return os.path.abspath(os.path.expanduser(named.removeprefix("sqlite:///")))


def _spellings(column: str, text: str) -> list[object]:
    """A shell has no types: `order=992` finds the number and the text."""
    value = literal(text)
    if column in _TEXTS:
        return [value if value is None or type(value) is str else text]
    if isinstance(value, list | dict):
        return [value, text]
    return [value] if column in BUILT_IN and column != "result" else [value, text]


def _equalities(node: ast.expr) -> Iterator[tuple[str, object]]:
    match node:
        case ast.BoolOp(ast.And(), parts):
            yield from (found for part in parts for found in _equalities(part))
        case ast.Compare(ast.Name(column), [ast.Eq()], [ast.Constant(str() as text)]) if column != "started":
            yield column, text


def _meets(expression: Expression, row: dict[str, Any]) -> bool:
    try:
        return bool(expression.value(row))
    except (LookupError, TypeError, ValueError, ArithmeticError):  # the run has no such value
        return False


def records(frame: pd.DataFrame, columns: Sequence[str] | set[str]) -> list[dict[str, Any]]:
    """The rows as JSON data. A missing value is None, and a time is in ISO format."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for column in columns:
        values: list[Any] = [None] * len(frame)
        if column in frame:
            values = frame[column].astype(object).where(frame[column].notna(), None).tolist()
        for row, value in zip(rows, values, strict=True):
            row[column] = value.isoformat() if hasattr(value, "isoformat") else value
    return rows
