"""A model that is called as a Python function, which `@vcr.llm` marks."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from .. import providers
from ..data.chat import Message, Reply, after_the_last_reply
from ..engine import ModelTurn, Outcome, OutcomeSummary
from ..providers.local import chat_provider, conversation_argument, local_messages, local_reply
from ..state.previews import brief, clip


@dataclass
class LocalModelCall(ModelTurn):
    """The call of a function that is a model. Its argument `model`, if it has one, names the model."""

    def __post_init__(self) -> None:
        named = self.input.get("model")
        if isinstance(named, str):
            self.model = named

    def overridden(self, kind: str, value: Any) -> Self:
        """Sets the function's parameter of that name, if any. `system` also goes into a list of messages."""
        if kind == "system_append":
            prompts = [each["content"] for each in self.first_messages() if each["role"] == "system"]
            own = self.input.get("system")
            kind, value = "system", "\n\n".join([*([own] if isinstance(own, str) else prompts[:1]), value])
        if kind == "params":
            takes_any = self._takes_any_keyword()
            changes = {name: given for name, given in value.items() if name in self.input or takes_any}
        elif kind in self.input:
            changes = {kind: value}
        elif kind == "system":
            changes = self._conversation_with(value)
        else:
            changes = {}
        if not changes:
            return self
        return dataclasses.replace(self, input={**self.input, **changes})

    def _takes_any_keyword(self) -> bool:
        if self.signature is None:
            return False
        return any(p.kind is p.VAR_KEYWORD for p in self.signature.parameters.values())

    def _conversation_with(self, system: str) -> dict[str, object]:
        """The argument that holds the messages, with this system prompt. It is empty if there is none."""
        name = conversation_argument(self.input)
        if not name:
            return {}
        request = providers.Request("", {"messages": self.input[name]})
        return {name: chat_provider().with_system(request, system).body["messages"]}

    def first_messages(self) -> list[Message]:
        return local_messages(self.input)

    def last_messages(self) -> list[Message]:
        return after_the_last_reply(local_messages(self.input))

    def reply(self, outcome: Outcome) -> Reply:
        return local_reply(outcome.value)

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        reply = local_reply(outcome.value)
        return OutcomeSummary(clip(reply.text) or brief(outcome.value), usage=reply.usage)
