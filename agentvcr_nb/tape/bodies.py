"""The payloads of events. On disk, a long text in them is a reference to a blob."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import field

from ..data.run import Divergence
from ..state.codec.nodes import NOTHING, Document, Value
from .events import BeginEvent, DrawsEvent, EditEvent, EndEvent, Event, FinishEvent, HeldEvent, StartEvent
from .fields import CallKey, Count, Details, Masking, Record, Shortened, Time, Verbatim

EditKind = Literal[
    "state", "input", "output", "model", "system", "system_append", "params", "seed", "stubs", "code", "files"
]
CallStyle = Literal["plain", "coroutine", "generator", "async generator"]
TouchKind = Literal[
    "read",
    "exists",
    "write",
    "read table",
    "write table",
    "read state",
    "write state",
    "command",
    "host",
    "statement",
]
"""`state` is a path under `--files`."""
StoredMode = Literal["loose", "lenient", "free", "resuming"]
"""The words in which `engine/modes.py` stores a mode."""


class ProgramSpec(Record, tag_field="kind"):
    """All that is needed to make a run's program again."""


class CellSpec(ProgramSpec, tag="cell"):
    """A notebook cell, with the magic's line as its `header`."""

    source: str
    header: str
    """The magic's line."""


class _Importable(ProgramSpec, kw_only=True):
    file: str = ""
    root: str = ""
    """The file that defines the function, and the folder from which that is imported."""


class CallSpec(_Importable, tag="call"):
    """A call of a tracked function. Its arguments are part of the state."""

    function: str
    """`module:qualname`"""
    style: CallStyle


class TestSpec(CallSpec, tag="test"):
    """A pytest test."""

    places: dict[str, str] = field(default_factory=dict)
    """The folders that differ between machines, such as `tmp_path`, as they were."""


class ScriptSpec(ProgramSpec, tag="script"):
    """A script, as `agentvcr run` started it."""

    path: str
    folder: str
    """The working directory."""
    argv: str
    """JSON in one text, so that the masks in it are undone like those in the source."""
    source: str


AnySpec = CellSpec | CallSpec | TestSpec | ScriptSpec


class EditTarget(Record, kw_only=True):
    """What an edit is meant for. A state edit has a `function` or a `module`, and a call's a `name`."""

    function: str | None = None
    """The function whose local it is."""
    lane: Verbatim | None = None
    """The lane that runs that function."""
    module: str | None = None
    """The module whose global it is."""
    was: CallKey | None = None
    """A fingerprint of the value that it replaces."""
    late: bool = False
    """It was made at a breakpoint, so it lands when its step starts and not before."""
    name: str | None = None
    key: CallKey | None = None
    """The name and the key of the call."""
    flag: bool = False
    """It came from a flag such as `--seed`, and is not listed among the run's edits."""


class StoredEdit(Record, kw_only=True):
    """Each value is stored as `{last word of the path: value}`, so that a secret's name masks it."""

    at: Count
    kind: EditKind
    path: str
    who: str
    when: Time
    where: EditTarget
    before: Document | None = None
    after: Document | None = None


class StoredStub(Record, kw_only=True):
    """With neither field, it was a function that no name leads to."""

    value: Document | None = None
    function: str | None = None
    """`module:qualname`"""


class Permits(Record, kw_only=True):
    """What the user let this run do. Branches do not inherit it."""

    allow: tuple[str, ...] = ()
    rerun: tuple[str, ...] = ()
    reuse: tuple[str, ...] = ()
    approve: str | None = None
    """The name of the held call that was approved."""


class StoredImportedCall(Record, kw_only=True):
    """A call, other than a model's, that really happened according to another tool's trace."""

    index: Count
    name: str
    input: object
    output: object
    error: str | None
    status: int | None
    """Of an HTTP reply."""
    exact: bool
    """The output is the tool's own value, and not its text."""
    known: bool
    """The file says how it came out."""


class StoredImport(Record, kw_only=True):
    """The calls of the imported run that this one follows. Its branches must not repeat them."""

    source: Verbatim
    calls: list[StoredImportedCall]


class RecordedRoot(Record, kw_only=True):
    """One path that was given to `--files`."""

    name: str
    """Relative to the working folder."""
    place: str
    """Its whole path, with links followed."""
    is_fixed: bool = False
    """It was given as a whole path, so it does not move with the project."""


class RecordedFiles(Record, kw_only=True):
    """Where a run's files were."""

    roots: list[RecordedRoot]
    folder: str
    """The working folder."""
    store: str
    """A run that is found in another store has been moved or copied, and its files with it."""


class BeginBody(Record, kw_only=True):
    """What the run was asked to do."""

    program: AnySpec
    tools: list[str]
    """The names from `--tools`."""
    imported: StoredImport | None = None
    edits: list[StoredEdit]
    stubs: list[tuple[str, StoredStub]]
    permits: Permits
    who: str
    modes: list[StoredMode]
    files: RecordedFiles | None = None
    sandbox: tuple[str, ...] = ()


class RequestField(msgspec.Struct, array_like=True):
    """One field of a request: `[name, value]`, or `[name, kept, added]` for a list."""

    name: Verbatim
    value: Any
    """For a list, how many items at its start are those of the base request."""
    added: list[object] | None = None
    """The items of a list after those."""


class StoredRequest(Record, kw_only=True):
    """A model request as its difference from an earlier one."""

    base: int | None
    """The step that has the earlier one."""
    fields: list[RequestField]


class Found(Record, kw_only=True):
    """How a tool was found by what it does. A replay hooks the same function."""

    function: Verbatim
    """`module:qualname`."""
    name: str
    name_in: str = ""
    """The name of its steps where the model has asked for no tool, or the parameter that has that name."""
    asked: str = ""
    """The tool whose arguments it was given."""
    has_other_calls: bool = False
    """The run has also called the function without making a step."""


class CallBody(Record, kw_only=True):
    """What a call was given. It has either `arguments` or a `request`."""

    preview: Shortened = ""
    data: Details = field(default_factory=dict)
    """For `step.data`."""
    takes: list[str] | None = None
    """The function's parameters, which an edited input must fit."""
    arguments: Document | None = field(default=None, name="in")
    in_state: list[tuple[Count, Count]] = field(default_factory=list)
    """The nodes of `arguments` that stand for a large value, each with that value's node in the state."""
    request: StoredRequest | None = None
    depends_on: Annotated[dict[str, str], Masking.CALL_KEY] = field(default_factory=dict, name="uses")
    """A hash of each helper that its function can reach, of each environment variable as `$NAME`, of whom a
    variable stands for as `@name`, and of what the live objects in an argument carry as `&name`."""
    found: Found | None = None
    call_id: str = ""
    """The id of the model's tool call, where the input is that call's and not the function's own."""
    besides: Document | None = None
    """The texts and numbers that the function was then given besides. Its key has them too."""
    site: str = ""
    asked_system: str | None = None
    """For the first call of a voice: where it was made, and the system prompt that an edit has replaced."""
    message: Shortened = ""
    """For a held call: why, and the ways to go on."""
    why: Shortened = ""
    """For a held call: the reason alone, as a sentence. Format 1 has it only inside `message`."""


class Touch(msgspec.Struct, array_like=True):
    """One thing outside the process that a call has used."""

    how: TouchKind
    what: Shortened
    """A file's whole path, `database#table`, a command line, `host:port` or a statement."""
    before: Verbatim = ""
    after: Verbatim = ""
    """Stamps of a file or a table: how the call found it, and how it left one that it wrote."""
    replaces: bool = False
    """Of a write: nothing of the old content stays."""


class OutcomeBody(Record, kw_only=True):
    """How a call came out."""

    raised: Value = None
    """The exception and its causes, among the nodes of `out`."""
    changes: Value = None
    """What the call changed in the agent's variables, among the nodes of `out`."""
    overlapped: bool = False
    """Other calls ran meanwhile, so their changes may be among these."""
    out: Document = NOTHING
    """Its root is the call's value."""
    aliases: Document | None = None
    """For each node of `out` that was one of the agent's own objects, the route to it."""
    executed: dict[str, list[str]] | None = None
    """If it gave code to `exec`: the variables which that names, by module."""
    folder: str = ""
    """The way to the working directory that the call has moved to."""
    touched: list[Touch] = field(default_factory=list)
    """Its footprint, with that of the calls inside it."""
    preview: Shortened = ""
    data: Details = field(default_factory=dict)
    """For `step.data`. A key that starts with `_` is only for serving the call again."""


class Draw(msgspec.Struct, array_like=True):
    """One value that the user's code drew."""

    parent: Count | None
    """The step that it was drawn in."""
    key: str
    """Who drew what."""
    value: Document


class DrawsBody(Record):
    """The readings of clock and chance since the last event."""

    draws: list[Draw]


class FinishBody(Record, kw_only=True):
    """How the run ended."""

    result: Document = NOTHING
    diverged: Divergence | None = None
    traceback: str | None = None


BODY_OF: dict[type[Event], type[Record]] = {
    BeginEvent: BeginBody,
    StartEvent: CallBody,
    HeldEvent: CallBody,
    EndEvent: OutcomeBody,
    EditEvent: StoredEdit,
    DrawsEvent: DrawsBody,
    FinishEvent: FinishBody,
}
"""The other events have no body."""
