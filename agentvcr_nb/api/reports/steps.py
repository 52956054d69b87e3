"""A run's steps: a page of them, or one with its payloads."""

from .. import inspector, search
from ..arguments import Filter
from ..conversation import sent_messages
from ..run_view import RunView
from ..wire import cut
from .answers import Excerpt, Next, StepReport, StepsReport
from .excerpts import ROOM, at_path, excerpt
from .facts import facts, line

_PAGE = 30
_NEW_MESSAGES = 4
_ROOTS = ("input", "output", "error", "messages", "text", "tool_calls", "data")


def listed(view: RunView, ref: str, text: str | None, start: int) -> StepsReport:
    """`ref` is how the run is named in the next question."""
    found = search.matches(view, Filter(text=text) if text else None)
    page = found[start : start + _PAGE]
    report = StepsReport(facts(view), len(found), start, [line(view, index) for index in page])
    if start + _PAGE < len(found):
        asked = {"run": ref, "search": text, "start": start + _PAGE}
        report.next.append(Next("the next steps", "steps", asked))
    if page:
        step = view.focus() if view.focus() in page else page[0]
        report.next.append(Next("one step in full", "steps", {"run": ref, "step": step}))
    report.next.append(Next("why it ended as it did", "why", {"run": ref}))
    return report


def one(view: RunView, ref: str, index: int, path: str | None, start: int) -> StepReport:
    if -len(view.steps) <= index < 0:
        index += len(view.steps)
    found, step = inspector.detail(view, index), view.step(index)
    if path:
        roots = {root: getattr(step, root) for root in _ROOTS}
        parts = [excerpt(*at_path(roots, path, f"in step {index}"), start)]
    else:
        parts = _payloads(view, index)
    report = StepReport(
        run=view.run.id,
        step=line(view, index),
        model=found.model,
        tokens=view.tokens[index],
        cost_usd=found.cost,
        touched=[f"{how} {thing}" for how, thing in found.touched],
        traceback=None if path else end_of(found.traceback),
        parts=parts,
    )
    here = {"run": ref, "step": index}
    report.next += more_of(parts, "steps", here)
    if not path and found.conversation and found.conversation.total > len(parts) - 1:
        report.next.append(Next("all that the model saw", "steps", here | {"path": "messages"}))
    if not view.is_imported and index <= len(view.run):
        report.next.append(Next("the variables just before it", "state", {"run": ref, "at": index}))
    return report


def _payloads(view: RunView, index: int) -> list[Excerpt]:
    """Of a model's conversation, only the messages that are new in this call."""
    step = view.step(index)
    sent = sent_messages(view, step)
    shown: dict[str, object] = {"input": step.input, "output": step.output}
    if sent.messages:
        shown = {f"messages[{at}]": sent.messages[at] for at in sent.fresh[-_NEW_MESSAGES:]}
        said = {"text": step.text, "tool_calls": step.tool_calls}
        shown |= {name: value for name, value in said.items() if value} or {"output": step.output}
    if step.error:
        shown = {name: value for name, value in shown.items() if name != "output"} | {"error": step.error}
    return [excerpt(value, path, room=ROOM // len(shown)) for path, value in shown.items()]


def more_of(parts: list[Excerpt], tool: str, here: dict[str, object]) -> list[Next]:
    """How to see what the excerpts leave out."""
    found = []
    for part in parts:
        if part.stop is not None:
            found.append(Next("the next page", tool, here | {"path": part.path or None, "start": part.stop}))
        found += (Next("a part that was cut", tool, here | {"path": path}) for path in part.cut)
    return found[:2]


def end_of(traceback: str | None) -> str | None:
    if traceback is None:
        return None
    return "\n".join(cut(text, 200) for text in traceback.rstrip().splitlines()[-14:])
