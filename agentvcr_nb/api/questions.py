"""The questions that need only a run, and the scene that is sent before any is asked."""

import json
from collections.abc import Callable
from typing import Any

from ..errors import VCRError
from . import charts, conversation, family, inspector, lanes, search
from .editing import drafts
from .run_view import RunView

QUESTIONS: dict[str, Callable[..., Any]] = {
    answer.__name__: answer
    for answer in (
        *(search.rows, search.prepare, search.seek, search.position, search.at_time, lanes.marks),
        *(inspector.step, inspector.state, inspector.stack, inspector.value, inspector.nodes, inspector.text),
        *(conversation.earlier, conversation.message, charts.flame, charts.graph, charts.usage),
        *(family.relatives, family.effects, drafts.document),
    )
}
_SCENE_BYTES = 70_000
"""A scene is saved with the notebook, where widget state is."""
_RECENT = 4


def opening(reader: RunView, step: int) -> list[Any]:
    """The answers that a view of `step` will want first."""
    count, running = len(reader.steps), reader.status == "running"
    step = count - 1 if running else min(step, count - 1)
    pages = {min(max(step + by, 0), max(count - 1, 0)) // search.PAGE for by in (-20, 20)}
    wanted: list[tuple[str, list[Any]]] = [("marks", [None, "steps", None])]
    wanted += [("rows", [None, page]) for page in sorted(pages)]
    wanted += [
        ("step", [index]) for index in range(step, step - (_RECENT if running else 1), -1) if index >= 0
    ]
    answers, size = [], 0
    for question, args in wanted:
        try:
            answer = QUESTIONS[question](reader, *args)
        except VCRError:
            continue  # the view will ask, and show the error in its place
        size += len(json.dumps(answer))
        if size < _SCENE_BYTES:
            answers.append([question, args, answer])
    return answers


def sendable(answer: Any) -> Any:
    """The answer without what JSON in UTF-8 cannot carry: half a surrogate pair, NaN and infinity."""
    text = json.dumps(answer, ensure_ascii=False, default=lambda number: number.item())
    return json.loads(text.encode(errors="replace"), parse_constant=lambda _: None)
