"""The reports about one run or two. They are printed as JSON under these names."""

from typing import Any

from msgspec import Struct, field


class Next(Struct):
    """Something that is worth asking next."""

    why: str
    tool: str
    """The name of a command, which is also that of the server's tool."""
    arguments: dict[str, Any]


class Report(Struct, kw_only=True):
    """The base of all reports."""

    next: list[Next] = field(default_factory=list)


class Excerpt(Struct):
    """As much of a recorded value as fits."""

    path: str
    type: str
    value: Any
    """JSON data. An object is a dict of its attributes, and a part that did not fit is a preview."""
    size: int | None = None
    """The number of characters or of parts. None for other values."""
    start: int = 0
    stop: int | None = None
    """Where the next page begins. None on the last."""
    cut: list[str] = field(default_factory=list)
    """The first paths at which there is more than is shown."""


class HeldCall(Struct):
    """The call at which a run is blocked or paused. It has not run."""

    step: int
    name: str
    call: str
    reason: str
    why: str


class RunFacts(Struct):
    """A run's totals, and how it ended."""

    id: str
    name: str | None
    status: str
    steps: int
    parent: str | None
    forked_at: int | None
    tokens: int
    cost_usd: float | None
    result: str | None
    error: str | None
    held: HeldCall | None
    divergence: str | None
    edits: list[str]
    warnings: list[str]
    notes: list[str]
    scores: dict[str, Any]


class StepLine(Struct):
    """A step, with previews of its input and output."""

    index: int
    kind: str
    name: str
    role: str | None
    origin: str
    input: str
    output: str
    error: str | None
    effect: bool
    """Whether it is an unsafe call that really ran."""


class Difference(Struct):
    """One way in which two values differ."""

    path: str
    change: str
    before: str
    after: str


class StepsReport(Report):
    """A run, and one page of its steps."""

    run: RunFacts
    total: int
    """The number of steps that match, on all pages."""
    start: int
    steps: list[StepLine]


class StepReport(Report):
    """One step with the start of its payloads, or with one part of them."""

    run: str
    step: StepLine
    model: str | None
    tokens: int
    cost_usd: float | None
    touched: list[str]
    traceback: str | None
    parts: list[Excerpt]


class StateReport(Report):
    """The variables just before a step, or one part of them."""

    run: str
    at: int
    state: Excerpt
    frames: list[str]
    """The user's frames, the innermost first."""
    since: int
    changed: int
    """The number of changes under the path since step `since`, of which `changes` has the first."""
    changes: list[Difference]
    history: list[tuple[int, str]]
    """For a path, the last values that it had, each with the first step that saw it."""


class DifferentSteps(Struct):
    """A step of each of two runs, or a step of one that the other lacks."""

    a: int | None
    b: int | None
    name: str
    change: str
    summary: str
    """For a step that only one run has, its input and output."""
    changes: list[Difference]


class DiffReport(Report):
    """One page of the steps in which two runs differ. `a` is the older run."""

    a: RunFacts
    b: RunFacts
    first: int | None
    """The first step that differs."""
    steps: list[DifferentSteps]
    stop: int | None
    """Where the next page begins. None on the last."""


class Place(Struct):
    """Where a value was seen."""

    step: int
    name: str | None
    part: str
    """`input`, `output`, `error` or `state`."""
    path: str


class OriginReport(Report):
    """Where a value came from."""

    run: str
    summary: str
    source: str | None
    step: int | None
    total: int
    start: int
    places: list[Place]


class ShownProblem(Struct):
    """Something that could make a replay wrong, or stop it."""

    kind: str
    steps: list[int]
    message: str
    fix: str


class CheckReport(Report):
    """What `trace.check()` finds."""

    run: str
    ok: bool
    total: int
    problems: list[ShownProblem]
    hints: list[ShownProblem]


class EndingReport(Report):
    """Why a run ended as it did."""

    run: RunFacts
    summary: str
    step: int | None
    """The step at which it failed or stopped."""
    steps: list[StepLine]
    """The steps that led there."""
    traceback: str | None
    flags: list[str]
    problems: list[ShownProblem]
