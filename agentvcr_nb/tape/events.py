"""The events of a run: one type for each, with the few fields that a listing of the steps needs.

That is an event's head. Its payloads are in a body, which is read only when somebody asks for it: see
`bodies.py`. An event that looks at the state also has a delta: see `state/codec/nodes.py`.
"""

from typing import Literal

from msgspec import field

from ..data.check import ProblemKind
from ..data.run import Status
from ..data.step import Origin
from .fields import CallKey, Count, Identity, Record, Seconds, Shortened, Time, Verbatim

MATCHING = 2
"""The version of the rules by which new recordings find their tools and their state.

1. A library's object that has a live part is a handle. The objects of the model SDKs are not searched for
tools. Tables, bytes and cycles are keyed by `Rule.FORMAT_1`.
2. Both kinds of object are looked into, and keys follow `Rule.EXACT`.

Other rules would give a run other steps and other keys, so a replay or a branch keeps those of its tape.
"""

Permission = Literal["allow", "rerun", "approve", "sandbox"]
"""The argument that lets an unsafe call run. With `sandbox` it needs none, and is stopped at any effect."""
HoldReason = Literal[
    "unsafe",
    "stale",
    "overwritten",
    "acts",
    "unsettled",
    "stub",
    "found",
    "effect",
    "handle",
    "secret",
    "cap",
    "break",
]
"""Why a call is held. `engine/stop.py` has the ways to go on from each."""


class Event(Record, tag_field="e", gc=False):
    """The head of an event."""


class BeginEvent(Event, tag="begin", kw_only=True):
    """The first event. Its body is a `BeginBody`, and its delta is the whole state."""

    id: Verbatim
    time: Time = field(name="t")
    name: str | None = None
    parent: Verbatim | None = None
    """The run that this one was forked from."""
    tree: Verbatim | None = None
    """The recording that this run descends from."""
    forked_at: Count | None = field(default=None, name="at")
    module: str = "__main__"
    """The module whose globals are the program's variables."""
    foreign: bool = False
    """It is a branch of someone else's run, and so is not trusted either."""
    skip: list[Identity] = field(default_factory=list)
    """The calls that failed or that the user has decided about. They are not served."""
    view_only: bool = False
    """It was exported with `mask=`, and must not run."""
    matching: Count = 1
    """See `MATCHING`."""


class StartEvent(Event, tag="start", kw_only=True):
    """A step starts. Its body is a `CallBody`, and its delta leads to the state just before the step."""

    index: Count = field(name="i")
    time: Time = field(name="t")
    kind: Verbatim
    name: str = ""
    parent: Count | None = None
    """The step that this one runs inside."""
    lane: Verbatim = ""
    """The thread or task. The program's own is empty."""
    key: CallKey
    """Equal for calls with the same arguments and receiver."""
    effect_keys: tuple[CallKey, ...] = field(default=(), name="as")
    """Of an unsafe call: its key without its receiver and its handles, and also without its defaults.

    Two calls that share any key are the same effect.
    """
    code: Verbatim | None = None
    """A hash of the function's bytecode."""
    entered: bool = False
    """It only holds other calls, so it is never served."""
    found: bool = False
    """It is a tool that was found by what it does. Its body says how."""
    model: str | None = None
    voice: Count | None = None
    """Model calls with the same number have one role, so only the first of them need be read to tell it."""
    agent: str | None = None
    turn: Count | None = None
    origin: Origin = "live"
    asked: CallKey | None = None
    """The key before an edit changed the call."""
    unsafe: bool = False
    """It may have a side effect."""
    effect: bool = False
    """It is unsafe, and really runs in this run."""
    allowed_by: Permission | None = field(default=None, name="leave")
    sandboxed: bool = False
    """It ran under `sandbox=`, here or where it is served from. So it was no effect."""
    source: Identity | None = None
    """For a served step, where it really ran."""
    given: bool = False
    """`output=` or a stub stood in for it."""
    changed: str | None = None
    """It was served although its input differs from the recorded one at this path."""
    copied: bool = False
    """It lies inside a served step, so the agent never made it in this run."""
    slot: Count | None = None
    """A small number to draw its lane at."""
    hides: bool = False
    """Its input has a secret, so its keys are encrypted on disk."""


class HeldEvent(StartEvent, tag="held", kw_only=True):
    """The run has stopped or paused before a call, which is no step. Its body is a `CallBody`."""

    reason: HoldReason


class OpenEvent(Event, tag="open", kw_only=True):
    """A step's stream has begun."""

    index: Count = field(name="i")
    elapsed: Seconds = field(name="d")


class EndEvent(Event, tag="end", kw_only=True):
    """A step ends. Its body is an `OutcomeBody`."""

    index: Count = field(name="i")
    elapsed: Seconds = field(name="d")
    error: Shortened | None = None
    usage: tuple[Count | None, ...] = ()
    """The fields of `Usage`, in order."""
    model: str | None = None
    """As the reply names it."""
    bill: str = ""
    """Of a model that has answered over HTTP, what the price depends on: see `data/bill.py`."""
    left: bool = False
    """The agent stopped reading the stream before its end."""
    first_token_s: Seconds | None = field(default=None, name="first")
    cancelled: bool = False
    cut: bool = False
    """It was cancelled or interrupted, so nobody knows whether it took effect."""
    touched: Literal["", "reads", "more"] = ""
    """What the footprint in its body has: nothing, only reads of files and tables, or more than that."""


class LaneEvent(Event, kw_only=True):
    """Something that is no step, and on whose order a race can depend."""

    time: Time = field(name="t")
    lane: Verbatim
    parent: Count | None = None


class WakeEvent(LaneEvent, tag="wake"):
    """A sleep is over."""


class ExitEvent(LaneEvent, tag="exit"):
    """A thread or a pool's job has ended."""


class BackEvent(LaneEvent, tag="back"):
    """The result of a thread has reached the event loop that waits for it."""


class NoteEvent(Event, tag="note"):
    """A warning for the user."""

    text: Shortened


class ProblemEvent(Event, tag="problem", kw_only=True):
    """Something that could make a replay wrong. `trace.check()` lists these."""

    kind: ProblemKind
    step: Count | None = None
    """The step that it is about, or before which it happened."""
    message: Shortened
    fix: Shortened
    is_a_hint: bool = False
    wrote: str = ""
    before: Verbatim = ""
    """The file or table that was written outside any step, and its stamp just before that."""


class SecretsEvent(Event, tag="secrets"):
    """Names the masks that are new, so that a later process can say which secret it lacks."""

    names: dict[str, str]
    """Mask -> the name under which its value was met."""


class EditEvent(Event, tag="edit"):
    """An edit made at a breakpoint. Its body is a `StoredEdit`."""


class DrawsEvent(Event, tag="draws"):
    """Values from the clock, from chance and from `input()`. Its body is a `DrawsBody`."""


Author = Literal["start", "step", "program", "outside", "edit"]
"""Who has changed some files. `program` is the agent's code between steps, which a replay runs again.

`outside` is whatever else happened between steps, such as a save in an editor. `start` lists all files.
"""


class FilesEvent(Event, tag="files", kw_only=True):
    """Paths under `--files` have changed. A step's changes come before its end."""

    by: Author
    step: Count | None = None
    pages: list[Verbatim]
    """The blobs that say what each path is now: see `file_items.py`."""
    overlapped: bool = False
    """Other calls ran meanwhile, so their changes may be among these."""


class StateEvent(Event, tag="state"):
    """It has only a delta, which leads to the state at the end of the program."""


class FinishEvent(Event, tag="finish", kw_only=True):
    """The last event. Its body is a `FinishBody`."""

    status: Status
    error: Shortened | None = None
    failed: list[Count] = field(default_factory=list)
    """The steps whose error ended the run. A resume starts at the first."""
    early: bool = False
    """It stopped before its fork point, so it has only a part of the tape."""
    skip: list[Identity] = field(default_factory=list)
    """As at the beginning, with what the user has decided since."""
    forked_at: Count | None = field(default=None, name="at")
    elapsed: Seconds = field(name="d")


AnyEvent = (
    BeginEvent
    | StartEvent
    | HeldEvent
    | OpenEvent
    | EndEvent
    | WakeEvent
    | ExitEvent
    | BackEvent
    | NoteEvent
    | ProblemEvent
    | SecretsEvent
    | EditEvent
    | DrawsEvent
    | FilesEvent
    | StateEvent
    | FinishEvent
)
