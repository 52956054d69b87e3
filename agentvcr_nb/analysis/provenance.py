"""Where a value came from, and where it went."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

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
        self.variables = list(dict.fromkeys(seen.path for seen in in_state))
        """The paths of the state that held it."""
        self.source = _source(run, in_steps[0], mentions) if in_steps else "code" if in_state else None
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
            return f"{self._shown} is in no step" + (
                ", only in variables." if self.variables else " or variable."
            )
        return f"{self._shown} {_SOURCES[self.source]} step {self.step.index} ({clip(self.step.name, 40)})."

    def _lines(self) -> Iterator[tuple[str, str, str]]:
        for seen in self._sightings[:_SHOWN]:
            yield str(seen.step), clip(seen.name or "(variable)", 40), clip(seen.path)
        if len(self._sightings) > _SHOWN:
            yield "", "…", f"{len(self._sightings) - _SHOWN:,} more in .df"


def _in_steps(run: ReadableRun, mentions: Mentions) -> Iterator[_Sighting]:
    conversations = Conversations()
    offered = False
    for step, ended in starts_and_ends(list(run)):
        places: dict[str, Any]
        if ended and step.kind == "llm_call" and (step.text or step.tool_calls):
            calls = {f"tool_calls[{n}]['arguments']": c["arguments"] for n, c in enumerate(step.tool_calls)}
            places = {"text": step.text, **calls}
        elif ended:
            # The rest of a model's reply is token counts and ids.
            places = {"output": None if step.kind == "llm_call" else step.output, "error": step.error}
        elif step.kind == "llm_call" and (added := _new_messages(conversations, step)) is not None:
            places = added
            # The tools on offer change with the conversation, if at all, and a request is large.
            if not offered and "messages[0]['content']" in added and isinstance(request := step.input, dict):
                places["input['tools']"] = request.get("tools")
                offered = mentions.within(request.get("tools"))
        elif step.input is not None:
            places = {"input": step.input}
        else:
            # An event's fields hold its output too.
            places = {"data": {key: held for key, held in step.data.items() if held != step.output}}
        for root, holder in places.items():
            part = "error" if root == "error" else "output" if ended else "input"
            for path in mentions.paths(holder):
                yield _Sighting(step.index, step.kind, step.name, part, _path(root, path))


def _new_messages(conversations: Conversations, step: Step) -> dict[str, Any] | None:
    if not (messages := step._shared("messages")):
        return None
    places: dict[str, Any] = {}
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
    return root + "".join(map(suffix, path)) if root or not path else _path(join("", path[0]), path[1:])


def _merged(in_steps: list[_Sighting], in_state: list[_Sighting]) -> list[_Sighting]:
    """A state is that just before its step."""
    waiting, merged = in_state[::-1], []
    for seen in in_steps:
        while waiting and waiting[-1].step <= seen.step:
            merged.append(waiting.pop())
        merged.append(seen)
    return merged + waiting[::-1]


def _source(run: ReadableRun, first: _Sighting, mentions: Mentions) -> str:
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
    return "tool" if position.isdigit() and step.messages[int(position)]["role"] == "tool" else "prompt"
