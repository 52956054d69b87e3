"""What `trace.check()` finds."""

from dataclasses import dataclass
from typing import Literal

ProblemKind = Literal["effect", "overwritten", "handle", "tool", "too large", "incomplete"]


@dataclass(frozen=True)
class Problem:
    """One thing that could make a replay wrong, or stop it."""

    kind: ProblemKind
    """`effect`, `overwritten`, `handle`, `tool`, `too large` or `incomplete`."""
    steps: tuple[int, ...]
    """The steps that it is about. What happened between two steps has the later one."""
    message: str
    fix: str
    """The line that mends it."""

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


@dataclass(frozen=True, repr=False)
class Check:
    """All that was found while a run was recorded."""

    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.ok:
            return "Nothing was found that could make a replay wrong."
        return "\n".join(f"- {problem.message}\n  {problem.fix}" for problem in self.problems)
