"""The agent's variables as a rewindable resource."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from types import FrameType

from ...state import paths
from ...state.codec.encode import Shadow, document
from ...state.codec.heap import Nodes, are_alike, entries, section, variables_in
from ...state.restoring.changed_since import changed_since
from ...state.restoring.restorer import Restorer
from ...state.restoring.undo import Undo
from ...state.tracking import mutations
from ...state.tracking.bytecode import assigned_first
from ...state.tracking.mutations import Anchors, Reach, Route
from ...state.tracking.tracker import Journal
from ...state.values import kinds
from ...state.values.bulk import in_bulk
from ...state.values.contents import MISSING, Globals, Namespace, own_dict
from ...state.values.probe import PROBED
from ...state.values.usercode import is_user_class
from ...tape.log import Log
from ..call import Call
from ..live_objects import unstored
from ..modes import Mode
from ..outcomes import OutcomeDraft, RecordedOutcome, anchors_of
from ..plan import Plan
from ..program import Program
from . import executed
from .resource import Rewindable
from .snapshots import Snapshots

_value = attrgetter("value")


@dataclass
class _Watch:
    """Follows the variables while one tool runs."""

    anchors: Anchors
    born: int
    """The number of the newest node that is older than the call."""
    overlapped: bool
    journal: Journal = field(default_factory=dict)
    executed: dict[Namespace | None, set[str]] = field(default_factory=dict)
    """The variables that code names which the call has given to `exec`. None is a dict of the agent's own."""


def _changed_settings(
    tape: Log, restorer: Restorer, end: Nodes, module: str, now: Globals, skip: set[str]
) -> Iterator[str]:
    """A variable that is as it was, or that the run has changed, is not even built."""
    start, last, skip = restorer.nodes, variables_in(end, module), set(skip)
    for name, stored in variables_in(start, module).items():
        if (
            name in skip
            or restorer.is_unchanged(stored, now.get(name))
            or (type(now.get(name)) in (dict, list) and not are_alike(start, stored, end, last.get(name)))
        ):
            skip.add(name)
    return changed_since(tape.variables(start, module, skip), tape.variables(end, module, skip), now, skip)


class Variables(Rewindable):
    """The globals that the program's code names, the locals of the user's frames, and all that these hold."""

    def __init__(self, program: Program, plan: Plan) -> None:
        self._program, self.plan = program, plan
        self.snapshots = Snapshots(plan.matching)
        self._undo = Undo()
        self._watches: dict[int, _Watch] = {}
        self._tools: set[int] = set()

    def restore(self, tape: Log) -> list[str]:
        program, plan = self._program, self.plan
        self._undo.note_variables(program.variables)
        own = assigned_first(program.codes)
        edited = {paths.render(paths.parse(edit.path)[:1]) for edit in plan.edits if edit.kind == "state"}
        with tape.lock, in_bulk():
            end = dict(tape.last_nodes())
            start = tape.nodes(0)
            tools = (tape.events.text, plan.revealer(), unstored.objects(tape.id), self._undo)
            restorer = Restorer(start, end, *tools)
            restorer.learn_secrets(program.variables, tape.secrets)
            self._restore_the_executed(tape, end, Restorer(end, end, *tools))
            changed: list[str] = []
            if plan.at is not None and plan.mode is not Mode.RETEST:
                changed += _changed_settings(
                    tape, restorer, end, program.module, program.variables, own | edited
                )
                for module in section(start, "spaces").keys() - {program.module}:
                    now = getattr(sys.modules.get(module), "__dict__", {})
                    found = _changed_settings(tape, restorer, end, module, now, set())
                    changed += (f"{module}.{path}" for path in found)
            restorer.variables(program.variables, own)
            restorer.cached_objects()
            if program.call:
                program.call = restorer.call(program.call)
            not_restored = restorer.library_objects() + restorer.parted()
            restorer.note_the_unchanged()
            restorer.drop_what_the_run_made(program.variables)
        kept = ", and the notebook keeps that" if plan.mode.keeps_state else ""
        return not_restored[:5] + [
            f"{path} has changed since the recording. This run uses the recorded value{kept}. "
            f"To use another, pass state={{{path!r}: ...}}."
            for path in changed[:5]
        ]

    def _restore_the_executed(self, tape: Log, end: Nodes, restorer: Restorer) -> None:
        """The code that named them will be served, so this run follows them from its start."""
        main, roots = self._program.variables, self.snapshots.tracker.roots
        for module, name, stored in executed.first_values(end):
            self._undo.note_variables(table := executed.table_of(module, main))
            table[name] = restorer.restore(stored, table.get(name, MISSING), name)
        for module, names in section(end, executed.NAMED).items():
            if table := executed.table_of(module, main):
                roots.name(roots.space(table), entries(end, names))

    def follows(self, table: Globals, names: Sequence[str]) -> bool:
        return self.snapshots.tracker.roots.space(table).names.keys() >= set(names)

    def follow_too(self, table: Globals, names: Sequence[str], look: Callable[[], None]) -> list[str]:
        """Makes variables state in the middle of a run. Gives those that cannot be rewound."""
        tracker = self.snapshots.tracker
        space, count = tracker.roots.space(table), tracker.count
        new = [name for name in names if name not in space.names]
        lost = executed.add_to_the_state(tracker, space, new)
        look()
        if self.plan.mode.restores_state:
            self._note_for_the_roll_back(each for each in tracker.shadows.values() if each.nid > count)
        # To the calls that are running, they have been there all along.
        found = [part for name in new if name in table for part in (name, table[name])]
        for watch in self._watches.values():
            watch.born = tracker.count
            if before := watch.journal.get(tracker.shadows[id(space)].nid):
                watch.journal[before[0].nid] = (before[0], before[1], before[2] + found)
        return lost

    def executes(self, table: Globals | None, names: Sequence[str]) -> None:
        space = None if table is None else self.snapshots.tracker.roots.space(table)
        for watch in self._watches.values():
            watch.executed.setdefault(space, set()).update(names)

    def _note_for_the_roll_back(self, shadows: Iterable[Shadow]) -> None:
        plain = []
        for shadow in shadows:
            if self.snapshots.is_own(shadow):
                continue
            if type(shadow.value) in (dict, list) and shadow.kind != kinds.HANDLE:
                plain.append((shadow.value, shadow.items))
            else:
                self._undo.note_shadow(shadow)
        self._undo.note_plain(plain)

    def follow_the_program(self) -> None:
        """Makes the program's names the roots of the state.

        It comes after `restore` and before any snapshot.
        """
        program, tracker = self._program, self.snapshots.tracker
        self.snapshots.forget_imports()
        tracker.roots.name(tracker.roots.space(program.variables), program.roots)
        if program.notebook_roots:
            tracker.roots.name(tracker.roots.space(vars(sys.modules["__main__"])), program.notebook_roots)
        for code in program.codes:
            tracker.roots.code(code, program.variables)
        if program.call:
            tracker.root["call"] = program.call

    def started(self, run: str) -> None:
        """Called after the first snapshot. Keeps the objects that the run starts with, for its forks."""
        shadows = self.snapshots.tracker.shadows
        self.snapshots.started()
        objects = unstored.objects(run)
        objects.start = {shadow.nid: shadow.value for shadow in shadows.values()}
        objects.function = self._program.call["function"] if self._program.call else None
        self.remember_seen(run)
        if self.plan.mode.restores_state:
            self._note_for_the_roll_back(shadows.values())

    def remember_seen(self, run: str) -> None:
        shadows, seen = self.snapshots.tracker.shadows, unstored.objects(run).seen
        # Those of the start are kept alive, so their ids stand for nothing else.
        new = {key: shadows[key] for key in shadows.keys() - seen.keys()} if seen else shadows
        seen.update(zip(new, map(type, map(_value, new.values())), strict=True))

    def snapshot(self, root: dict[str, object], frames: list[FrameType] | None) -> None:
        self.snapshots.update(frames)

    def pin(self, call: Call) -> None:
        """Has the tracker follow a tool's function and what it is given, which may be in no variable."""
        if call.function is None:
            return
        root = self.snapshots.tracker.root
        if id(call.function) not in self._tools:
            self._tools.add(id(call.function))
            root["tools"].append(call.function)
        given = (*call.arguments.values(), call.receiver)
        if objects := [value for value in given if kinds.kind_of(type(value)) != kinds.ATOM]:
            root["calls"][id(call)] = objects

    def at_hand(self, call: Call) -> dict[str, object]:
        """By name: a tool's arguments, the fields of its `self`, and the globals that it can reach."""
        held = dict(call.arguments)
        if is_user_class(type(call.receiver)):
            held |= {f"self.{name}": each for name, each in (own_dict(call.receiver) or {}).items()}
        return held | self.snapshots.variables_of(call.function, [call.receiver, *call.arguments.values()])

    def unpin(self, call: Call) -> None:
        self.snapshots.tracker.root["calls"].pop(id(call), None)

    def overlap(self) -> None:
        """Another lane is at work, so the changes that the running tools see may not all be theirs."""
        for watch in self._watches.values():
            watch.overlapped = True

    def step_starts(self, call: Call, lane: str) -> None:
        tracker = self.snapshots.tracker
        watch = self._watches[id(call)] = _Watch(anchors_of(call), tracker.count, bool(lane))
        tracker.journals.append(watch.journal)

    def step_ends(self, call: Call, draft: OutcomeDraft | None) -> None:
        watch, tracker = self._watches.pop(id(call)), self.snapshots.tracker
        tracker.journals[:] = [journal for journal in tracker.journals if journal is not watch.journal]
        spaces = {space: names for space, names in watch.executed.items() if space}
        if draft and watch.executed:
            draft.body.executed = {space.module: sorted(names) for space, names in spaces.items()}
        # A call that changed nothing, and gave a text or a number, has no routes to find.
        if draft is None or not (watch.journal or draft.encoder.shadows):
            return
        reach = Reach(tracker, watch.anchors, watch.journal)
        for space, names in spaces.items():
            reach.name(space, names)
        if changes := mutations.changes(watch.journal, reach, watch.born, self.snapshots.is_own):
            draft.encoder.probe = mutations.probe_of_changes(reach, watch.born, PROBED)
            draft.body.changes = mutations.encode(changes, draft.encoder)
            draft.body.overlapped = watch.overlapped
        draft.drain()
        if aliases := dict(self._aliases(draft, watch, reach)):
            draft.body.aliases = document(aliases)

    def _aliases(self, draft: OutcomeDraft, watch: _Watch, reach: Reach) -> Iterator[tuple[int, Route]]:
        """Finds the values in an outcome that the agent had before the call, with the route to each.

        A served call gives the agent's own object for these, and not a copy. That brings along all that is
        inside the object, which therefore needs no route.
        """
        covered = set()
        for key, shadow in draft.encoder.shadows.items():
            known = self.snapshots.tracker.shadows.get(key)
            if shadow.via and id(shadow.via[0]) in covered:
                covered.add(id(shadow.via))
            elif known and known.nid <= watch.born and shadow.kind != kinds.TUPLE:
                overwritten = known.frozen and known.nid in watch.journal
                if not overwritten and (route := reach.route(shadow.value)) is not None:
                    covered.add(id(shadow.via))
                    yield shadow.nid, route

    def apply(self, recorded: RecordedOutcome) -> list[str]:
        return mutations.apply(recorded.anchors, recorded.mutations, overlapped=recorded.body.overlapped)

    def roll_back(self) -> None:
        self._undo.roll_back()

    def release(self) -> None:
        """Lets go of the agent's objects."""
        self.snapshots.tracker.release()
        self.snapshots, self._undo, self._watches = Snapshots(), Undo(), {}
