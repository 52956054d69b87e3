"""A recording's entries as `Step` objects, and their payloads."""

from datetime import UTC, datetime
from typing import Any, Literal

from .. import providers
from ..data.chat import Message, Reply
from ..data.footprint import Footprint
from ..data.json_values import JsonObject, map_text
from ..data.step import Part, Payloads, Step
from ..data.step_kinds import MODEL
from ..providers.histories import Histories
from ..providers.local import local_messages, local_reply
from ..secrets.vault import vault
from ..tape.log import Entry, Log, reports_damage
from .roles import RecordedRoles


class RecordedPayloads(Payloads):
    """Makes the steps of one log, and reads their payloads from it."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._histories = Histories()
        self._roles = RecordedRoles(log)

    def step(self, entry: Entry) -> Step:
        head, end = entry.head, entry.end
        return Step(
            head.index,
            head.kind,
            head.name,
            datetime.fromtimestamp(head.time, UTC),
            None if entry.ended is None else end.elapsed,
            head.origin,
            self,
            parent=head.parent,
            agent=head.agent,
            turn=head.turn,
            lane="main" if head.slot is None else f"worker {head.slot}",
            error=end.error,
            model=head.model or end.model,
            usage=entry.usage,
            first_token_s=end.first_token_s,
            effect=head.effect,
            _only_read=end.touched == "reads",
            _bill=end.bill,
        )

    @reports_damage
    def role(self, index: int) -> str | None:
        return self._roles.of_step(index)

    @reports_damage
    def touched(self, index: int) -> Footprint:
        touches = self.log.outcome_body(self.log.entry(index)).touched
        kinds = (
            ("read", "exists", "read state"),
            ("write", "write state"),
            ("command",),
            ("host",),
            ("statement",),
        )
        return Footprint(*(tuple(dict.fromkeys(t.what for t in touches if t.how in hows)) for hows in kinds))

    @reports_damage
    def payload(self, index: int, part: Part) -> Any:
        entry = self.log.entry(index)
        match part:
            case "input":
                return self.log.input(entry)
            case "output":
                return self._output(entry)
            case "data":
                return self._data(entry)
            case "preview":
                return self.log.preview(entry.started), self.log.preview(entry.ended)
            case "messages":
                return self._messages(entry)
            case "text":
                return self._reply(entry).text if entry.kind == MODEL else None
            case "tool_calls":
                return self._reply(entry).tool_calls if entry.kind == MODEL else []

    @reports_damage
    def shared(self, index: int, part: Literal["input", "messages"]) -> Any:
        log = self.log
        entry = log.entry(index)
        provider = providers.named(entry.name) if entry.kind == MODEL else None
        if provider is None or log.call_body(entry).request is None:
            return self.payload(index, part)
        with log.lock:
            request = log.request(entry)
            return request if part == "input" else self._histories.messages(provider, request)

    def _output(self, entry: Entry) -> Any:
        log = self.log
        if entry.ended is None:
            arriving = log.arriving.get(entry.index)
            return arriving and map_text(arriving(), vault.mask)
        body = log.outcome_body(entry)
        value = log.look(body.out)
        return value[0] if body.data.get("_returns") else value

    def _data(self, entry: Entry) -> JsonObject:
        data = {
            **self.log.call_body(entry).data,
            **self.log.outcome_body(entry).data,
        }
        if "headers" in data:
            data["headers"] = dict(data["headers"])
        marks = {"changed": entry.head.changed, "allowed_by": entry.head.allowed_by}
        data.update({name: mark for name, mark in marks.items() if mark})
        return {name: value for name, value in data.items() if not name.startswith("_")}

    def _messages(self, entry: Entry) -> list[Message]:
        if entry.kind != MODEL:
            return []
        provider = providers.named(entry.name)
        return provider.messages(self.log.input(entry)) if provider else local_messages(self.log.input(entry))

    def _reply(self, entry: Entry) -> Reply:
        provider, output = providers.named(entry.name), self._output(entry)
        if provider is None:
            return local_reply(output)
        return provider.read(output if isinstance(output, dict) else {})
