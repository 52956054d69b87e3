"""Questions about rewriting a model call, and the trials that start from a step."""

from ..answers.playground import CallSettings, EditableMessage, Estimate, Trial
from ..arguments import EditDraft, Index
from ..editing import prompts, trials
from ..editing.trials import TrialChoice
from ..editing.typed import PromptDraft
from ..run_view import RunView
from .base import Question, Reading


class AskEditableMessage(Reading[EditableMessage], tag="editable_message"):
    """A whole message of a model call, and how far an edit of it can reach."""

    index: Index
    at: Index

    def answer(self, view: RunView) -> EditableMessage:
        return prompts.editable(view, self.index, self.at)


class AskCallSettings(Reading[CallSettings], tag="call_settings"):
    """The model and the parameters of a model call."""

    index: Index

    def answer(self, view: RunView) -> CallSettings:
        return prompts.settings(view, self.index)


class AskTrials(Reading[list[Trial]], tag="trials"):
    """The trials that this process has started from a step, the newest first."""

    index: Index

    def answer(self, view: RunView) -> list[Trial]:
        return [each.shown for each in trials.kept_at(view, self.index)]


class AskEstimate(Question[Estimate], tag="estimate"):
    """What a trial would cost, or why it would be refused. Nothing runs."""

    choice: TrialChoice
    index: Index
    drafts: list[EditDraft]
    force: bool = False
    sandbox: bool = False
    prompt: PromptDraft | None = None


class StartTrial(Question[str | None], tag="trial"):
    """Starts a trial with the step's edits. It is answered as `StartRun` is."""

    choice: TrialChoice
    index: Index
    drafts: list[EditDraft]
    force: bool = False
    sandbox: bool = False
    prompt: PromptDraft | None = None
    anyway: bool = False


PlaygroundReading = AskEditableMessage | AskCallSettings | AskTrials
