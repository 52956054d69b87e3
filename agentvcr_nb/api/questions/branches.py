"""Questions about edits and branches, and the actions that make a branch."""

from .. import family
from ..answers.branches import DraftReview, EditableText, Effects, Relative, RunComparison
from ..arguments import ActionName, EditDraft, Index, Target
from ..editing import drafts
from ..editing.typed import PromptDraft
from ..run_view import RunView
from .base import Question, Reading
from .playground import AskEstimate, PlaygroundReading, StartTrial

# Several runs.


class AskRelatives(Reading[list[Relative]], tag="relatives"):
    """The runs in this tree of forks, the oldest first."""

    def answer(self, view: RunView) -> list[Relative]:
        return family.relatives(view)


class AskEffects(Reading[Effects], tag="effects"):
    """The unsafe calls that really ran in this tree of forks."""

    def answer(self, view: RunView) -> Effects:
        return family.effects(view)


class AskCompare(Question[RunComparison], tag="compare"):
    """One page of this run and another, side by side."""

    other: str
    """The other run's id."""
    start: Index | None
    """None begins the page at the first difference."""


# Editing.


class AskDocument(Reading[EditableText], tag="document"):
    """A step's state, input or output as JSON to edit, or the options of a fork."""

    index: Index
    target: Target
    path: str
    """The part of the target to edit. Empty for all of it."""

    def answer(self, view: RunView) -> EditableText:
        return drafts.document(view, self.index, self.target, self.path)


class CheckDrafts(Question[DraftReview], tag="check"):
    """What a fork with these drafts would change, or why it would be refused. Nothing runs."""

    index: Index
    drafts: list[EditDraft]
    force: bool
    """Permits an edit to add a key or change a type."""
    sandbox: bool = False
    """Puts the run's tools in the sandbox."""
    prompt: PromptDraft | None = None


class AskRecipe(Question[str], tag="recipe"):
    """Python that does what the buttons did to make this run. A scene has it only if it is short."""


# Actions.


class StartRun(Question[str | None], tag="act"):
    """Forks the run, or lets it go on. The answer comes as soon as the action is accepted.

    `fork` and `resume` start at step `index`. `retry` goes on from where the run stopped. A blocked run
    takes `approve`, `reuse`, `sandbox` and `give`, and a paused one `continue`, `step` and `abort`, if it
    is held at `index`.

    An answer that is a text says why the edits seem useless. Nothing has started then.
    """

    action: ActionName
    index: Index
    drafts: list[EditDraft]
    force: bool
    """Permits an edit to add a key or change a type."""
    sandbox: bool = False
    """Puts the run's tools in the sandbox."""
    prompt: PromptDraft | None = None
    anyway: bool = False
    """Starts in spite of such a doubt."""
    effects_seen: Index | None = None
    """How many unsafe calls the user was shown as having run. An approval is refused if there are more."""
    reply: tuple[int, int] | None = None
    """The number of a trial and the position of one of its replies, which is to be the step's output."""


class StopWork(Question[None], tag="stop"):
    """Interrupts what a button of this widget has started."""


class AddNote(Question[None], tag="add_note"):
    """Adds a note to a step, or to the run as a whole."""

    text: str
    index: Index | None


class Rename(Question[None], tag="rename"):
    """Gives the run a name. An empty one takes it away."""

    name: str


Act = StartRun | StartTrial | StopWork | AddNote | Rename
BranchReading = AskRelatives | AskEffects | AskDocument | PlaygroundReading
BranchQuestion = BranchReading | AskCompare | CheckDrafts | AskRecipe | AskEstimate
