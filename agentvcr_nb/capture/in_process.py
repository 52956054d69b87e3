"""A model that is called as a Python function, which `@vcr.llm` marks."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from ..engine.call import Call, Outcome, Summary
from ..model.chat import Message, Reply
from ..state.compare import brief, clip
from . import providers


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


@dataclass
class LocalModelCall(Call):
    def __post_init__(self) -> None:
        named = self.input.get("model")
        self.model = named if isinstance(named, str) else self.model

    def overridden(self, kind: str, value: Any) -> Self:
        """Where the function has a parameter of that name. `system` also goes into a list of messages."""
        changes = value if kind == "params" else {kind: value}
        open_ended = self.signature and any(
            p.kind is p.VAR_KEYWORD for p in self.signature.parameters.values()
        )
        taken = {k: v for k, v in changes.items() if k in self.input or (open_ended and kind == "params")}
        if kind == "system" and not taken and (name := _conversation(self.input)):
            request = providers.Request("", {"messages": self.input[name]})
            taken = {name: _chat().with_system(request, value).body["messages"]}
        return dataclasses.replace(self, input={**self.input, **taken}) if taken else self

    def summary(self, outcome: Outcome) -> Summary:
        reply = local_reply(outcome.value)
        return Summary(clip(reply.text) or brief(outcome.value), usage=reply.usage)
