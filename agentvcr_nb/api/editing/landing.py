"""Rule 7 for state edits: whether they reach the agent, found out before anything is paid for."""

import re
from collections.abc import Iterator

from ...data.step import Retry, Step
from ...data.step_kinds import MODEL
from ...errors import EditError
from ...state.compare import differences
from ...state.previews import brief
from ...state.values.contents import MISSING
from ..run_view import RunView
from .drafted_fork import DraftedFork
from .message_places import SentRequest, parts_of
from .prompts import next_call_like

_REHEARSED = ("state", "files", "force")
_SHORTEST = 2
"""A single letter or digit turns up in any call."""


def doubt(view: RunView, index: int, fork: DraftedFork) -> str | None:
    """Why a state edit seems to come too late for its step. Raises for one that cannot land at all.

    The agent is replayed up to the step with the edits, and stopped there. A paused run cannot be
    replayed, but its held call was made before the edit, unless that is a model's and so is built again.
    """
    if "state" not in fork.options or index >= len(view.steps):
        return None
    step = view.steps[index]
    if view.status == "paused" and view.look(step) == "held":
        return None if step.kind == MODEL else _too_late(step, fork)
    rehearsed = _rehearse(view, step, index, fork)
    if rehearsed.warnings:
        raise EditError(rehearsed.warnings[0])
    if not fork.rewritten:
        return _too_late(step, fork) if rehearsed.same else None
    if _lacks_a_message(step, rehearsed, fork):
        raise EditError(
            "The variable that holds this message is not where the agent takes it from, so the edit would "
            "not reach the model. Edit it for this call."
        )
    later = next_call_like(view, step)
    if later and _lacks_a_message(later, _rehearse(view, later, index, fork), fork):
        raise EditError(
            f"The agent builds this message anew, so step {later.index} would get the old one again. "
            "Edit it for this call, or edit what it is built from under State."
        )
    return None


def _rehearse(view: RunView, step: Step, edited_at: int, fork: DraftedFork) -> Retry:
    options = {name: fork.options[name] for name in _REHEARSED if name in fork.options}
    return Step._retry(step, view.trace, {**options, "rehearse_from": edited_at})


def _lacks_a_message(step: Step, rehearsed: Retry, fork: DraftedFork) -> bool:
    """Whether the call still has a message as often as it had, although one of those was rewritten."""
    if not rehearsed.request:
        return False
    request = SentRequest(step)
    then, now = ([parts_of(m) for m in each] for each in (request.messages, request.read(rehearsed.request)))
    return any(0 < then.count(old) <= now.count(old) for old in fork.rewritten)


def _too_late(step: Step, fork: DraftedFork) -> str | None:
    """For a call that the edits leave as it is. That is as meant, unless the call shows an old value."""
    if "output" in fork.options:
        return None
    given = step.input
    if step.kind == MODEL and (messages := step.messages):
        given = [parts_of(message) for message in messages]
    edited = [edit.before for edit in fork.edits.get("input", {}).values()]
    texts = [text for text in map(str, _scalars(given)) if text not in map(str, edited)]
    for path, edit in fork.edits["state"].items():
        changes = () if edit.before is MISSING else differences(edit.before, edit.after)
        for old in (value for change in changes for value in _scalars(change.before)):
            whole = re.compile(rf"(?<![\w.]){re.escape(str(old))}(?!\w|\.\d)")
            if any(text == str(old) or (len(str(old)) >= _SHORTEST and whole.search(text)) for text in texts):
                where = "its message in the conversation" if step.kind == MODEL else "the call's input"
                return (
                    f"The edit of {path} comes too late for step {step.index}, which still has "
                    f"{brief(old, 60)}. Edit {where}, or edit the variable at an earlier step."
                )
    return None


def _scalars(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for held in value:
            yield from _scalars(held)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
        yield value
