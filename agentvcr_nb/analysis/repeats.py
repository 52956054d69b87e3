"""Decides whether equal calls are a sign of trouble, or only an agent at work.

It is normal to read a record again, to run the tests after an edit, and to retry what has failed.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ..data.chat import Message
from ..data.step import Step
from ..data.step_kinds import MODEL, TOOL
from ..state.compare import same
from ..traces.base import ReadableRun
from .nesting import overlaps

_IDLE = 3
"""A call that only looks is flagged when it gets the same answer this often."""
_READ = 100
"""How many requests are loaded to learn whether a new task began between two calls."""
_VERBS = {
    "looks": "get|head|list|ls|read|view|show|search|find|grep|glob|lookup|look|query|fetch|retrieve|recall|"
    "load|check|describe|count|calculate|calculator|think|snapshot|screenshot|status|poll",
    "waits": "wait|sleep",
    # What such a call does depends on what came before it.
    "runs": "bash|shell|sh|cmd|command|terminal|python|exec|execute|run|test|tests|pytest|build|next|scroll",
    "changes": "add|book|cancel|charge|create|delete|edit|insert|issue|pay|post|put|refund|remove|save|send|"
    "set|submit|transfer|update|write",
}
_PURPOSES = {verb: purpose for purpose, verbs in _VERBS.items() for verb in verbs.split("|")}


def _purpose(name: str) -> str | None:
    """By the first word that tells: `get_refund` looks, and `update_status` changes."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    found = [_PURPOSES[word] for word in map(str.lower, words) if word in _PURPOSES]
    if found[:1] == ["runs"] and "changes" in found:  # `execute_transfer`
        return "changes"
    return next(iter(found), None)


def may_be_repeated(step: Step) -> bool:
    if purpose := _purpose(step.name):
        return purpose != "changes"
    is_marked_safe = step.kind == TOOL and step.origin == "live" and not step.effect
    return step._only_read or is_marked_safe


class Repeats:
    """Judges groups of steps that have the same name and arguments."""

    def __init__(
        self, run: ReadableRun, frame: pd.DataFrame, failed: np.ndarray, speakers: np.ndarray
    ) -> None:
        """`speakers` has one number for the model calls of each role of each agent."""
        self._run, self._frame, self._failed, self._speakers = run, frame, failed, speakers
        self._models = np.flatnonzero(frame["kind"].isin([MODEL]).to_numpy() & ~failed)
        self._tools = np.flatnonzero(frame["kind"].isin([TOOL]).to_numpy())

    def needless(self, steps: list[int]) -> list[int]:
        """The longest stretch of these that should have been one call. It may be empty."""
        first = self._run[steps[0]]
        if _purpose(first.name) == "waits":
            return []
        if first.kind == MODEL:
            stretch = max(_split(steps, self._is_asked_again), key=len)
            return stretch if len(stretch) > 1 else []
        # What fails in the end was tried in vain. What succeeds in the end was only retried.
        for failed in (False, True) if self._failed[steps[-1]] else (False,):
            alike = [at for at in steps if self._failed[at] == failed]
            if may_be_repeated(first):
                # An earlier stretch has ended in news, or in a change.
                *_, stretch = _split(alike, self._is_idle)
                if len(stretch) >= _IDLE:
                    return stretch
            elif len(stretch := max(_split(alike, self._is_one_task), key=len)) > 1:
                return stretch
        return []

    def _is_asked_again(self, earlier: int, later: int) -> bool:
        """Whether its role sent nothing else in between. Requests side by side are samples."""
        between = self._speakers[_between(self._models, earlier, later)]
        if self._speakers[earlier] != self._speakers[later] or (between == self._speakers[later]).any():
            return False
        return not overlaps(self._run[earlier], self._run[later])

    def _is_idle(self, earlier: int, later: int) -> bool:
        """Whether it learnt nothing new, and no call in between could have changed that."""
        a, b = self._run[earlier], self._run[later]
        names = self._frame["name"].take(_between(self._tools, earlier, later)[:1000]).unique()
        if not all(_purpose(name) == "looks" for name in names):
            return False
        return a.error == b.error and same(a.output, b.output) and self._is_one_task(earlier, later)

    def _is_one_task(self, earlier: int, later: int) -> bool:
        """One run may hold a loop over tasks. A task that is started over still counts as one."""
        if self._run[earlier].parent != self._run[later].parent:
            return True
        askers = [self._models[: self._models.searchsorted(at)][-1:].tolist() for at in (earlier, later)]
        if not askers[0] or self._speakers[askers[0][0]] != self._speakers[askers[1][0]]:
            return True
        before, after = (self._run[asker]._shared("messages") for (asker,) in askers)
        # A prompt that is written anew for each call, or a history that is trimmed, has another opening too.
        is_a_conversation = any(message["role"] == "assistant" for message in [*before, *after])
        return not is_a_conversation or _opening(before) == _opening(after) or not self._restarts(*askers)

    def _restarts(self, earlier: list[int], later: list[int]) -> bool:
        """Whether the role began a conversation after its one call, and no later than its other."""
        calls = _between(self._models, earlier[0], later[0] + 1)
        own = calls[self._speakers[calls] == self._speakers[later[0]]][::-1][:_READ].tolist()
        return any(all(m["role"] != "assistant" for m in self._run[at]._shared("messages")) for at in own)


def _opening(messages: list[Message]) -> str | None:
    return next((message["content"] for message in messages if message["role"] == "user"), None)


def _between(rows: np.ndarray, earlier: int, later: int) -> np.ndarray:
    return rows[rows.searchsorted(earlier, "right") : rows.searchsorted(later)]


def _split(steps: list[int], belong_together: Callable[[int, int], bool]) -> Iterator[list[int]]:
    stretch = steps[:1]
    for earlier, later in pairwise(steps):
        if not belong_together(earlier, later):
            yield stretch
            stretch = []
        stretch.append(later)
    yield stretch
