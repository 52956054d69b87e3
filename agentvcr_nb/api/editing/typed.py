"""What has been typed at a model call, in its conversation and in the fields under it."""

from dataclasses import dataclass

from ..arguments import EditDraft, Index
from ..wire import Wire


class MessageDraft(Wire):
    """A message as it was rewritten."""

    at: Index
    """Its position in the conversation. The reply is the one after the last."""
    parts: list[str]
    """Its text, and then the arguments of each of its tool calls as JSON."""
    onward: bool = False
    """Whether the later calls get it too."""


class PromptDraft(Wire):
    """The edits of a model call that are not typed as JSON."""

    messages: list[MessageDraft]
    model: str = ""
    """Empty for the recorded one."""
    params: tuple[tuple[str, str], ...] = ()
    """The name of each parameter that was changed, and its value as it was typed."""

    def __bool__(self) -> bool:
        return bool(self.messages or self.model or self.params)


@dataclass(frozen=True)
class Typed:
    """All that waits at one step for a button."""

    index: int
    drafts: list[EditDraft]
    force: bool = False
    sandbox: bool = False
    prompt: PromptDraft | None = None

    @property
    def has_edits(self) -> bool:
        return bool(self.drafts or self.prompt)
