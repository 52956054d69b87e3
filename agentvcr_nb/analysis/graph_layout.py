"""The call graph's geometry: steps from left to right, a row for each callee, a band for each branch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ..data.run import Edit
from ..data.step import Step
from ..data.step_kinds import AGENT
from ..errors import StepError
from ..state.previews import brief, clip
from ..traces.base import ReadableRun
from .flow import flows
from .spend import SERVED

_ROWS_IN_BAND = 16


@dataclass(frozen=True, slots=True)
class GraphNode:
    """A step in the call graph."""

    run: str
    step: int
    """The step's index, which is also its place from left to right."""
    row: int
    label: str
    kind: str
    served: bool
    error: bool
    edited: bool = False
    held: bool = False
    """The call at which the run is blocked or paused. It has not run, and may be no step of the run."""
    until: int | None = None
    """For an agent, the last of the shown steps that ran inside it. It has no edges to them."""


@dataclass(frozen=True, slots=True)
class Edge:
    """A line between two steps."""

    source: int
    target: int
    """Both ends are positions in `Graph.nodes`."""
    kind: Literal["call", "data", "fork"]
    """The target ran inside the source, got a value from it, or starts a branch that goes on from it."""
    label: str = ""


@dataclass(frozen=True, slots=True)
class Band:
    """The rows of the graph that belong to one run."""

    run: str
    title: str
    row: int
    """Its title has this row, and its steps those that follow."""
    rows: int
    current: bool


@dataclass(frozen=True)
class Graph:
    """The call graph of a stretch of steps, in a run and in its relatives."""

    nodes: tuple[GraphNode, ...]
    edges: tuple[Edge, ...]
    bands: tuple[Band, ...]
    rows: tuple[str, ...]
    """Each row's label, from the top. Empty for a title's."""
    start: int
    stop: int
    """The steps from `start` up to `stop` are shown."""
    hidden_runs: int
    """How many runs of the tree are left out."""


def layout(run: ReadableRun, *, start: int | None = None, steps: int = 1000, max_runs: int = 8) -> Graph:
    """Shows `steps` steps from `start`. A branch shows only what follows its fork point.

    Of a larger tree it keeps this run, its ancestors, and the newest others.
    """
    if start is None:
        start = 0
        if run.forked_at and len(run) > steps:
            start = max(0, run.forked_at - steps // 10)
    if not hasattr(start, "__index__") or not 0 <= start <= len(run) or steps < 1:
        raise StepError(f"The graph cannot show {steps!r} steps from {start!r}: the run has {len(run):,}.")
    tree = {kin.id: kin for kin in run.tree()} | {run.id: run}
    runs = _chosen(run, tree, max_runs)
    nodes: list[GraphNode] = []
    edges: list[Edge] = []
    bands: list[Band] = []
    rows: list[str] = []
    place: dict[tuple[str, int], int] = {}

    def find(kin: ReadableRun | None, step: int) -> int | None:
        """A step before the fork point is drawn in the ancestor that ran it."""
        while kin is not None and (kin.id, step) not in place and step < (kin.forked_at or 0):
            kin = tree.get(kin.parent or "")
        return None if kin is None else place.get((kin.id, step))

    for kin in runs:
        parent = tree.get(kin.parent or "")
        first = start
        if parent is not None:
            first = max(start, kin.forked_at or 0)
        own = [kin[index] for index in range(first, min(len(kin), start + steps))]
        top = len(rows)
        labels, found = _band(kin, own, top + 1, range(first, start + steps))
        rows += ["", *labels]
        bands.append(Band(kin.id, _title(kin, parent), top, len(rows) - top, kin.id == run.id))
        place |= {(kin.id, node.step): len(nodes) + at for at, node in enumerate(found)}
        nodes += found
        if parent is not None and (kin.id, kin.forked_at) in place:
            origin = find(parent, max(first - 1, start))
            if origin is not None:
                edges.append(Edge(origin, place[kin.id, first], "fork", _edits(kin, parent)))
        for source, target, kind, label in _links(own):
            edges.append(Edge(place[kin.id, source], place[kin.id, target], kind, label))
        held = kin.blocked
        if held and (kin.id, held.step) in place and held.step >= len(kin):
            asking = [s.index for s in own if any(call["name"] == held.name for call in s.tool_calls)]
            for source in asking[-1:]:
                edges.append(Edge(place[kin.id, source], place[kin.id, held.step], "data", brief(held.input)))
    stop = max((node.step + 1 for node in nodes), default=start)
    return Graph(tuple(nodes), tuple(edges), tuple(bands), tuple(rows), start, stop, len(tree) - len(runs))


def _chosen(run: ReadableRun, tree: dict[str, ReadableRun], most: int) -> list[ReadableRun]:
    """The runs to draw. Each comes with its ancestors, and a branch is listed right after its parent."""

    def lineage(kin: ReadableRun) -> list[str]:
        found = [kin.id]
        while kin.parent is not None and kin.parent in tree and kin.parent not in found:
            kin = tree[kin.parent]
            found.insert(0, kin.id)
        return found

    kept = set(lineage(run))
    for kin in reversed(tree.values()):
        more = kept.union(lineage(kin))
        if len(more) <= most:
            kept = more
    age = {key: at for at, key in enumerate(tree)}
    return sorted((tree[key] for key in kept), key=lambda kin: [age[key] for key in lineage(kin)])


def _band(run: ReadableRun, steps: list[Step], top: int, window: range) -> tuple[list[str], list[GraphNode]]:
    """The labels of a run's rows, and its nodes. In a crowded band the rarest callees share a row."""
    several = len({step.agent for step in steps}) > 1
    held = run.blocked
    nodes = {
        s.index: GraphNode(
            run.id,
            s.index,
            0,
            _label(s, several),
            s.kind,
            s.origin in SERVED,
            bool(s.error),
            s.origin == "edited",
        )
        for s in steps
    }
    last_inside: dict[int, int] = {}
    for inner in reversed(steps):
        if inner.parent is not None:
            reach = last_inside.get(inner.index, inner.index)
            last_inside[inner.parent] = max(reach, last_inside.get(inner.parent, 0))
    for agent in (s.index for s in steps if s.kind == AGENT and s.index in last_inside):
        nodes[agent] = replace(nodes[agent], until=last_inside[agent])
    if held and held.step in window:
        unrun = GraphNode(run.id, held.step, 0, clip(held.name, 32), held.kind, False, False)
        step = nodes.get(held.step, unrun)
        nodes[held.step] = replace(step, held=True)
    common = Counter(node.label for node in nodes.values())
    if len(common) <= _ROWS_IN_BAND:
        kept = dict(common)
        labels = _by_agent(list(common))
    else:
        kept = dict(common.most_common(_ROWS_IN_BAND - 1))
        labels = [*_by_agent([label for label in common if label in kept]), "others"]
    row = {label: top + at for at, label in enumerate(labels)}
    return labels, [replace(node, row=row.get(node.label, top + len(kept))) for node in nodes.values()]


def _by_agent(labels: list[str]) -> list[str]:
    """An agent's rows stand together under its own, also where the window starts inside it."""
    agents = [label.partition(" / ")[0] for label in labels]
    return sorted(labels, key=lambda label: (agents.index(label.partition(" / ")[0]), label not in agents))


def _label(step: Step, with_agent: bool) -> str:
    name = clip(step.name or step.kind, 32)
    if step.kind == "llm_call":
        name = clip(step.model or step.name, 32)
    if with_agent and step.agent and step.agent != step.name:
        return f"{clip(step.agent, 20)} / {name}"
    return name


def _links(steps: list[Step]) -> Iterator[tuple[int, int, Literal["call", "data"], str]]:
    # An agent's lines to each of its steps would bury the flow of data.
    shown = {step.index for step in steps if step.kind != AGENT}
    yield from ((s.parent, s.index, "call", "") for s in steps if s.parent is not None and s.parent in shown)
    yield from ((flow.source, flow.target, "data", flow.value) for flow in flows(steps))


def _title(run: ReadableRun, parent: ReadableRun | None) -> str:
    fork = "" if run.forked_at is None else f"fork at {run.forked_at}"
    return " · ".join(filter(None, [clip(run.name or run.id[:8], 40), run.status, fork, _edits(run, parent)]))


def _edits(run: ReadableRun, parent: ReadableRun | None) -> str:
    """The edits that the run has and its parent lacks, in a few words."""
    inherited = {_identity(edit) for edit in parent.edits} if parent is not None else set()
    shown = []
    for edit in run.edits:
        if _identity(edit) in inherited:
            continue
        if edit.kind == "stubs":
            shown.append(f"stub for {edit.path}")
        elif edit.kind == "files":
            shown.append(f"{edit.path} {'removed' if edit.after is None else 'edited'}")
        else:
            shown.append(f"{edit.path or edit.kind} = {brief(edit.after, 30)}")
    return clip(", ".join(shown), 70)


def _identity(edit: Edit) -> tuple[object, ...]:
    return edit.at, edit.kind, edit.path, edit.when
