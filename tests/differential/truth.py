"""What a fork should give: the same edit, made in a plain run on a fresh copy of the world.

Nothing here uses the package.
"""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Edit:
    """`at` counts the calls that the cell makes itself, and not those inside a tool or of an unmarked one."""

    kind: str
    """`none`, `output`, `input`, `state`, `code`, or `file` for the user's own change to a file."""
    at: int
    value: object


def change_the_rules(value):
    Path("rules.txt").write_text(str(value))


def no_mark(function=None, safe=False):
    return function or no_mark


class PlainRun:
    def __init__(self, edit, *, marked):
        self._edit, self._calls = edit, 0
        self._inside, self._lock = threading.local(), threading.Lock()
        self._variables = {"llm": self._marked, "tool": self._marked if marked else no_mark}

    def result(self, set_up, cell):
        exec(set_up, self._variables)
        self._land_if_due()
        try:
            exec(cell, self._variables)
        except ZeroDivisionError:
            return "error", None
        return "ok", self._variables["seen"]

    def _land_if_due(self):
        edit = self._edit
        if self._calls != edit.at:
            return
        if edit.kind == "state":
            self._variables["policy"]["limit"] = edit.value
        elif edit.kind == "code":
            exec(edit.value, self._variables)
        elif edit.kind == "file":
            change_the_rules(edit.value)

    def _marked(self, function=None, safe=False):
        if function is None:
            return self._marked

        @functools.wraps(function)
        def call(*args):
            if getattr(self._inside, "call", False):
                return function(*args)
            with self._lock:
                self._inside.call = True
                kind = self._edit.kind if self._calls == self._edit.at else "none"
                try:
                    if kind == "output":
                        return self._edit.value
                    return function(*args[:-1], self._edit.value if kind == "input" else args[-1])
                finally:
                    self._inside.call = False
                    self._calls += 1
                    self._land_if_due()

        return call
