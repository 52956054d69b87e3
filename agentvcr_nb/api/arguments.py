"""The types of the questions' arguments. A title is the type's name in the front end."""

from typing import Annotated, Literal

from msgspec import Meta

from .wire import Wire

Index = Annotated[int, Meta(ge=0)]
"""A position that is counted from 0, such as that of a step, a page or a message."""
Axis = Annotated[Literal["steps", "time"], Meta(title="Axis")]
Measure = Annotated[Literal["time", "tokens", "cost"], Meta(title="Measure")]
Span = Annotated[tuple[float, float], Meta(title="Span")]
"""The low and the high end of a stretch of an axis."""
Root = Annotated[str, Meta(pattern=r"^(input|output|data|state|env|result|touched|frame:\d+)$")]
"""One of the values that belong to a step. `frame:0` is the locals of the innermost frame.

`result` is the run's, whatever the step.
"""
Trail = list[Index]
"""The way from a root to one of its parts: at each level, the position of the child to enter."""
Target = Annotated[Literal["state", "input", "output", "files", "options"], Meta(title="Target")]
"""What an edit changes. `options` stands for the other arguments of `fork`, such as `model`."""
ActionName = Annotated[
    Literal["fork", "resume", "retry", "approve", "reuse", "sandbox", "give", "continue", "step", "abort"],
    Meta(title="ActionName"),
]


Pick = Annotated[str, Meta(pattern=r"^($|(errors|effects|files|noted)$|(kind|origin|agent|role|model):)")]
"""`kind:K`, `origin:O`, `agent:A`, `role:R`, `model:M`, `errors`, `effects`, `files` or `noted`."""


class Filter(Wire):
    """Picks some of a run's steps, in order of time. One that only folds leaves them a tree."""

    picks: tuple[Pick, ...] = ()
    """A step must pass all of them, but of several for one field, such as two agents, only one."""
    only: Pick = ""
    """One more of the `picks`."""
    text: str = ""
    """A text that the step must hold, in any letter case."""
    upto: Index | None = None
    """The text is only sought before this step, so that a search of a long run can show its progress."""
    fold_all: bool = False
    """Whether a step hides those inside it."""
    toggled: tuple[Index, ...] = ()
    """The steps for which the opposite holds."""

    @property
    def narrows(self) -> bool:
        return bool(self.picks or self.only or self.text)


class EditDraft(Wire):
    """What has been typed in the editor for one value or one file."""

    target: Target
    path: str
    """The part of the target that was edited. Empty for all of it. For `files`, the file's path."""
    text: str
    """The JSON as it was typed, which need not be valid. For `files`, the file's new text."""
    remove: bool = False
    """For `files`, deletes the file."""
