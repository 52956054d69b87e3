"""Previews that tell the calls of one tool apart: the arguments that differ come first."""

from collections import defaultdict

from ..data.step import Step
from ..data.step_kinds import AGENT, MODEL
from ..errors import VCRError
from ..state.previews import brief_arguments, clip
from .run_view import RunView

_SHORT = 30
"""A preview of this length is seen whole in the list."""
_SAMPLE = 8
_MOST_ARGUMENTS = 20
_WIDTH = 600

Arguments = dict[str, str]
"""A short, masked text for each argument, by its name."""


def preview(view: RunView, step: Step) -> tuple[str, str]:
    asked, answered = step.preview
    try:
        if step.kind != MODEL and len(asked) > _SHORT:
            asked = _telling(view, step.name, step.input) or asked
        elif step.kind == MODEL and len(answered) > _SHORT and answered.partition("(")[0] in _callers(view):
            answered = _calls(view, step) or answered
    except VCRError:
        pass  # the payload is damaged, which the inspector will say
    return clip(asked), clip(answered)


def _calls(view: RunView, step: Step) -> str:
    calls = [(call["name"], _telling(view, call["name"], call["arguments"])) for call in step.tool_calls[:3]]
    if not all(arguments for _, arguments in calls):
        return ""
    return " ".join([*(f"{name}({arguments})" for name, arguments in calls), (step.text or "")[:_WIDTH]])


def _telling(view: RunView, name: str, given: object) -> str:
    """Empty where there is nothing to compare."""
    sample = _sample(view, name)
    own = _arguments(given) if len(sample) > 1 else {}
    rarest_first = sorted(own, key=lambda key: max(sum(other.get(key) == own[key] for other in sample), 1))
    shown = (_from_difference(own[key], [other.get(key, "") for other in sample]) for key in rarest_first)
    return ", ".join(f"{key}={text}" for key, text in zip(rarest_first, shown, strict=True))


def _from_difference(text: str, others: list[str]) -> str:
    """Leaves out a long start that most of the other values have too."""
    shared = sorted(_shared(text, other) for other in others if other != text)
    if not shared or (start := shared[(len(shared) - 1) // 2]) < _SHORT // 2 or len(text) <= _SHORT:
        return text
    # A word or two before the difference says what it is.
    breaks = [at + 1 for at in range(max(start - 16, 4), start - 3) if text[at] in " /"]
    return "…" + text[breaks[0] if breaks else start - 10 :]


def _shared(a: str, b: str) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _arguments(given: object) -> Arguments:
    if type(given) is not dict:
        return {}
    names = [name for name in given if type(name) is str][:_MOST_ARGUMENTS]
    return {clip(name): brief_arguments({name: given[name]}, _WIDTH).partition("=")[2] for name in names}


def _callers(view: RunView) -> dict[str, list[Step]]:
    if view.memo.callers is None:
        found = defaultdict(list)
        for step in view.steps:
            if step.kind != MODEL:
                found[step.name].append(step)
        view.memo.callers = dict(found)
    return view.memo.callers


def _sample(view: RunView, name: str) -> list[Arguments]:
    """The arguments of a few calls of this name, from all over the run."""
    if name not in view.memo.samples:
        calls = _callers(view).get(name, [])
        # An agent is often given the whole state, which is slow to read.
        size = 3 if calls and calls[0].kind == AGENT else _SAMPLE
        picked = sorted({at * (len(calls) - 1) // (size - 1) for at in range(size)}) if calls else []
        view.memo.samples[name] = [_arguments(calls[at].input) for at in picked]
    return view.memo.samples[name]
