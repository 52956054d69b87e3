"""The default script: what a model would say as a refund agent."""

import math
import re
from typing import Any

from ..capture.providers.shapes import obj, parse
from ..model.chat import Message

_APOLOGY = "Sorry, I could not complete the refund."
_NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_LIMIT = re.compile(r"(?<![a-z])limit", re.IGNORECASE)


def refund_agent(messages: list[Message]) -> str | dict[str, Any]:
    """Look the order up, refund as much as the system prompt's limit permits, and say how much."""
    asked = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=None)
    order_id = None if asked is None else _order_id(messages[asked]["content"])
    if asked is None or order_id is None:
        return "Which order should I refund? Please give its number."

    turn = messages[asked + 1 :]
    results = [message["content"] for message in turn if message["role"] == "tool"]
    if not results:
        return _call("lookup_order", order_id=order_id)

    called = [call["name"] for message in turn for call in message.get("tool_calls", [])]
    if "issue_refund" in called or (not called and len(results) > 1):
        refunded = _field(results[-1], "refunded")
        return _APOLOGY if refunded is None else f"Refunded {refunded}"

    amount = _field(results[-1], "amount")
    if amount is None:
        return _APOLOGY
    return _call("issue_refund", order_id=order_id, amount=min([amount, *_limit(messages)]))


def _call(name: str, **arguments: Any) -> dict[str, Any]:
    return {"tool_calls": [{"name": name, "arguments": arguments}]}


def _order_id(text: str) -> str | None:
    found = re.search(r"order\W*(\d+)", text, re.IGNORECASE) or re.search(r"(\d+)", text)
    return found[1] if found else None


def _limit(messages: list[Message]) -> list[float]:
    """The last number after the word "limit" in the system prompt, if there is one."""
    prompt = "\n".join(message["content"] for message in messages if message["role"] == "system")
    word = _LIMIT.search(prompt)
    numbers = _NUMBER.findall(prompt, word.end()) if word else []
    return [_whole(float(number.replace(",", ""))) for number in numbers[-1:]]


def _field(result: str, name: str) -> float | None:
    fields = obj(parse(result))
    value: Any = fields.get(name)
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return _whole(value) if is_number and not fields.get("error") else None


def _whole(number: float) -> float:
    return int(number) if number % 1 == 0 else number
