"""Turns an expression into the check or the stub that an experiment takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from ..data.state import Inert
from ..data.step import Step
from ..data.step_kinds import MODEL
from ..formats.values.plain import plain
from ..trace import Trace
from ..traces.base import ReadableRun, readable
from .expressions import Expression

_DEEPEST = 20
_OF_A_STEP = ("index", "kind", "name", "role", "agent", "input", "output", "error", "text", "tool_calls")


class _Lazy(Mapping[str, Any]):
    """JSON data whose parts are loaded when an expression asks for them."""

    def __init__(self, loaders: Mapping[str, Callable[[], object]]) -> None:
        self._loaders = {name: cache(load) for name, load in loaders.items()}

    def __getitem__(self, name: str) -> Any:
        return self._loaders[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)


def _data(value: object, inside: tuple[int, ...] = ()) -> Any:
    """An object whose class is not imported has its attributes too."""
    if type(value) not in (Inert, dict, list) or id(value) in inside or len(inside) > _DEEPEST:
        return plain(value)
    inside = (*inside, id(value))
    if isinstance(value, list):
        return [_data(item, inside) for item in value]
    entries: Any = value if isinstance(value, dict) else vars(value)
    return plain({key: _data(held, inside) for key, held in entries.items()})


def _attribute(holder: object, name: str) -> object:
    return _data(getattr(holder, name))


def _step(step: Step) -> _Lazy:
    return _Lazy({name: partial(_attribute, step, name) for name in _OF_A_STEP})


def _reply(run: ReadableRun) -> str | None:
    said = (step.text for step in reversed(list(run)) if step.kind == MODEL)
    return next(filter(None, said), None)


def _names(run: ReadableRun, *, with_scores: bool) -> _Lazy:
    given = {each.name: each.value for each in run.annotated.read() if each.kind == "field"}
    if with_scores:
        given |= {score.name: score.value for score in run.scores if score.step is None}
    return _Lazy(
        {
            **{name: partial(plain, value) for name, value in given.items()},
            **{name: partial(_attribute, run, name) for name in ("status", "result", "error")},
            "steps": lambda: [_step(step) for step in run],
            "reply": partial(_reply, run),
            "state": lambda: _data(dict(run.state_at(len(run)))),
        }
    )


def check_of(text: str, traces: Sequence[Trace], *, with_scores: bool) -> Callable[[Trace], object]:
    """A fork has no scores yet, so a check that judges forks may not use them."""
    expression = Expression(text, ["calls"])
    known = {name: None for trace in traces for name in _names(readable(trace), with_scores=with_scores)}
    expression.check_names(known)

    def check(trace: Trace) -> object:
        run = readable(trace)

        def calls(name: str) -> list[_Lazy]:
            return [_step(step) for step in run if step.name == name]

        return expression.value(_names(run, with_scores=with_scores), {"calls": calls})

    return check


def stub_of(text: str, tool: str, traces: Sequence[Trace]) -> Callable[..., object]:
    """Where the tool has been recorded, a name that it never had as an argument is refused now."""
    expression = Expression(text)
    inputs = [step.input for trace in traces for step in trace if step.name == tool]
    if inputs and all(isinstance(given, dict) for given in inputs):
        expression.check_names({name: None for given in inputs for name in given})

    def stub(**arguments: object) -> object:
        return expression.value(_data(arguments))

    return stub
