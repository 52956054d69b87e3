"""What every question is."""

from typing import Generic, TypeVar

from ..run_view import RunView
from ..wire import Wire

AnswerT = TypeVar("AnswerT", covariant=True)


class Question(Wire, Generic[AnswerT], tag_field="type"):
    """Something that can be asked, with its arguments."""


class Reading(Question[AnswerT]):
    """A question that only reads one run. It can be answered on any thread, and while the agent runs."""

    def answer(self, view: RunView) -> AnswerT:
        raise NotImplementedError
