"""The input of a LangChain tool, which its callbacks give as the `repr` of a dict."""

import ast

from ..files.documents import embedded
from .plain import plain

_LONGEST = 100_000


def arguments_of(given: object) -> object:
    given = embedded(given)
    if isinstance(given, str) and given.startswith("{") and len(given) <= _LONGEST:
        try:
            return plain(ast.literal_eval(given))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError):
            pass
    return given
