"""The default script: what a model would say as a refund agent."""

import math
import re
from collections.abc import Sequence

from ..data.chat import Message
from ._dialects import call, is_result, results, say

_APOLOGY = "Sorry, I could not complete the refund."
_LOOKUP, _REFUND = "lookup_order", "issue_refund"
_ORDER = re.compile(r"order(?:[ _]?(?:id|number|no))?\W{0,5}(\d+)", re.IGNORECASE)
_LIMIT = re.compile(
    r"(?<![a-z])limit(?!ed|ation)[^\d\n]{0,40}(\d+(?:,\d{3}(?!\d))*(?:\.\d+)?)", re.IGNORECASE
)


def refund_agent(messages: list[Message], tools: Sequence[str] = ()) -> str | dict[str, object]:
    """Look the order up, refund as much as the prompt's limit permits, and say how much."""
    request = _request(messages)
    if request is None:
        return say("Which order should I refund? Please give its number.", messages, tools)
    asked, order_id = request
    turn = messages[asked + 1 :]
    seen = results(turn)
    if not seen:
        return call(_LOOKUP, {"order_id": order_id}, messages, tools)

    called = [made["name"] for message in turn for made in message.get("tool_calls", [])]
    if any(name.endswith(_REFUND) for name in called) or (not called and len(seen) > 1):
        refunded = _field(seen[-1], "refunded")
        if refunded is None:
            return say(_APOLOGY, messages, tools)
        return say(f"Refunded {refunded}", messages, tools)

    amount = _field(seen[-1], "amount")
    if amount is None:
        return say(_APOLOGY, messages, tools)
    return call(_REFUND, {"order_id": order_id, "amount": min([amount, *_limit(messages)])}, messages, tools)


def _is_prompt(message: Message, role: str) -> bool:
    return message["role"] == role and not is_result(message)


def _request(messages: list[Message]) -> tuple[int, str] | None:
    """The last message that names an order. Frameworks add user messages of their own after it."""
    asked = [index for index, message in enumerate(messages) if _is_prompt(message, "user")]
    for index in reversed(asked):
        text = messages[index]["content"]
        found = _ORDER.search(text)
        # A bare number is an order's only in a short message, such as the answer to "Which order?".
        if not found and len(text) < 80:
            found = re.search(r"(\d+)", text)
        if found:
            return index, found[1]
    return None


def _limit(messages: list[Message]) -> list[float]:
    """The number after the last "limit" in the system prompt, or failing that in the user's messages."""
    for role in ("system", "user"):
        prompt = "\n".join(message["content"] for message in messages if _is_prompt(message, role))
        if numbers := _LIMIT.findall(prompt):
            return [_whole(float(numbers[-1].replace(",", "")))]
    return []


def _field(result: str, name: str) -> float | None:
    """A number in a tool's result, which may be JSON, JSON inside JSON or a Python repr."""
    is_set = r"""\b{}\\*["']?\s*[:=]\s*"""
    if re.search(is_set.format("error") + r"""(?!\s|null|None|[fF]alse|""|'')""", result):
        return None
    found = re.search(is_set.format(name) + r"(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)", result)
    if not found or not math.isfinite(float(found[1])):
        return None
    return _whole(float(found[1]))


def _whole(number: float) -> float:
    return int(number) if number % 1 == 0 else number
