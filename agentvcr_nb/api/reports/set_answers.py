"""The reports about sets of runs, and about work that runs the agent. The command line fills them in."""

from typing import Any

from msgspec import Struct, field

from .answers import Report, RunFacts, StepLine


class RunsReport(Report):
    """One page of the stored runs, the oldest first."""

    store: str
    total: int
    skipped: int
    """How many newer runs match too."""
    runs: list[dict[str, Any]]


class NoteReport(Report):
    """A run, with what has been added to it."""

    run: RunFacts


class Usage(Struct):
    """What some model calls used."""

    calls: int = 0
    cost_usd: float | None = 0.0
    """None if no call has a price."""


class WorkReport(Report, kw_only=True):
    """What each report says that has run code of the user's."""

    ran_in: str = ""
    set_up: list[str] = field(default_factory=list)
    """What was left out of the set-up, and which code may be out of date."""
    printed: str = ""
    """The end of what the agent printed."""
    spent: Usage = field(default_factory=Usage)
    saved: Usage = field(default_factory=Usage)
    """The model calls that the tape has served."""


class ForkReport(WorkReport):
    """A new branch."""

    run: RunFacts
    passed: bool | None
    """None with no check, and for a branch that did not get to its end."""
    steps: list[StepLine]
    """The first from the fork point on."""


class BlameReport(WorkReport):
    """The step that decides a run's outcome, or why there is none."""

    run: str
    verdict: str
    summary: str
    step: int | None
    confidence: float
    forks: int
    recovered: str | None
    """A fork that passed."""


class RetestRow(Struct):
    """How one run came out under one variant."""

    run: str
    variant: str
    outcome: str
    fork: str | None
    calls: int
    detail: str | None


class RetestReport(WorkReport):
    """Which runs a change repairs, and which it breaks."""

    variants: list[dict[str, Any]]
    """The counts of each variant's outcomes, and its paired test."""
    total: int
    rows: list[RetestRow]
    """The worst come first."""
    notes: list[str]


class Standout(Struct):
    """Something that the failing runs share."""

    finding: str
    failing: int
    passing: int
    p_value: float
    examples: list[tuple[str, int | None]]
    """Runs that show it, each with a step if it is about one."""
    similar: list[str]


class ContrastReport(WorkReport):
    """What the failing runs share and the passing ones lack."""

    verdict: str
    summary: str
    failed: int
    passed: int
    findings: list[Standout]
    notes: list[str]
    failing: list[str] = field(default_factory=list)
    """The first of the runs that fail."""
