"""A model that is called as a Python function, which `@vcr.llm` marks."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from .. import providers
from ..engine import (
    Call,
    Outcome,
    OutcomeSummary,
)
from ..providers.local import _chat, _conversation, local_reply
from ..state.previews import brief, clip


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

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        reply = local_reply(outcome.value)
        return OutcomeSummary(clip(reply.text) or brief(outcome.value), usage=reply.usage)
