"""Writes a run's conversations as lists of messages in OpenAI's shape."""

import json
from collections.abc import Iterator

from ...data.chat import Message
from ...errors import VCRError
from ...providers import shapes
from ...traces.base import ReadableRun
from ..values.fields import Fields


def write(run: ReadableRun) -> Iterator[str]:
    """OpenAI's fine-tuning format: a line for each conversation, as long as it got."""
    talks: list[tuple[list[Message], list[dict[str, object]]]] = []
    for step in run:
        if step.error or not (step.text or step.tool_calls) or not (seen := step.messages):
            continue
        talk = [*seen, shapes.message("assistant", step.text or "", step.tool_calls)]
        entry = talk, offered_tools(Fields(step.input))
        continued = (at for at, (old, _) in enumerate(talks) if _gist(old) == _gist(seen[: len(old)]))
        if (at := next(continued, None)) is None:
            talks.append(entry)
        else:
            talks[at] = entry
    if not talks:
        raise VCRError(
            "This run has no model call with its messages and a reply. Export it as .jsonl instead."
        )
    for talk, tools in talks:
        line = {"messages": [as_openai(message) for message in talk]}
        if tools:
            line["tools"] = tools
        yield json.dumps(line, ensure_ascii=False) + "\n"


def _gist(talk: list[Message]) -> list[object]:
    return [
        (m["role"], m["content"], [(c["name"], c["arguments"]) for c in m.get("tool_calls", ())])
        for m in talk
    ]


def offered_tools(request: Fields) -> list[dict[str, object]]:
    found: list[dict[str, object]] = []
    for tool in request.each("tools"):
        tool = tool.sub("function") or tool
        if (schema := tool.get("parameters", "input_schema")) is not None:
            function = {
                "name": tool.text("name"),
                "description": tool.text("description"),
                "parameters": schema,
            }
            found.append({"type": "function", "function": function})
    return found


def as_openai(message: Message) -> dict[str, object]:
    written: dict[str, object] = {"role": message["role"], "content": message["content"]}
    if images := message.get("images"):
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in images]
        written["content"] = [{"type": "text", "text": message["content"]}, *pictures]
    if calls := message.get("tool_calls"):
        written["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": shapes.as_text(call["arguments"])},
            }
            for call in calls
        ]
    if "tool_call_id" in message:
        written["tool_call_id"] = message["tool_call_id"]
    return written
