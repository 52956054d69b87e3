"""A run and the runs that its calls caused in other processes, as one run to look at."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from ..data.footprint import Footprint
from ..data.notes import Note, Score
from ..data.run import Divergence, Edit, Held
from ..data.state import Change, State
from ..data.step import Origin, Part, Payloads, Step
from ..data.step_kinds import AGENT
from ..engine import trace_context
from ..errors import StoreError
from ..state.previews import brief
from ..store.store import Store
from ..tape.row import RunRow
from . import catalog
from .base import At, DerivedRun, ReadableRun
from .recorded import RecordedRun

Said = TypeVar("Said", Note, Score)


@dataclass(eq=False)
class _Node:
    run: RecordedRun
    step: Step | None
    """None stands for the remote run as a whole."""
    parent: "_Node | None"
    time: float
    """Never before that of its parent or of the step before it, whatever the clocks say."""
    served: Origin | None = None
    """Set under a call that was served: the remote run did not happen again."""


class _Links:
    """Finds the runs that a run's calls caused, with one query for each run in which calls really ran."""

    def __init__(self, root: RecordedRun) -> None:
        home = [root.log.home] if isinstance(root.log.home, Store) else []
        self._stores = list(dict.fromkeys([*home, *catalog.stores()]))
        self._found: dict[str, dict[str | None, list[tuple[RunRow, Store]]]] = {}
        self._seen = {root.id}
        self.warnings: list[str] = []

    def caused(self, cause: trace_context.Cause) -> Iterator[RecordedRun]:
        if cause.trace not in self._found:
            self._found[cause.trace] = {}
            for row, store in catalog.listed(self._stores, cause_trace=cause.trace):
                self._found[cause.trace].setdefault(row.cause_span, []).append((row, store))
        for row, store in self._found[cause.trace].get(cause.span, ()):
            if row.id not in self._seen:
                self._seen.add(row.id)
                try:
                    yield RecordedRun(catalog.open_log(store, row))
                except StoreError as error:
                    self.warnings.append(f"The remote run {row.id} is left out. {error}")


def _nodes(root: RecordedRun, links: _Links) -> list[_Node]:
    nodes: list[_Node] = []
    waiting: list[tuple[RecordedRun, _Node | None]] = [(root, None)]
    while waiting:
        run, top = waiting.pop()
        own: list[_Node] = []
        time = top.time if top else 0.0
        for step, entry in zip(run, run.log.entries, strict=False):
            time = max(time, entry.head.time)
            node = _Node(run, step, top if step.parent is None else own[step.parent], time)
            node.served = top.served if top else None
            own.append(node)
            nodes.append(node)
            served = node.served or (step.origin if entry.head.source else None)
            for remote in links.caused(trace_context.of_step(run.log, entry)):
                nodes.append(_Node(remote, None, node, max(time, remote.log.row.started), served))
                waiting.append((remote, nodes[-1]))
                links.warnings += [f"Run {remote.id}: {warning}" for warning in remote.warnings]
    return sorted(nodes, key=lambda node: node.time)


class JoinedRun(DerivedRun, Payloads):
    """A run with the steps of the runs that it caused inside it. The variables are the caller's."""

    def __init__(self, root: RecordedRun) -> None:
        super().__init__(root)
        links = _Links(root)
        self._nodes = _nodes(root, links)
        self._warnings = links.warnings
        self._indexes = {node: index for index, node in enumerate(self._nodes)}
        self._names = {run: run.name or run.id for run in {node.run for node in self._nodes}}
        self._own = [index for index, node in enumerate(self._nodes) if node.run is root]
        """The index here of each step of the caller."""

    def _outer(self, index: int) -> int:
        """From an index of the caller to an index here."""
        return self._own[index] if index < len(self._own) else len(self)

    def _inner(self, index: int) -> int:
        """From an index here to the caller's last step that had started by then."""
        return len(self._own) if index == len(self) else bisect_right(self._own, index) - 1

    @property
    def id(self) -> str:
        return f"{self._source.id}-joined"

    @property
    def warnings(self) -> list[str]:
        return [*self._source.warnings, *self._warnings]

    @property
    def forked_at(self) -> int | None:
        at = self._source.forked_at
        return None if at is None else self._outer(at)

    @property
    def edits(self) -> list[Edit]:
        return [replace(edit, at=self._outer(edit.at)) for edit in self._source.edits]

    @property
    def blocked(self) -> Held | None:
        held = self._source.blocked
        return held and replace(held, step=self._outer(held.step))

    @property
    def divergence(self) -> Divergence | None:
        found = self._source.divergence
        return found and replace(found, step=self._outer(found.step))

    @property
    def notes(self) -> list[Note]:
        return self._placed(lambda run: run.notes)

    @property
    def scores(self) -> list[Score]:
        return self._placed(lambda run: run.scores)

    def _placed(self, read: Callable[[ReadableRun], list[Said]]) -> list[Said]:
        """What was said of a remote run as a whole stands at the step that the run is here."""
        places: dict[ReadableRun, dict[int | None, int | None]] = {self._source: {None: None}}
        for index, node in enumerate(self._nodes):
            places.setdefault(node.run, {})[node.step.index if node.step else None] = index
        found = [replace(each, step=at.get(each.step)) for run, at in places.items() for each in read(run)]
        return sorted(found, key=lambda each: each.when)

    def owner_of(self, index: int | None) -> tuple[ReadableRun, int | None]:
        if index is None:
            return self._source, None
        node = self._nodes[index]
        return node.run, node.step.index if node.step else None

    def __len__(self) -> int:
        return len(self._nodes)

    def _step(self, index: int) -> Step:
        node = self._nodes[index]
        run, parent = node.run, self._indexes[node.parent] if node.parent else None
        name = self._names[run]
        step = node.step or Step(0, AGENT, name, run.started, run.duration_s, "live", self, error=run.error)
        step = replace(step, index=index, parent=parent, _payloads=self)
        if run is not self._source:
            step = replace(step, agent=step.agent or name, lane=f"{run.id} {step.lane}")
        return replace(step, origin=node.served, effect=False) if node.served else step

    def payload(self, index: int, part: Part) -> Any:
        run, step = self._nodes[index].run, self._nodes[index].step
        if step:
            value = getattr(step, part)
            return {**value, "run": run.id, "step": step.index} if part == "data" else value
        if part == "output":
            return run.result
        if part == "preview":
            return "", brief(run.result)
        return {"data": {"run": run.id, "status": run.status}, "messages": [], "tool_calls": []}.get(part)

    def touched(self, index: int) -> Footprint:
        step = self._nodes[index].step
        return step.touched if step else Footprint()

    def role(self, index: int) -> str | None:
        step = self._nodes[index].step
        return step.role if step else None

    def _index_at(self, when: datetime) -> int:
        return self._outer(self._source.index(when))

    def _state(self, index: int) -> State:
        return self._source.state_at(self._inner(index))

    def changes(self, start: At, stop: At) -> list[Change]:
        return self._source.changes(self._inner(self.index(start)), self._inner(self.index(stop)))

    def all_changes(self) -> Iterator[tuple[int, Change]]:
        return ((self._outer(index), change) for index, change in self._source.all_changes())

    def history(self, path: str) -> list[tuple[int, Any]]:
        return [(self._outer(index), value) for index, value in self._source.history(path)]
