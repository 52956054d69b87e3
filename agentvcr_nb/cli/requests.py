"""What can be asked, on the command line and of the server alike.

The server's schemas are made from these types, and their docstrings are its tools' descriptions. So no
request has a field that permits an effect, names a file or carries code. Those are in `running.job.Access`.
"""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, field

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Start = Annotated[int, Meta(ge=0, description="Where the page begins")]
Where = Annotated[str | list[str], Meta(description="Expression over the columns: cost_usd > 1")]
Check = Annotated[str, Meta(description="True of a good run; see the server's instructions")]
Edits = dict[str, Any]


class Request(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="tool"):
    """The base of all requests. Its tag is the name of its command and of its tool."""


class Runs(Request, tag="runs"):
    """List the newest runs with their result, error, cost, fields and scores. Start here."""

    where: Where | None = None
    forks: Annotated[bool, Meta(description="List branches too")] = False
    last: Annotated[int, Meta(ge=1, le=100)] = 20
    skip: Annotated[int, Meta(ge=0, description="Leave out the newest N")] = 0


class Steps(Request, tag="steps"):
    """List a run's steps (model and tool calls), or with `step`, read one. `run` is an id or a name."""

    run: str
    step: int | None = None
    path: Annotated[str, Meta(description="A part of the step: output['x'], messages[3], input")] | None = (
        None
    )
    search: Annotated[str, Meta(description="Only steps that hold this text")] | None = None
    start: Start = 0


class State(Request, tag="state"):
    """The agent's variables just before step `at` (default: the end), and what changed since `since`."""

    run: str
    at: int | None = None
    path: (
        Annotated[str, Meta(description="One variable or part, with its history: policy['limit']")] | None
    ) = None
    since: int | None = None
    start: Start = 0


class Diff(Request, tag="diff"):
    """The steps in which a run differs from `other` (default: its parent)."""

    run: str
    other: str | None = None
    start: Start = 0


class Why(Request, tag="why"):
    """Why a run ended as it did, and what could spoil its replay. With `value`: where that came from."""

    run: str
    value: str | int | float | None = None
    start: Start = 0


class Problems(Request, tag="check"):
    """What could make a replay wrong. On the server, `why` tells it."""

    run: str
    start: Start = 0


class Note(Request, tag="note"):
    """Add a note or scores to a run or a step, or name a branch."""

    run: str
    text: str | None = None
    step: int | None = None
    scores: dict[str, bool | int | float | str] = field(default_factory=dict)
    name: str | None = None


class Contrast(Request, tag="contrast"):
    """What the failing runs share and the passing ones lack. Free. Default: all recordings."""

    check: Check
    runs: list[str] = field(default_factory=list)
    where: Where | None = None


class Variant(Struct, kw_only=True, forbid_unknown_fields=True):
    """An edit of every model call."""

    model: str | None = None
    system: str | None = None
    system_append: str | None = None
    params: Edits | None = None
    role: str | None = None


class Rerun(Request, kw_only=True):
    """The base of the requests that run the agent."""

    stubs: Annotated[Edits, Meta(description="Tool name -> result, where the recording has none")] = field(
        default_factory=dict
    )
    stub_with: Annotated[
        dict[str, str], Meta(description="Tool name -> expression over its arguments: {'paid': amount}")
    ] = field(default_factory=dict)
    reuse: Annotated[list[str], Meta(description="Tools to serve although their code changed")] = field(
        default_factory=list
    )
    max_calls: Count | None = None
    max_cost: Annotated[float, Meta(ge=0)] | None = None


class Fork(Rerun, tag="fork"):
    """Replay a run up to step `at`, edit, and go on with the code now on disk and live model calls.
    A new side effect blocks the branch: stub it. `at` defaults to where the run is blocked or failed."""

    run: str
    at: int | None = None
    state: Annotated[Edits, Meta(description="Variable path -> new value")] | None = None
    input: Annotated[Edits, Meta(description="Path in that step's input -> new value")] | None = None
    output: Annotated[Any, Meta(description="That step's result; it then does not run")] | UnsetType = UNSET
    model: str | None = None
    system: str | None = None
    system_append: str | None = None
    params: Edits | None = None
    role: Annotated[str, Meta(description="Limits the four above to one role's calls")] | None = None
    seed: int | None = None
    force: Annotated[bool, Meta(description="Let an edit add a key or change a type")] = False
    check: Check | None = None
    name: str | None = None


class Blame(Rerun, tag="blame"):
    """Find the model step after which a failed run no longer recovers, by forking it many times."""

    run: str
    check: Check
    max_forks: Positive = 60
    confidence: float = 0.9
    model: str | None = None
    params: Edits | None = None
    role: str | None = None


class Retest(Rerun, tag="retest"):
    """Prove a fix: run the code now on disk, and each variant, over recorded runs (default: all), and count
    repaired and broken. Unchanged model requests are served, so untouched runs are free."""

    check: Check
    runs: list[str] = field(default_factory=list)
    where: Where | None = None
    variants: dict[str, Variant] = field(default_factory=dict)
    at: Annotated[int, Meta(description="Serve the steps before this one regardless")] | None = None
    n: Annotated[int, Meta(ge=1, description="Tries of each run")] = 1
    rows: Annotated[int, Meta(ge=0, description="Rows to list, worst first")] = 20


Reading = Runs | Steps | State | Diff | Why | Problems
Work = Contrast | Fork | Blame | Retest
"""These run code of the user's."""
