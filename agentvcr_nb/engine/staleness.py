"""Rule 5, second question: is the recorded result of a call still right?"""

from collections.abc import Container, Iterator
from types import FrameType

from ..data.step_kinds import HTTP
from ..secrets.vault import MASK, vault
from ..state import fresh, paths
from ..state.codec.content_keys import of_data
from ..state.codec.decode import Builder, as_recorded
from ..state.codec.heap import Nodes, entries, node_at, section
from ..state.codec.nodes import Node, Value, number_of
from ..state.compare import differences
from ..state.tracking.bytecode import same_code
from ..state.tracking.dependencies import BINDING, Dependencies
from ..state.values import contents, kinds
from ..state.values.contents import Globals, pairs
from ..state.values.probe import holds_only_data
from ..tape.edits import ScheduledEdit, edits_of
from ..tape.log import Entry, Log
from . import confinement, credentials, live_arguments
from .call import Call, KeyedCall
from .edits.state_edits import holders_on_its_path
from .files.staleness import FileStaleness
from .footprints.world import World
from .plan import Plan
from .rewind import executed
from .verdict import Twin

_NEW_CODE = "its code has changed"
_CREDENTIAL_HEADERS = ("authorization", "proxy-authorization", "cookie")


def recorded_dependencies(log: Log, entry: Entry) -> dict[str, str]:
    """Format 1 has none for a step, so the code that its whole run met stands in."""
    if (stored := log.call_body(entry).depends_on) or log.begin.matching > 1:
        return stored
    with log.lock:
        code = log.texts(log.nodes(entry.started), "code")
    return {name.partition(":")[2]: hashed for name, hashed in code.items()}


def changed_code(log: Log, entry: Entry, code: str | None, depends_on: dict[str, str]) -> str:
    """Says what is not as it was among the code and the environment variables that a call depends on."""
    if not same_code(entry.head.code, code):
        return _NEW_CODE
    then = recorded_dependencies(log, entry) if depends_on else {}
    for name, today in depends_on.items():
        if same_code(then.get(name), today) or name.startswith((credentials.PREFIX, live_arguments.PREFIX)):
            continue
        if name.startswith(BINDING):
            return f"{name[1:]}, which it uses, has changed"
        if not name.startswith("$"):
            return f"{name} have changed" if " defaults " in name else f"{name}, which it uses, has changed"
        if log.events.signed_by_user():  # someone else's masks are others, even for the same secret
            return f"the environment variable {name[1:]} has changed"
    return ""


def _other_caller(log: Log, entry: Entry, keyed: KeyedCall) -> str:
    now = {name: who for name, who in keyed.depends_on.items() if name.startswith(credentials.PREFIX)}
    then = log.call_body(entry).depends_on if now else {}
    other = [name[1:] for name, who in now.items() if then.get(name, who) != who]
    if not other or not log.events.signed_by_user() or credentials.are_set_by_a_step(log):
        return ""
    return f"{other[0]} now stands for another caller"


def _credentials(data: dict[str, object]) -> dict[str, str]:
    headers = data.get("request_headers")
    if not isinstance(headers, dict):
        return {}
    masked = {name: vault.mask(str(value)) for name, value in headers.items()}
    return {
        name: value
        for name, value in masked.items()
        if name in _CREDENTIAL_HEADERS or MASK.search(value) or credentials.names_the_caller(name)
    }


class Staleness:
    """Compares all that an earlier call depended on with what it would find in this run."""

    def __init__(self, plan: Plan, world: World, files: FileStaleness | None) -> None:
        self._plan, self._world, self._files = plan, world, files
        self._edits: dict[str, list[ScheduledEdit]] = {}
        self.live_arguments = live_arguments.LiveArguments()

    def why(self, twin: Twin, keyed: KeyedCall, frames: list[FrameType]) -> str:
        """The reason why the twin's result is stale, as a clause. It is empty if there is none."""
        log, entry = twin
        if entry.head.key != keyed.key:
            is_same_code = same_code(entry.head.code, keyed.code)
            return "on another `self` or handle, or with other defaults" if is_same_code else _NEW_CODE
        return (
            changed_code(log, entry, keyed.code, keyed.depends_on)
            or self.other_payload(twin, keyed, in_doubt=False)
            or self._edited_variable(twin, keyed.call, frames)
            or self._executed_on_others(twin, keyed.call)
            or self._other_credentials(twin, keyed.call)
            or _other_caller(log, entry, keyed)
            or self._other_files(twin, keyed.call)
            or self._world.changed_for(log, entry)
        )

    def other_payload(self, twin: Twin, keyed: KeyedCall, *, in_doubt: bool) -> str:
        name = self.live_arguments.other(*twin, keyed, in_doubt=in_doubt)
        return f"its argument {name} holds other data than when it ran" if name else ""

    def _other_files(self, twin: Twin, call: Call) -> str:
        may_run_again = call.safe or confinement.is_sandboxed(call, self._plan)
        return self._files.why(*twin, call, may_run_again=may_run_again) if self._files else ""

    def _edited_variable(self, twin: Twin, call: Call, frames: list[FrameType]) -> str:
        """An edit counts if only one of the two calls came after it."""
        log, entry = twin
        if call.function is None:
            return ""
        if log.id not in self._edits:
            self._edits[log.id] = [edit for edit in edits_of(log) if edit.kind == "state"]
        theirs = [edit for edit in self._edits[log.id] if edit.at <= entry.index]
        ours = [edit for edit in self._plan.edits if edit.kind == "state" and edit.landed]
        if not (theirs or ours):
            return ""
        then, now = ({(edit.path, of_data(edit.after)): edit for edit in made} for made in (theirs, ours))
        unshared = [edit for key, edit in (then | now).items() if (key in then) != (key in now)]
        reached = _dependencies(call) if unshared else None
        for edit in unshared:
            if reached and _reads(reached, call, edit, frames):
                return f"it reads {edit.path}, which an edit has changed"
        return ""

    def _executed_on_others(self, twin: Twin, call: Call) -> str:
        """For code that was given to `exec`, the variables are all the world there is."""
        if call.function is None or twin[0].outcome_body(twin[1]).executed is None:
            return ""
        path = self.other_variable(twin, call)
        return f"its code reads {path}, which differs from when it ran" if path else ""

    def _other_credentials(self, twin: Twin, call: Call) -> str:
        log, entry = twin
        if call.kind != HTTP or not log.events.signed_by_user():
            return ""
        then, now = _credentials(log.call_body(entry).data), _credentials(call.data)
        other = sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
        return f"it was sent with other credentials ({other[0]})" if other else ""

    def other_variable(self, twin: Twin, call: Call) -> str:
        """The path of a global or an object's field that the call reads, and that differs with no edit."""
        log, entry = twin
        if call.function is None:
            return ""
        has_executed = log.outcome_body(entry).executed is not None
        with log.lock:
            read = list(_first_values_read(log, entry, call))
            nodes = log.nodes(entry.started)
            builder = Builder(nodes, log.events.text, log.trusted)
            read += [
                (name, builder.build(stored), live)
                for name, stored, live in _variables_read(nodes, call, _executed_by(log, entry, call))
                if kinds.kind_of(type(live)) != kinds.HANDLE and (has_executed or holds_only_data(live))
            ]
        for name, recorded, live in read:
            for change in differences(recorded, as_recorded(live), name):
                is_its_id = call.call_id and type(change.after) is str and change.after == call.call_id
                if not (is_its_id or fresh.is_fresh(change, fresh.ANY_TIME)):
                    return change.path
        return ""


def _executed_by(log: Log, entry: Entry, call: Call) -> dict[tuple[str, str], Globals]:
    """The variables that the code names which the step gave to `exec`, each with its module's table."""
    named = log.outcome_body(entry).executed or {}
    main = call.function.__globals__
    return {(module, name): executed.table_of(module, main) for module in named for name in named[module]}


def _first_values_read(log: Log, entry: Entry, call: Call) -> Iterator[tuple[str, object, object]]:
    """The name, the recorded value and the live one of each variable that the step was the first to name."""
    if not (named := _executed_by(log, entry, call)):
        return
    nodes = log.nodes(entry.started)
    known = {
        (module, name) for module, ref in section(nodes, "spaces").items() for name in entries(nodes, ref)
    }
    builder = Builder(end := log.last_nodes(), log.events.text, log.trusted)
    for module, name, stored in executed.first_values(end):
        if (module, name) in named.keys() - known:
            yield name, builder.build(stored), named[module, name].get(name)


def _variables_read(
    nodes: Nodes, call: Call, also: dict[tuple[str, str], Globals]
) -> Iterator[tuple[str, Value, object]]:
    """The name of each, what `nodes` have for it, and its live value."""
    reached = _dependencies(call)
    for (module, name), table in (reached.variables | also).items():
        stored = entries(nodes, section(nodes, "spaces").get(module))
        if name in table and name in stored:
            yield name, stored[name], table[name]
    # The state holds the objects that each open call was given, with the newest call and its `self` last.
    given = list(section(nodes, "calls").values())
    objects = [each for each in call.arguments.items() if kinds.kind_of(type(each[1])) != kinds.ATOM]
    for (name, live), held in zip(objects, node_at(nodes, given[-1]).items if given else (), strict=False):
        if call.arguments is not call.input:  # its key has only a part of them
            yield name, held, live
        elif kinds.is_library_object(type(live)) and _is_a_handle(nodes, held):
            yield from _fields(name, node_at(nodes, held), live)
    if given and kinds.kind_of(type(call.receiver)) == kinds.OBJECT:
        own = node_at(nodes, node_at(nodes, given[-1]).items[-1])
        yield from _fields("self", own, call.receiver, only=reached.attributes)


def _is_a_handle(nodes: Nodes, stored: Value) -> bool:
    return number_of(stored) is not None and node_at(nodes, stored).kind == kinds.HANDLE


def _fields(
    owner: str, node: Node, value: object, only: Container[str] | None = None
) -> Iterator[tuple[str, Value, object]]:
    stored = dict(pairs(node.attrs))
    for name, live in pairs(contents.read(value, kinds.OBJECT)[1]):
        if name in stored and (only is None or name in only):
            yield f"{owner}.{name}", stored[name], live


def _dependencies(call: Call) -> Dependencies:
    return Dependencies(call.function, [call.receiver, *call.arguments.values()])


def _reads(reached: Dependencies, call: Call, edit: ScheduledEdit, frames: list[FrameType]) -> bool:
    first, *keys = paths.parse(edit.path)
    assert isinstance(first, paths.Attr)
    if (edit.where.module, first.name) in reached.variables:
        return True
    if edit.where.function and first.name in call.function.__code__.co_freevars:
        return True
    for holder, key in zip(edit.holders or holders_on_its_path(edit, frames), keys, strict=False):
        # A method gets the whole of its `self`, and reads only the attributes that it mentions.
        if holder is call.receiver and isinstance(key, paths.Attr) and key.name not in reached.attributes:
            return False
        if id(holder) in reached.objects:
            return True
    return False
