"""A model step of an imported run: how a local request differs from it, and the reply that it gives."""

import re
from collections.abc import Callable
from typing import Any

from ... import providers
from ...capture.http.calls import ModelCall
from ...data.chat import Message
from ...data.json_values import map_text
from ...data.step import Step
from ...engine.call import Call, Outcome
from ...formats.masked import masked_value
from ...formats.writers.messages import as_openai
from ...providers.local import local_messages
from .calls import exception, is_exact, parsed, status_in, unlike

_STATUS = re.compile(r"(?:HTTP|Error code:|status(?:[ _]code)?[:=]?) ?([45]\d\d)\b")


def fits(step: Step, call: Call) -> bool:
    """Vectors answer no chat, and text no call for vectors. Only our own exports keep vectors."""
    if isinstance(call, ModelCall) and not call.provider.writes_text:
        return step.name == call.name and is_exact(step) and step.input == masked_value(call.input)
    return writes_text(step)


def writes_text(step: Step) -> bool:
    if provider := providers.named(step.name):
        return provider.writes_text
    return bool(step.text or step.tool_calls) or "embed" not in f"{step.name} {step.model}".lower()


def has_reply(step: Step) -> bool:
    if step.error or step.text or step.tool_calls:
        return True
    return step.output is not None and (step.text is not None or is_exact(step))


def difference(step: Step, call: Call) -> str | None:
    """The first path at which the request is not the file's, as far as the file has the request."""
    then: dict[str, Any] = {}
    now: dict[str, Any] = {}
    if seen := step.messages:
        asked = (
            call.provider.messages(call.input) if isinstance(call, ModelCall) else local_messages(call.input)
        )
        then["messages"], now["messages"] = _gist(seen), _gist(asked)
    if step.model and call.model and call.model not in step.model:  # a reply names the model with its date
        then["model"], now["model"] = step.model, call.model
    if is_exact(step) and step.name == call.name and isinstance(body := step.input, dict):
        for side, fields in ((then, body), (now, call.input)):
            side |= {name: value for name, value in fields.items() if name not in _CONVERSATION}
    change = next(unlike(masked_value(then), masked_value(now)), None)
    return change.path if change else None


_CONVERSATION = ("messages", "input", "contents")


def _gist(messages: list[Message]) -> list[dict[str, object]]:
    """Without ids, and without the spacing of JSON, which tracers do not keep."""
    return [
        {
            "role": message["role"],
            "content": parsed(message["content"]) if message["role"] == "tool" else message["content"],
            "tool_calls": [[call["name"], call["arguments"]] for call in message.get("tool_calls", ())],
        }
        for message in messages
    ]


def reply(step: Step, call: Call, reveal: Callable[[str], str]) -> Any:
    """An exception is to be raised."""

    def fresh(value: object) -> Any:
        return map_text(masked_value(value), reveal)

    if step.error:
        named = _STATUS.search(step.error)
        status = status_in(step.data.get("status")) or (int(named[1]) if named else 0)
        if status < 400 or not isinstance(call, ModelCall):
            return exception(fresh(step.error), call)
        # From a status, the SDK makes the exception that the agent's handlers expect.
        body = step.output if is_exact(step) else None
        return Outcome(fresh(body or {"error": {"message": step.error}}), data={"status": status})
    own = is_exact(step) and step.name == call.name
    if own and not (isinstance(call, ModelCall) and call.provider.writes_text):
        return fresh(step.output)
    text, calls = fresh([step.text or "", step.tool_calls])
    if isinstance(call, ModelCall):
        return {"text": text, "tool_calls": calls}
    said = as_openai({"role": "assistant", "content": text, "tool_calls": calls})
    return said if calls else text
