"""All that a page has in place of a kernel. widgets/src/link/embedded.ts answers the view from it."""

import contextlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from tqdm import tqdm

from ...api import charts, inspector, lanes, search, transcript
from ...api.header import header
from ...api.questions.every import ReadingQuestion
from ...api.questions.steps import (
    AskAbout,
    AskFlame,
    AskGraph,
    AskStep,
    AskTranscript,
    AskUsage,
)
from ...api.run_view import RunView
from ...data.state import Change
from ...errors import VCRError
from ...traces.base import ReadableRun
from ..messages import ReadyAnswer, Scene
from .diffs import diffs
from .pool import Pool
from .states import edits

_MOST_CHANGES = 2000
_FIRST, _FAILED, _LAST = 60, 20, 20
"""The steps whose variables and stack are in a page. Each costs as much as the state is large."""
_STATE_COST = 4
"""On the progress bar, a state counts as this many steps."""
_QUICK_S = 1


def as_json(run: ReadableRun) -> str:
    """The JSON of a pool, whose last entry is the `Contents` of embedded.ts."""
    pool = Pool()
    view = RunView(run, whole=True)
    total = len(view.steps) + _STATE_COST * len(_with_a_state(view))
    with _progress_bar(total) as bar:
        parts = _steps(pool, view, bar.update)
        parts["changes"] = pool.record(_changes(pool, view))
        parts["states"] = pool.record(_states(pool, view, lambda: bar.update(_STATE_COST)))
    names, lane_of = lanes.lanes(view)
    pool.record(
        parts
        | {
            "scene": pool.message(Scene(serial=0, label="", head=header(view))),
            "lanes": pool.message(names),
            "laneOf": pool.message(lane_of),
            "result": pool.recorded(run.result),
        }
    )
    return pool.to_json()


def _progress_bar(total: int) -> "tqdm[NoReturn]":
    """It is text in a notebook too, where a widget would be saved and open as "model not found"."""
    in_a_notebook = hasattr(sys.stdout, "parent_header")
    return tqdm(
        total=total,
        bar_format="Writing the page: {percentage:3.0f}%|{bar:30}| [{elapsed}<{remaining}]",
        file=sys.stdout if in_a_notebook else sys.stderr,
        disable=False if in_a_notebook else None,
        delay=_QUICK_S,
        leave=False,
    )


def _steps(pool: Pool, view: RunView, advance: Callable[[], object]) -> dict[str, int]:
    """One pass, in which all that needs a step is done while its payloads are at hand."""
    rows, texts, values, answers = [], [], [], []
    for index in range(len(view.steps)):
        rows.append(pool.message(search.row(view, index)))
        texts.append(pool.message(search.text_of(view, index)))
        asked: list[ReadingQuestion] = []
        if index % transcript.PAGE == 0:
            asked.append(AskTranscript(index // transcript.PAGE))
        if index % charts.GRAPH_STRIDE == 0:
            asked.append(AskGraph(index // charts.GRAPH_STRIDE))
        roots: dict[str, object] = {}
        with contextlib.suppress(VCRError):
            detail, roots = _detail(view, index)
            answers.append(pool.message(detail))
        values.append(pool.record({root: pool.recorded(value) for root, value in roots.items()}))
        answers += map(pool.message, _answered(view, asked))
        advance()
    whole: list[ReadingQuestion] = [AskAbout(), AskUsage()]
    whole += [AskFlame("time", None), AskFlame("tokens", None), AskFlame("cost", None)]
    answers += map(pool.message, [*_answered(view, whole), *diffs(view)])
    lists = {"rows": rows, "texts": texts, "values": values, "answers": answers}
    return {name: pool.array(entries) for name, entries in lists.items()}


def _detail(view: RunView, index: int) -> tuple[ReadyAnswer, dict[str, object]]:
    """A step, and its values by their roots. The page makes their trees, as far as they are opened."""
    step, detail = view.steps[index], inspector.detail(view, index)
    roots = {"output": step.output, "data": step.data}
    # A request repeats all the messages before it.
    if detail.conversation is None:
        roots["input"] = step.input
    return ReadyAnswer(AskStep(index), detail), roots


def _with_a_state(view: RunView) -> list[int]:
    indexes = range(len(view.steps))
    failed = [step.index for step in view.steps if step.error][:_FAILED]
    return sorted({*indexes[:_FIRST], *failed, *indexes[-_LAST:]})


def _changes(pool: Pool, view: RunView) -> dict[str, int]:
    """By the index of a step, how the state just before it differs from that before the last one."""
    changes: dict[int, list[Change]] = defaultdict(list)
    with contextlib.suppress(VCRError):  # A damaged state has no variables either, which the page says.
        for index, change in view.run.all_changes():
            changes[index].append(change)
    return {
        str(index): pool.message([len(found), list(map(inspector.shown_change, found[:_MOST_CHANGES]))])
        for index, found in changes.items()
    }


def _states(pool: Pool, view: RunView, advance: Callable[[], object]) -> dict[str, int]:
    """By the index of a step, its stack, and the edits that make its variables of the last that are kept."""
    found: dict[str, int] = {}
    before = None
    with contextlib.suppress(VCRError):  # The page says that it lacks the rest.
        for index in _with_a_state(view):
            state = dict(view.state_at(index))
            made = [
                [*map(pool.message, edit[:2]), pool.recorded(edit.value)] for edit in edits(before, state)
            ]
            stack = pool.message(inspector.stack(view, index))
            found[str(index)] = pool.record({"edits": pool.array(map(pool.array, made)), "stack": stack})
            before = state
            advance()
    return found


def _answered(view: RunView, questions: Iterable[ReadingQuestion]) -> Iterator[ReadyAnswer]:
    for question in questions:
        with contextlib.suppress(VCRError):  # The page says that it lacks this part.
            yield ReadyAnswer(question, question.answer(view))
