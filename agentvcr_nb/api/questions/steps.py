"""Questions about a run's steps, values, files and charts."""

from ...analysis.graph_layout import Graph
from .. import about, charts, conversation, hits, inspector, lanes, search, transcript
from ..answers.steps import (
    About,
    FileDiff,
    FolderPage,
    Hits,
    Marks,
    Said,
    ShownFile,
    ShownFrame,
    ShownMessage,
    ShownState,
    StepDetail,
    StepFiles,
    StepPage,
    UsageReport,
    ValueNode,
)
from ..arguments import Axis, Filter, Index, Measure, Root, Span, Trail
from ..files import changes, contents, folders
from ..run_view import RunView
from .base import Reading

# The list of steps.


class AskAbout(Reading[About], tag="about"):
    """The run's notes, scores and problems, and what its steps can be filtered by."""

    def answer(self, view: RunView) -> About:
        return about.about(view)


class AskRows(Reading[StepPage], tag="rows"):
    """One page of the steps that pass a filter. With none that narrows, they are in the order of the tree."""

    filter: Filter | None
    page: Index

    def answer(self, view: RunView) -> StepPage:
        return search.rows(view, self.filter, self.page)


class PrepareSearch(Reading[int], tag="prepare"):
    """Reads payloads for a moment, and says how many steps can now be searched without delay."""

    def answer(self, view: RunView) -> int:
        return search.prepare(view)


class AskSeek(Reading[int | None], tag="seek"):
    """The match that lies `by` matches away from a step. None if there is no match in that direction."""

    filter: Filter | None
    index: int
    """-1 is the place before the first step."""
    by: int

    def answer(self, view: RunView) -> int | None:
        return search.seek(view, self.filter, self.index, self.by)


class AskPosition(Reading[int], tag="position"):
    """How many of the steps that pass a filter come before a step, or before the fold that hides it."""

    filter: Filter | None
    index: Index

    def answer(self, view: RunView) -> int:
        return search.position(view, self.filter, self.index)


class AskAtTime(Reading[int], tag="at_time"):
    """The first step that started within a second of a time, or else the last that had started by then.

    A time outside the run is refused.
    """

    seconds: float
    """The time since the run's `epoch`."""

    def answer(self, view: RunView) -> int:
        return search.at_time(view, self.seconds)


# One step.


class AskStep(Reading[StepDetail], tag="step"):
    """A step with the beginnings of its payloads."""

    index: Index

    def answer(self, view: RunView) -> StepDetail:
        return inspector.detail(view, self.index)


class AskEarlier(Reading[list[ShownMessage]], tag="earlier"):
    """The messages of a model call from `start` up to `stop`."""

    index: Index
    start: Index
    stop: Index

    def answer(self, view: RunView) -> list[ShownMessage]:
        return conversation.earlier(view, self.index, self.start, self.stop)


class AskMessage(Reading[ShownMessage], tag="message"):
    """One message of a model call in full."""

    index: Index
    at: Index
    """The message's position. The one after the last is the reply."""

    def answer(self, view: RunView) -> ShownMessage:
        return conversation.whole_message(view, self.index, self.at)


class AskTranscript(Reading[list[Said]], tag="transcript"):
    """What was said in one page of the run's steps, taken in order of time."""

    page: Index

    def answer(self, view: RunView) -> list[Said]:
        return transcript.transcript(view, self.page)


class AskHits(Reading[Hits], tag="hits"):
    """Where in a step a search has found its text."""

    index: Index
    text: str

    def answer(self, view: RunView) -> Hits:
        return hits.hits(view, self.index, self.text)


class AskState(Reading[ShownState], tag="state"):
    """The variables just before step `index`, and their changes between it and step `other`."""

    index: Index
    other: Index
    most: Index = inspector.CHANGES
    """How many of the changes to give."""

    def answer(self, view: RunView) -> ShownState:
        return inspector.state(view, self.index, self.other, self.most)


class AskStack(Reading[list[ShownFrame]], tag="stack"):
    """The user's frames just before a step, the innermost first."""

    index: Index

    def answer(self, view: RunView) -> list[ShownFrame]:
        return inspector.stack(view, self.index)


class AskValue(Reading[ValueNode], tag="value"):
    """One of a step's values as a tree, with its first levels."""

    index: Index
    root: Root

    def answer(self, view: RunView) -> ValueNode:
        return inspector.value(view, self.index, self.root)


class AskNodes(Reading[list[ValueNode]], tag="nodes"):
    """One page of the children of a part of a step's value, from the child at `start`."""

    index: Index
    root: Root
    trail: Trail
    start: Index

    def answer(self, view: RunView) -> list[ValueNode]:
        return inspector.nodes(view, self.index, self.root, self.trail, self.start)


class AskText(Reading[str], tag="text"):
    """The whole of a string, or the URL of an image, that is a part of a step's value."""

    index: Index
    root: Root
    trail: Trail

    def answer(self, view: RunView) -> str:
        return inspector.text(view, self.index, self.root, self.trail)


class AskWhole(Reading[str], tag="whole"):
    """One of a step's values as one text: a string as it is, and anything else as JSON."""

    index: Index
    root: Root

    def answer(self, view: RunView) -> str:
        return inspector.whole_text(view, self.index, self.root)


# Files.


class AskFileChanges(Reading[StepFiles], tag="file_changes"):
    """One page of the changes of files at a step, each with the start of its diff."""

    index: Index
    start: Index

    def answer(self, view: RunView) -> StepFiles:
        return changes.of_step(view, self.index, self.start)


class AskFileDiff(Reading[FileDiff], tag="file_diff"):
    """More of the diff of one of those changes."""

    index: Index
    at: Index
    """Its position among the step's changes."""

    def answer(self, view: RunView) -> FileDiff:
        return changes.long_diff(view, self.index, self.at)


class AskFolder(Reading[FolderPage], tag="folder"):
    """One page of a folder as it was just before a step. The number of steps stands for the end."""

    index: Index
    path: str
    """Empty for the top of the tree."""
    start: Index

    def answer(self, view: RunView) -> FolderPage:
        return folders.folder(view.needed_files(self.index), self.index, self.path, self.start)


class AskPaths(Reading[FolderPage], tag="paths"):
    """One page of the files whose paths hold a text, in any letter case."""

    index: Index
    text: str
    start: Index

    def answer(self, view: RunView) -> FolderPage:
        return folders.matching(view.needed_files(self.index), self.index, self.text, self.start)


class AskFile(Reading[ShownFile], tag="file"):
    """What was at a path just before a step."""

    index: Index
    path: str

    def answer(self, view: RunView) -> ShownFile:
        return contents.file(view.needed_files(self.index), self.index, self.path)


# Charts.


class AskMarks(Reading[Marks], tag="marks"):
    """The steps that pass a filter, as bars in lanes."""

    filter: Filter | None
    axis: Axis
    window: Span | None
    """None for the whole run."""

    def answer(self, view: RunView) -> Marks:
        return lanes.marks(view, self.filter, self.axis, self.window)


class AskFlame(Reading[Marks], tag="flame"):
    """A bar for each step, under the step that it ran inside."""

    by: Measure
    window: Span | None
    """None for the whole run."""

    def answer(self, view: RunView) -> Marks:
        return charts.flame(view, self.by, self.window)


class AskGraph(Reading[Graph], tag="graph"):
    """One part of the call graph. Each part starts `GRAPH_STRIDE` steps after the one before."""

    part: Index

    def answer(self, view: RunView) -> Graph:
        return charts.graph(view, self.part)


class AskUsage(Reading[UsageReport], tag="usage"):
    """Where the run's time, tokens and money went."""

    def answer(self, view: RunView) -> UsageReport:
        return charts.usage(view)


StepQuestion = (
    AskAbout
    | AskRows
    | PrepareSearch
    | AskSeek
    | AskPosition
    | AskAtTime
    | AskStep
    | AskEarlier
    | AskMessage
    | AskTranscript
    | AskHits
    | AskWhole
    | AskState
    | AskStack
    | AskValue
    | AskNodes
    | AskText
    | AskFileChanges
    | AskFileDiff
    | AskFolder
    | AskPaths
    | AskFile
    | AskMarks
    | AskFlame
    | AskGraph
    | AskUsage
)
