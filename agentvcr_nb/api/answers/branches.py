"""Answers about a run as a whole, its edits and its branches."""

from typing import Literal

from ...data.run import Status
from ...data.step import Origin
from ..arguments import Target
from ..wire import Wire
from .steps import ShownChange, StepRow

# A run as a whole.


class ShownEdit(Wire):
    """An edit that was made to a run."""

    at: int
    kind: str
    """The argument of `fork` that made it."""
    path: str
    """For a file whose text was edited, it ends with the number of the first line that differs."""
    before: str
    after: str
    change: str = "changed"
    """As in `ShownChange`. Only an edit of a file has another."""
    more: bool = False
    """Whether the file differs in further places."""


class ShownHold(Wire):
    """The call at which a run is blocked or paused."""

    step: int
    kind: str
    call: str
    """The name, with the arguments unless it is a model call."""
    reason: str
    """A keyword, such as `unsafe` or `cap`."""
    why: str
    """The reason as a sentence."""
    ways: str
    """The ways to go on from Python, one to a line."""
    offers_sandbox: bool
    """Whether `sandbox=` is one of them."""
    sequel: str | None = None
    """The newest run that has gone on from here."""
    is_settled: bool = False
    """Whether the pause has gone on, or the call has been approved. Neither happens twice."""


class ShownOrigin(Wire):
    """Where a branch began. The runs that stopped on its way, for an approval say, count as part of it."""

    id: str
    name: str | None
    step: int | None
    approvals: int


class RunRemark(Wire):
    """A note on the run as a whole, or one of its scores."""

    score: str | None
    """The score's name. None for a note."""
    text: str
    who: str
    when: float


class RunHeader(Wire):
    """A run's totals, and how it ended."""

    id: str
    name: str | None
    status: Status
    version: int
    """Rises whenever the run changes. An answer that was given under another version may be out of date."""
    count: int
    """The number of steps, with the held call if no step stands for it."""
    recorded: int
    """The number of steps without that call."""
    focus: int
    """The step that a user wants to see first."""
    parent: str | None
    forked_at: int | None
    epoch: float | None
    """The moment at which the first step started. None if the run has no times."""
    span: float
    """The time from then until all steps had ended."""
    duration: float | None
    tokens: int
    cost: float | None
    """The total of the steps that have a price. None if no step has one."""
    unpriced: int
    """The number of steps that used tokens and have no price."""
    errors: int
    kinds: list[str]
    """The kinds of step that occur in the run. `origins` and `agents` are alike."""
    origins: list[Origin]
    agents: list[str]
    result: str | None
    error: str | None
    divergence: str | None
    warnings: list[str]
    edits: list[ShownEdit]
    held: ShownHold | None
    has_files: bool
    """Whether it was recorded with `--files`."""
    tools: list[str]
    """For a run with files, the first of the tools that a fork can be told to sandbox."""
    sandboxed: bool
    """Whether it has all of those in the sandbox already, which its branches inherit."""
    origin: ShownOrigin | None = None
    title: str | None = None
    """Its name, or that of the stopped run that it goes on from."""
    remarks: tuple[RunRemark, ...] = ()
    has_recipe: bool = False
    """Whether `AskRecipe` has Python for it."""


# Several runs.


class RunLine(Wire):
    """What every list of runs says of a run."""

    id: str
    name: str | None
    status: str
    parent: str | None
    forked_at: int | None
    count: int
    """The number of steps."""


class Relative(RunLine):
    """A branch in a tree of forks. It is the last of the runs that went on from one another."""

    edits: list[ShownEdit]
    """Its latest edits."""
    approvals: int = 0
    result: str | None = None


class ShownEffect(Wire):
    """An unsafe call that really ran."""

    run: str
    step: int
    call: str
    outcome: str


class Effects(Wire):
    """The unsafe calls that really ran in a tree of forks."""

    total: int
    calls: list[ShownEffect]
    """Those with the held call's name come first, since it may repeat them. Otherwise the newest do."""


class Savings(Wire):
    """The model calls that a run was served from the tape, and so did not pay for."""

    calls: int
    tokens: int
    cost: float | None


class StepPair(Wire):
    """A step of each of two runs, or a step of one that the other lacks."""

    a: StepRow | None
    b: StepRow | None
    change: Literal["same", "changed", "removed", "added"]
    changes: list[ShownChange]
    replies: tuple[str | None, str | None] | None = None
    """What each step gave, in full, where that differs."""


class RunTotals(Wire):
    """What one of two compared runs came to."""

    name: str | None
    status: Status
    steps: int
    calls: int
    """Model calls."""
    tokens: int
    cost: float | None
    unpriced: bool
    """Whether the cost lacks some calls."""
    duration: float | None
    errors: int
    result: str | None


class RunComparison(Wire):
    """One page of two runs side by side."""

    left: str
    """The id of the older run, whose steps are the `a` of each pair."""
    first: int | None
    """The first step that differs."""
    start: int
    """The position of this page among the `total` pairs."""
    total: int
    saved: Savings
    pairs: list[StepPair]
    totals: tuple[RunTotals, RunTotals]


# Editing.


class EditableText(Wire):
    """A value as JSON to edit."""

    text: str
    folded: list[str]
    """The paths of the parts that are too large to be in the text. Each can be asked for alone."""


class DraftProblem(Wire):
    """Why a draft is refused."""

    target: Target | None
    """With `path`, it names the draft. None if the drafts are refused as a whole."""
    path: str
    text: str


class DraftReview(Wire):
    """What a fork with some drafts would change, or why it would be refused."""

    changes: list[ShownChange]
    problems: list[DraftProblem]
    code: str
    """Python that makes the same fork. Empty if there are problems."""
    call: str | None = None
    """The held call as it would be made with the drafts."""
