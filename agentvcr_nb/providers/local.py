"""Reads the messages and the reply of a model that is called as a Python function."""

from typing import Any

from .. import providers
from ..data.chat import Message, Reply


def _conversation(given: dict[str, Any]) -> str | None:
    """The argument that is a list of chat messages."""
    for name, value in given.items():
        if isinstance(value, list) and value and all(isinstance(m, dict) and "role" in m for m in value):
            return name
    return None


def _chat() -> providers.Provider:
    provider = providers.named("openai.chat")
    assert provider
    return provider


def local_messages(given: dict[str, Any]) -> list[Message]:
    if name := _conversation(given):
        return _chat().messages({"messages": given[name]})
    prompt = next(
        (value for key, value in given.items() if isinstance(value, str) and key not in ("model", "system")),
        None,
    )
    said = [("system", given.get("system")), ("user", prompt)]
    return [{"role": role, "content": text} for role, text in said if isinstance(text, str)]


def local_reply(output: Any) -> Reply:
    if isinstance(output, list) and all(isinstance(piece, str) for piece in output):
        output = "".join(output)
    if isinstance(output, dict):
        return _chat().read(output if "choices" in output else {"choices": [{"message": output}]})
    return Reply(output if isinstance(output, str) else "")
