"""Where a value came from, and where it went."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

from ..data.chat import Message
from ..data.step import Step
from ..errors import StepError, VCRError
from ..state.paths import Path, join, suffix
from ..state.previews import brief, clip
from ..traces.base import ReadableRun
from .columns import TEXT
from .conversations import Conversations
from .markup import page, text
from .mentions import Mentions
from .nesting import starts_and_ends
from .tables import rows_frame

if TYPE_CHECKING:
    import pandas as pd
    from anywidget import AnyWidget

_SHOWN = 30
_MADE_BY = {"llm_call": "model", "memory_call": "memory", "http_call": "http", "tool_call": "tool"}
_SOURCES = {
    "prompt": "first appears in the prompt of",
    "model": "has no source before the model wrote it at",
    "tool": "first came from the tool at",
    "memory": "first came from memory at",
    "http": "first came from the HTTP call at",
    "code": "first came from the agent's own code at",
    "edit": "first came from an edit at",
}


@dataclass(frozen=True)
class _Sighting:
    """One place at which the value was found."""

    step: int
    kind: str | None
    name: str | None
    part: str
    """`input`, `output`, `error` or `state`."""
    path: str


class Provenance:
    """The steps that a value passed through, in the order in which it reached them.

    A model call counts when the value is new in its request, not when old messages carry it along.
    """

    def __init__(self, run: ReadableRun, value: object, show: Callable[[dict[int, str]], AnyWidget]) -> None:
        self._run, self._shown, self._show = run, brief(value, 60), show
        mentions = Mentions(value)
        in_steps = list(_in_steps(run, mentions))
        in_state = list(_in_state(run, mentions))
        self._steps = list(dict.fromkeys(seen.step for seen in in_steps))
        self._sightings = _merged(in_steps, in_state)
        if len(in_state) > _SHOWN // 2:  # or they would push the steps out of sight
            self._sightings = [*in_steps, *in_state]
        self.variables = list(dict.fromkeys(seen.path for seen in in_state))
        """The paths of the state that held it."""
        self.source = _source(run, in_steps, in_state, mentions)
        """`prompt`, `tool`, `memory`, `http`, `model`, `code`, `edit`, or None."""
        self.step = self[0] if in_steps else None
        """The step at which it first appears."""

    @property
    def df(self) -> pd.DataFrame:
        """One row per place. A `state` row has the first step whose `state_at` shows the value."""
        dtypes = {"step": "Int64", "kind": TEXT, "name": TEXT, "part": TEXT, "path": TEXT}
        return rows_frame(dtypes, map(astuple, self._sightings))

    def timeline(self) -> AnyWidget:
        """The run's timeline, on the step at which the value first appears, with all its steps labelled."""
        tags = {} if self.step is None else {self.step.index: "source"}
        tags |= {index: "has the value" for index in self._steps if index not in tags}
        return self._show(tags)

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Step]:
        return (self._run[index] for index in self._steps)

    def __getitem__(self, at: int) -> Step:
        if not hasattr(at, "__index__") or not -len(self) <= at < len(self):
            raise StepError(f"There is no entry {at!r}: the value passed through {len(self)} steps.")
        return self._run[self._steps[at]]

    def __repr__(self) -> str:
        return "\n".join(
            [self._headline(), *(f"{at:>5}  {name:<20} {path}" for at, name, path in self._lines())]
        )

    def _repr_html_(self) -> str:
        rows = (
            f'<tr><td class="number quiet">{at}</td><td>{text(name)}</td>'
            f'<td class="text">{text(path)}</td></tr>'
            for at, name, path in self._lines()
        )
        return page(f"<p><b>{text(self._headline())}</b></p><table>", *rows, "</table>")

    def _headline(self) -> str:
        if self.step is None or self.source is None:
            if self.variables:
                return f"{self._shown} is in no step, only in variables."
            return f"{self._shown} is in no step or variable."
        return f"{self._shown} {_SOURCES[self.source]} step {self.step.index} ({clip(self.step.name, 40)})."

    def _lines(self) -> Iterator[tuple[str, str, str]]:
        for seen in self._sightings[:_SHOWN]:
            yield str(seen.step), clip(seen.name or "(variable)", 40), clip(seen.path)
        if len(self._sightings) > _SHOWN:
            yield "", "…", f"{len(self._sightings) - _SHOWN:,} more in .df"


def _in_steps(run: ReadableRun, mentions: Mentions) -> Iterator[_Sighting]:
    conversations = Conversations()
    seen_in_tools = False
    for step, ended in starts_and_ends(list(run)):
        messages = step._shared("messages") if step.kind == "llm_call" and not ended else []
        if ended:
            places = _outcome(step)
        elif messages:
            places = _new_messages(conversations, messages)
            # A request is costly to load, so its tools are only searched when a conversation begins.
            if not seen_in_tools and "messages[0]['content']" in places:
                request = step.input
                if isinstance(request, dict):
                    places["input['tools']"] = request.get("tools")
                    seen_in_tools = mentions.within(request.get("tools"))
        elif step.input is not None:
            places = {"input": step.input}
        else:
            # An imported event has its output among its fields, and that is not part of its input.
            places = {"data": {key: held for key, held in step.data.items() if held != step.output}}
        for root, holder in places.items():
            if root == "error":
                part = "error"
            elif ended:
                part = "output"
            else:
                part = "input"
            for path in mentions.paths(holder):
                yield _Sighting(step.index, step.kind, step.name, part, _path(root, path))


def _outcome(step: Step) -> dict[str, object]:
    """What a step gave, by path. Of a model's reply only what it said counts, and not its ids or usage."""
    if step.kind != "llm_call":
        return {"output": step.output, "error": step.error}
    if not (step.text or step.tool_calls):
        return {"output": None, "error": step.error}
    calls = {f"tool_calls[{n}]['arguments']": call["arguments"] for n, call in enumerate(step.tool_calls)}
    return {"text": step.text, **calls}


def _new_messages(conversations: Conversations, messages: list[Message]) -> dict[str, object]:
    """What a request adds to its conversation, by path."""
    places: dict[str, object] = {}
    for at, message in conversations.added(messages):
        places[f"messages[{at}]['content']"] = message["content"]
        for n, call in enumerate(message.get("tool_calls", [])):
            places[f"messages[{at}]['tool_calls'][{n}]['arguments']"] = call["arguments"]
    return places


def _in_state(run: ReadableRun, mentions: Mentions) -> Iterator[_Sighting]:
    try:
        held = [(0, "", dict(run.state_at(0)))]
        held += [(at, c.path, c.after) for at, c in run.all_changes() if c.change != "removed"]
    except VCRError:  # an imported log has no state
        return
    found = ((at, _path(root, path)) for at, root, holder in held for path in mentions.paths(holder))
    yield from (_Sighting(at, None, None, "state", path) for at, path in dict.fromkeys(found))


def _path(root: str, path: Path) -> str:
    if path and not root:
        root, path = join("", path[0]), path[1:]
    return root + "".join(map(suffix, path))


def _merged(in_steps: list[_Sighting], in_state: list[_Sighting]) -> list[_Sighting]:
    """Both lists in one order. A sighting in the state comes before the step with the same index."""
    waiting, merged = in_state[::-1], []
    for seen in in_steps:
        while waiting and waiting[-1].step <= seen.step:
            merged.append(waiting.pop())
        merged.append(seen)
    return merged + waiting[::-1]


def _source(
    run: ReadableRun, in_steps: list[_Sighting], in_state: list[_Sighting], mentions: Mentions
) -> str | None:
    """What brought the value into the run, as a key of `_SOURCES`."""
    if not in_steps:
        return "code" if in_state else None
    first = in_steps[0]
    step = run[first.step]
    if any(
        e.at <= step.index and mentions.within(e.after) and not mentions.within(e.before) for e in run.edits
    ):
        return "edit"
    if first.part != "input":
        if step.origin == "edited" and not any(e.at == step.index and e.kind == "input" for e in run.edits):
            return "edit"  # a stub
        return _MADE_BY.get(step.kind, "code")
    if step.kind != "llm_call":
        return "prompt" if step.kind == "message" else "code"
    # A log may hold a tool's result only as a message.
    position = first.path.removeprefix("messages[").partition("]")[0]
    if position.isdigit() and step.messages[int(position)]["role"] == "tool":
        return "tool"
    return "prompt"
