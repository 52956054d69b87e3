"""Picks the answers that a view gets before it asks, in a scene."""

import json
from collections.abc import Iterable, Iterator

from ..api import search
from ..api.questions.every import ReadingQuestion
from ..api.questions.steps import (
    AskAbout,
    AskMarks,
    AskPosition,
    AskRows,
    AskStep,
)
from ..api.run_view import RunView
from ..api.wire import as_builtins
from ..errors import VCRError
from .messages import ReadyAnswer

_SCENE_BYTES = 46_000
"""A scene must stay small, because a notebook that saves widget state saves the scene."""
_WHILE_RUNNING = 70_000
"""A busy kernel may answer no question, and such a scene is soon replaced."""
_RECENT = 4
"""While a run is going, a scene has the details of this many of its newest steps."""


def for_scene(view: RunView, step: int) -> Iterator[ReadyAnswer]:
    """The answers that a view of `step` will want first."""
    last = len(view.steps) - 1
    if view.status == "running":
        step, details, most = last, _RECENT, _WHILE_RUNNING
    else:
        step, details, most = min(step, last), 1, _SCENE_BYTES
    place = search.position(view, None, max(step, 0))
    pages = {max(min(place + by, last), 0) // search.PAGE for by in (-20, 20)}
    wanted: list[ReadingQuestion] = [AskMarks(filter=None, axis="steps", window=None)]
    wanted += [AskPosition(filter=None, index=max(step, 0))]
    wanted += [AskRows(filter=None, page=page) for page in sorted(pages)]
    wanted += [AskStep(index) for index in range(step, step - details, -1) if index >= 0]
    wanted += [AskAbout()]
    size = 0
    for ready in _answered(view, wanted):
        own = len(json.dumps(as_builtins(ready.answer)))
        if size + own < most:
            size += own
            yield ready


def _answered(view: RunView, questions: Iterable[ReadingQuestion]) -> Iterator[ReadyAnswer]:
    for question in questions:
        try:
            yield ReadyAnswer(question, question.answer(view))
        except VCRError:
            continue  # the view will ask, and show the error
