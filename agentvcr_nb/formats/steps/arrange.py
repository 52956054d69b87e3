"""Turns drafts into a run: in order, each call once, and each token counted once."""

from collections import defaultdict

from ...data.chat import ToolCall, Usage
from ...providers import shapes
from ..values.tokens import first_known, known
from .draft import Draft, Reading


def arrange(reading: Reading) -> list[Draft]:
    by_id = {draft.id: draft for draft in reading.drafts if draft.id}
    drafts = [draft for draft in reading.drafts if not draft.id or by_id[draft.id] is draft]
    if all(draft.position is not None for draft in drafts):
        drafts.sort(key=lambda draft: draft.position or 0)
    elif not reading.in_order:
        drafts = _by_start(drafts, by_id)
    places: dict[str, int] = {}
    for index, draft in enumerate(drafts):
        draft.parent = places.get(draft.parent_id)
        if draft.id:
            places[draft.id] = index
    if not reading.exact:
        _merge_wrappers(drafts)
        _count_once(drafts)
        _fill_in_tools(drafts)
        _number_turns(drafts)
    return drafts


def _by_start(drafts: list[Draft], by_id: dict[str, Draft]) -> list[Draft]:
    """A parent comes before its children, also where clocks disagree or a time is missing."""
    keys: dict[Draft, tuple[int, int]] = {}
    for draft in drafts:
        chain: dict[Draft, None] = {}
        above: Draft | None = draft
        while above is not None and above not in keys and above not in chain:
            chain[above] = None
            above = by_id.get(above.parent_id)
        start, depth = keys.get(above, (0, 0)) if above else (0, 0)
        for link in reversed(chain):
            start, depth = keys[link] = max(start, link.start or 0), depth + 1
    return sorted(drafts, key=lambda d: (*keys[d], d.duration_s or 0, d.id if d.start else ""))


def _merge_wrappers(drafts: list[Draft]) -> None:
    """Where a framework and an SDK each traced one call, the inner span is the call."""
    inside: dict[int, list[Draft]] = defaultdict(list)
    for index in reversed(range(len(drafts))):
        draft, below = drafts[index], inside.pop(index, [])
        same = [inner for inner in below if inner.kind == draft.kind]
        if draft.kind == "llm_call" and same:
            if len(same) == 1:
                _hand_down(draft, same[0])
            draft.kind, draft.messages, draft.text, draft.tool_calls = "agent", [], None, []
        elif draft.kind == "tool_call" and len(same) == 1 and _one_call(draft, same[0]):
            same[0].call_id = same[0].call_id or draft.call_id
            same[0].input = draft.input if same[0].input is None else same[0].input
            same[0].output = draft.output if same[0].output is None else same[0].output
            draft.kind = "agent"
        if draft.parent is not None:
            inside[draft.parent] += [draft] if draft.kind in ("llm_call", "tool_call") else below


def _one_call(outer: Draft, inner: Draft) -> bool:
    return outer.name == inner.name and (None in (outer.input, inner.input) or outer.input == inner.input)


def _hand_down(outer: Draft, inner: Draft) -> None:
    inner.messages = inner.messages or outer.messages
    inner.model = inner.model or outer.model
    inner.usage = first_known(inner.usage, outer.usage)
    if inner.text is None:
        inner.text, inner.tool_calls = outer.text, outer.tool_calls
    if inner.cost_usd is None:
        inner.cost_usd = outer.cost_usd


def _count_once(drafts: list[Draft]) -> None:
    """A step that holds others repeats their totals. It keeps them only where nothing inside has any."""
    counted: set[int | None] = set()
    priced: set[int | None] = set()
    for index in reversed(range(len(drafts))):
        draft = drafts[index]
        if draft.kind != "llm_call":
            if index in counted:
                draft.usage = Usage()
            if index in priced or index in counted:
                draft.cost_usd = None
            if not known(draft.usage):
                draft.model = None
        if index in counted or known(draft.usage):
            counted.add(draft.parent)
        if index in priced or draft.cost_usd is not None:
            priced.add(draft.parent)


def _fill_in_tools(drafts: list[Draft]) -> None:
    """A tool's span may have only a name and a call id. The model calls around it have the rest."""
    asked: list[ToolCall] = []
    waiting: dict[str, Draft] = {}
    for draft in drafts:
        if draft.kind == "llm_call":
            # A `Conversation`, whose drafts share their messages, has given its tools their results already.
            if waiting and draft.seen is None:
                for message in reversed(draft.messages):
                    if tool := waiting.pop(message.get("tool_call_id", ""), None):
                        tool.output = message["content"]
            asked = [*draft.tool_calls, *asked[:200]]
        elif draft.kind == "tool_call":
            if call := _asked_for(draft, asked):
                asked.remove(call)
                draft.call_id = draft.call_id or call["id"] or ""
                draft.name = draft.name or call["name"]
                if not isinstance(draft.input, dict):
                    draft.input = call["arguments"]
            if draft.input is not None and not isinstance(draft.input, dict):
                draft.input = {"input": draft.input}
            if draft.call_id and draft.output is None and not draft.error:
                waiting[draft.call_id] = draft


def _asked_for(tool: Draft, asked: list[ToolCall]) -> ToolCall | None:
    if tool.call_id:
        return next((call for call in asked if call["id"] == tool.call_id), None)
    named = [call for call in asked if call["name"] == tool.name]
    if tool.input is None:
        # Spans of parallel calls start in any order, and a guess would swap their arguments.
        return named[0] if len(named) == 1 else None
    for call in named:
        if call["arguments"] == tool.input or list(shapes.obj(call["arguments"]).values()) == [tool.input]:
            return call
    return None


def _number_turns(drafts: list[Draft]) -> None:
    turns: dict[str | None, int] = {}
    for draft in drafts:
        draft.name = draft.name or draft.kind
        if draft.agent is None and draft.parent is not None:
            draft.agent = drafts[draft.parent].agent
        if draft.kind == "llm_call":
            turns[draft.agent] = turns.get(draft.agent, -1) + 1
        draft.turn = turns.get(draft.agent)
