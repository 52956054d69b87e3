"""A run and the runs that its calls caused in other processes, as one run to look at."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ..data.run import RunLike
from ..data.state import Change, State
from ..data.step import Origin, Step
from ..data.step_kinds import AGENT
from ..engine import trace_context
from ..errors import StepError, StoreError
from ..state.previews import brief
from ..store.store import Store
from ..tape.row import RunRow
from . import catalog
from .guarded import Guarded
from .recorded import RecordedRun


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
    """Asks the stores' index, once for each run in which calls really ran."""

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
                    yield Guarded(catalog.open_log(store, row))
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
            time = max(time, entry.head["t"])
            node = _Node(run, step, top if step.parent is None else own[step.parent], time)
            node.served = top.served if top else None
            own.append(node)
            nodes.append(node)
            served = node.served or (step.origin if "source" in entry.head else None)
            for remote in links.caused(trace_context.of_step(run.log, entry)):
                nodes.append(_Node(remote, None, node, max(time, remote.log.row.started), served))
                waiting.append((remote, nodes[-1]))
                links.warnings += [f"Run {remote.id}: {warning}" for warning in remote.warnings]
    return sorted(nodes, key=lambda node: node.time)


class JoinedRun:
    """As things stood when it was made. The variables are the caller's throughout."""

    def __init__(self, root: RecordedRun) -> None:
        self._root, links = root, _Links(root)
        self.id, self.name, self.status, self.error = f"{root.id}-joined", root.name, root.status, root.error
        self.parent, self.started, self.duration_s = root.parent, root.started, root.duration_s
        self._nodes = _nodes(root, links)
        self._indexes = {node: index for index, node in enumerate(self._nodes)}
        self._own = [index for index, node in enumerate(self._nodes) if node.run is root]
        self.warnings = [*root.warnings, *links.warnings]
        at, held, divergence = root.forked_at, root.blocked, root.divergence
        self.forked_at = None if at is None else self._outer(at)
        self.edits = [replace(edit, at=self._outer(edit.at)) for edit in root.edits]
        self.blocked = held and replace(held, step=self._outer(held.step))
        self.divergence = divergence and replace(divergence, step=self._outer(divergence.step))

    def _index(self, at: Any, *, end: bool) -> int:
        count = len(self)
        try:
            index = at.index if isinstance(at, Step) else operator.index(at)
        except TypeError:
            raise StepError(f"A step is given by its index or a Step, not by {at!r}.") from None
        if not -count <= index < count + end:
            raise StepError(f"There is no step {index}. The joined trace has {count} steps.")
        return index + count if index < 0 else index

    def _outer(self, index: int) -> int:
        """Where a step of the caller is here."""
        return self._own[index] if index < len(self._own) else len(self)

    def _inner(self, at: int) -> int:
        """The caller's last step that had started by then."""
        index = self._index(at, end=True)
        return len(self._own) if index == len(self) else bisect_right(self._own, index) - 1

    @property
    def result(self) -> Any:
        return self._root.result

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Step:
        index = self._index(index, end=False)
        node = self._nodes[index]
        run, parent = node.run, self._indexes[node.parent] if node.parent else None
        name = run.name or run.id
        step = node.step or Step(0, AGENT, name, run.started, run.duration_s, "live", self, error=run.error)
        step = replace(step, index=index, parent=parent, _payloads=self)
        if run is not self._root:
            step = replace(step, agent=step.agent or name, lane=f"{run.id} {step.lane}")
        return replace(step, origin=node.served, effect=False) if node.served else step

    def payload(self, index: int, part: str) -> Any:
        run, step = self._nodes[index].run, self._nodes[index].step
        if step:
            value = getattr(step, part)
            return {**value, "run": run.id, "step": step.index} if part == "data" else value
        if part in ("output", "preview"):
            return run.result if part == "output" else ("", brief(run.result))
        return {"data": {"run": run.id, "status": run.status}, "messages": [], "tool_calls": []}.get(part)

    def state_at(self, at: int | datetime) -> State:
        return self._root.state_at(at if isinstance(at, datetime) else self._inner(at))

    def _changes(self, start: int, stop: int) -> list[Change]:
        return self._root._changes(self._inner(start), self._inner(stop))

    def _all_changes(self) -> Iterator[tuple[int, Change]]:
        return ((self._outer(index), change) for index, change in self._root._all_changes())

    def _history(self, path: str) -> list[tuple[int, Any]]:
        return [(self._outer(index), value) for index, value in self._root._history(path)]

    def _tree(self) -> list[RunLike]:
        return [self]

    def _watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        return lambda: None
