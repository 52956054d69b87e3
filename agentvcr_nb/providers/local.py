"""Reads the messages and the reply of a model that is called as a Python function."""

from .. import providers
from ..data.chat import Message, Reply


def conversation_argument(given: dict[str, object]) -> str | None:
    """The name of the argument that is a list of chat messages."""
    for name, value in given.items():
        if isinstance(value, list) and value and all(isinstance(m, dict) and "role" in m for m in value):
            return name
    return None


def chat_provider() -> providers.Provider:
    """OpenAI's chat API, whose messages most local models take too."""
    provider = providers.named("openai.chat")
    assert provider
    return provider


def local_messages(given: dict[str, object]) -> list[Message]:
    if name := conversation_argument(given):
        return chat_provider().messages({"messages": given[name]})
    prompt = next(
        (value for key, value in given.items() if isinstance(value, str) and key not in ("model", "system")),
        None,
    )
    said = [("system", given.get("system")), ("user", prompt)]
    return [{"role": role, "content": text} for role, text in said if isinstance(text, str)]


def local_reply(output: object) -> Reply:
    if isinstance(output, list) and all(isinstance(piece, str) for piece in output):
        output = "".join(output)
    if isinstance(output, dict):
        if "choices" in output:
            return chat_provider().read(output)
        return chat_provider().read({"choices": [{"message": output}]})
    return Reply(output if isinstance(output, str) else "")
