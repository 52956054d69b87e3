"""Answers about a run's steps, values, files and charts."""

from typing import Annotated, Literal

from msgspec import Meta

from ...analysis.flame_layout import Unit
from ...analysis.words import Op
from ...data.chat import Usage
from ...data.step import Origin
from ...tape.file_items import Kind
from ..arguments import Axis, Span, Target, Trail
from ..wire import Wire

Look = Literal[Origin, "running", "held"]
"""How a step is drawn: by its origin, unless it has not ended."""
FileAuthor = Annotated[Literal["step", "program", "outside", "edit"], Meta(title="FileAuthor")]
"""Who has changed a file. `program` is the agent's code between steps."""
FileKind = Annotated[Kind, Meta(title="FileKind")]


# The list of steps.


class Inside(Wire):
    """The totals of all that ran inside a step."""

    steps: int
    tokens: int
    cost: float | None
    errors: int


class StepRow(Wire, kw_only=True):
    """A step as one line of a list."""

    index: int
    kind: str
    name: str
    look: Look
    asked: str
    """A preview of the input."""
    answered: str
    """A preview of the output."""
    error: str | None
    start: float
    """The time since the run's `epoch`."""
    duration: float | None
    depth: int
    """How many steps it lies inside, up to a limit."""
    agent: str | None
    effect: bool
    """Whether it is an unsafe call that really ran."""
    tag: str | None
    """What blame or provenance says of it."""
    files: int
    """How many paths under `--files` it has changed."""
    files_between: int
    """How many changed between the step before and this one, or after the last."""
    parent: int | None
    model: str | None
    cost: float | None
    tokens: int = 0
    role: str | None = None
    inside: Inside | None = None
    match: str | None = None
    """In the answer to a search, the text around the first match."""


class StepPage(Wire):
    """One page of the steps that pass a filter."""

    page: int
    total: int
    """The number of steps on all pages."""
    rows: list[StepRow]


class Remark(Wire):
    """A note or a score."""

    step: int | None
    """None if it is about the whole run."""
    name: str | None
    """A score's name. A note has none."""
    text: str
    """The note, or the score's value."""
    who: str
    when: float


class ShownProblem(Wire):
    """One thing that could make a replay wrong, with the line that mends it."""

    kind: str
    steps: list[int]
    message: str
    fix: str


class ShownCheck(Wire):
    """What `check()` has found."""

    total: int
    """The number of problems, of which `problems` has the first."""
    problems: list[ShownProblem]
    hints: list[ShownProblem]


class About(Wire):
    """What the list and the inspector need to know of the whole run."""

    models: list[str]
    roles: list[str]
    speakers: list[str]
    """The agents, or in a run with no two of them, the roles."""
    nested: bool
    """Whether any step ran inside another."""
    reordered: bool
    """Whether the tree of steps is in another order than that of time."""
    remarks: list[Remark]
    """The oldest comes first."""
    older_remarks: int
    """How many more there are."""
    check: ShownCheck | None
    """Only our own recordings are checked."""


# One step.


class ValueNode(Wire):
    """A recorded value, or a part of one, as a node of a tree."""

    key: str
    """Its name or key in the value that holds it."""
    path: str
    """The way to it from the root, as `fork` takes it."""
    type: str
    text: str
    """A string itself, an image's URL, or a preview of any other value. Empty for an image not yet sent."""
    length: int | None = None
    """The full length of a string. No other value has one."""
    more: bool = False
    """Whether the string is longer than `text`."""
    image: bool = False
    size: int = 0
    """The number of its children."""
    children: "list[ValueNode] | None" = None
    """The first of them, if they are sent before they are asked for."""
    idle: bool = False
    """Whether it is a function, module or client that holds no state to look at."""


class ShownMessage(Wire):
    """A message that a model saw or wrote."""

    role: str
    content: str
    calls: list[tuple[str, str]]
    """The name and the arguments of each tool call."""
    images: list[str]
    """URLs. An empty string stands for an image that has not been sent."""
    more: bool
    """Whether some of the content or of the calls was cut."""
    tool: str | None = None
    """The tool whose result it is."""


class Said(Wire):
    """A message in the conversation of a whole run."""

    index: int
    """The step at which it was first sent, or that gave it."""
    speaker: str
    """The agent or role of that step."""
    message: ShownMessage
    at: int | None = None
    """Its position in that model call."""
    root: str | None = None
    """Where it is in no model call, the value of the step that it shows."""
    reply: bool = False
    echo: bool = False
    """Whether it only hands on what another model has just written or seen."""


class Hits(Wire):
    """The first places in a step at which a searched text is."""

    messages: list[int]
    """Their positions. The one after the last is the reply."""
    input: list[Trail]
    output: list[Trail]


class ShownConversation(Wire):
    """The two ends of a model call's conversation, and its reply."""

    total: int
    """The number of messages, without the reply."""
    base: int | None
    """The step of the same agent's previous model call."""
    shared: int
    """How many of the first messages that call had too."""
    fresh: list[int]
    """The positions of the messages that are new since that call."""
    first: ShownMessage
    last: list[ShownMessage]
    reply: ShownMessage


class StepDetail(StepRow, kw_only=True):
    """A step as the inspector shows it. It has either a `conversation`, or an `input` and an `output`."""

    traceback: str | None
    time: float | None
    """The moment at which it started."""
    first_token: float | None
    """For a stream, the time from the start to its first chunk."""
    usage: Usage
    lane: str
    conversation: ShownConversation | None
    input: ValueNode | None
    output: ValueNode | None
    touched: list[tuple[str, str]]
    """The start of its footprint: how it touched each thing, such as `read`, and the thing."""
    more_touched: int
    """How many more things the root `touched` has."""
    has_data: bool
    """Whether the root `data` holds anything but the traceback."""


class ShownChange(Wire):
    """One difference between two values."""

    path: str
    change: str
    """`added`, `removed` or `changed`. A file as a whole is `created`, `deleted` or `unchanged`."""
    before: str
    after: str
    words: list[tuple[Op, str]] | None
    """For two long texts, their difference word by word."""
    target: Target | None = None
    """For a change that a draft would make, what the draft edits."""


class ShownState(Wire):
    """The variables just before a step, and how they differ from those before another."""

    root: ValueNode
    between: tuple[int, int]
    """The two steps, the earlier one first."""
    changed: int
    """The number of changes, of which `changes` has the first."""
    changes: list[ShownChange]


class ShownFrame(Wire):
    """One of the user's frames on the stack."""

    function: str
    file: str
    line: int
    source: str


# Files.


class DiffLine(Wire, array_like=True):
    """A line of a diff. A `gap` stands for unchanged lines that are left out."""

    op: Literal["same", "removed", "added", "gap"]
    old: int | None
    """Its number in the old text, counted from 1."""
    new: int | None
    text: str
    """With its line ending, if it has one."""


class FileDiff(Wire):
    """How one path has changed."""

    path: str
    change: Literal["added", "changed", "removed", "renamed"]
    notes: list[str]
    """Sentences on what the lines cannot show, such as a new mode."""
    lines: list[DiffLine]
    more: bool = False
    """Whether the diff goes on after these lines."""


class ChangedFile(Wire):
    """A change as a step shows it."""

    when: Literal["before", "during", "after"]
    """Only the last step shows what came after it."""
    by: FileAuthor
    diff: FileDiff


class StepFiles(Wire):
    """One page of the changes of files at a step, in the order in which they were made."""

    total: int
    changes: list[ChangedFile]
    in_git: bool
    """Whether the step has also changed git's own files, which are not listed."""


class FolderEntry(Wire):
    """A path in the tree."""

    path: str
    name: str
    """What is left of the path after the folder that lists it."""
    kind: FileKind
    size: int
    """In bytes, or for a folder the number of its entries."""
    is_git: bool
    """Whether it is git's own folder."""


class FolderPage(Wire):
    """One page of a folder, or of the paths that match a search."""

    total: int
    entries: list[FolderEntry]


class ShownFile(Wire):
    """What is at one path just before a step."""

    path: str
    kind: FileKind
    size: int
    text: str | None = None
    """A file's text or the start of it, or a link's target."""
    crlf: bool = False
    """Whether all its lines end with CR LF. `text` and a draft then have LF in place of that."""
    locked: str | None = None
    """Why its text cannot be edited, as a sentence."""


# Charts.


class Mark(Wire, array_like=True):
    """A bar that stands for a step, or for several that are too small to draw apart."""

    index: int
    """Of several steps, the one that is the longest."""
    lane: int
    start: float
    end: float
    kind: str
    look: Look
    errors: int
    name: str
    count: int = 1
    """How many steps it stands for."""
    share: float = 1
    """How much of its width they fill."""


class Marks(Wire):
    """The bars of the timeline or of the flame view."""

    lanes: list[str]
    """The name of each lane. Those of the flame view are empty."""
    window: Span
    """The stretch of the axis that the marks cover."""
    merged: bool
    """Whether a mark may stand for several steps. A lane then has one row for each kind."""
    marks: list[Mark]
    axis: Axis | None = None
    """For the timeline, whether the marks are placed by index or in seconds."""
    unit: Unit | None = None
    """For the flame view, what the widths measure."""


class UsagePoint(Wire, array_like=True):
    """A step that used tokens or money. In a long run, only the largest of a few in a row is sent."""

    index: int
    context: int
    """Its input tokens."""
    spent: float
    """The cost of the run so far."""
    agent: int
    """A position in `UsageReport.agents`."""


class NameTotal(Wire):
    """What all calls of one model, tool or agent have used."""

    kind: str
    name: str
    calls: int
    time: float
    """The time that they took, without that of the steps inside them."""
    tokens: int
    cost: float | None
    slowest: int
    """The index of the step that took the most of that time."""
    output_tokens: int = 0
    """How many of the `tokens` were written by a model."""
    unpriced: int = 0
    """The number of calls whose cost is missing, or is only a lower bound."""
    parts: "list[NameTotal] | None" = None
    """For an agent, its models and tools."""


class UsageReport(Wire):
    """Where a run's time, tokens and money went."""

    calls: list[UsagePoint]
    names: list[NameTotal]
    """The dearest come first. The last may stand for all the rest."""
    agents: list[NameTotal]
    """The same by agent, or in a run with no two of them, by role."""
    total: NameTotal
