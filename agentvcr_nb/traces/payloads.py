"""A recording's entries as `Step` objects, and their payloads."""

from datetime import UTC, datetime
from typing import Any

from .. import providers
from ..data.chat import Reply, Usage
from ..data.json_values import map_text
from ..data.step import Step
from ..data.step_kinds import MODEL
from ..providers.histories import Histories
from ..providers.local import local_messages, local_reply
from ..secrets.vault import vault
from ..tape.log import Entry, Log


class RecordedPayloads:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._histories = Histories()

    def step(self, entry: Entry) -> Step:
        head, end = entry.head, entry.end
        return Step(
            entry.index,
            entry.kind,
            entry.name,
            datetime.fromtimestamp(head["t"], UTC),
            end.get("d"),
            head.get("origin", "live"),
            self,
            parent=entry.parent,
            agent=head.get("agent"),
            turn=head.get("turn"),
            lane=f"worker {head['slot']}" if "slot" in head else "main",
            error=end.get("error"),
            model=head.get("model") or end.get("model"),
            usage=Usage(*end.get("usage", ())),
            first_token_s=end.get("first"),
            effect=bool(head.get("effect")),
        )

    def payload(self, index: int, part: str) -> Any:
        return getattr(self, f"_{part}")(self._log.entry(index))

    def shared(self, index: int, part: str) -> Any:
        log = self._log
        entry = log.entry(index)
        provider = providers.named(entry.name) if entry.kind == MODEL else None
        if provider is None or "request" not in log.body(entry.started):
            return self.payload(index, part)
        with log.lock:
            request = log.request(entry)
            return request if part == "input" else self._histories.messages(provider, request)

    def _input(self, entry: Entry) -> Any:
        return self._log.input(entry)

    def _output(self, entry: Entry) -> Any:
        log = self._log
        if entry.ended is None:
            arriving = log.arriving.get(entry.index)
            return arriving and map_text(arriving(), vault.mask)
        body = log.body(entry.ended)
        value = log.look(body["out"], body["out"][0])
        return value[0] if body.get("data", {}).get("_returns") else value

    def _preview(self, entry: Entry) -> tuple[str, str]:
        return self._log.preview(entry.started), self._log.preview(entry.ended)

    def _data(self, entry: Entry) -> dict[str, Any]:
        data = {
            **self._log.body(entry.started).get("data", {}),
            **self._log.body(entry.ended).get("data", {}),
        }
        if "headers" in data:
            data["headers"] = dict(data["headers"])
        marks = {"changed": entry.head.get("changed"), "allowed_by": entry.head.get("leave")}
        data.update({name: mark for name, mark in marks.items() if mark})
        return {name: value for name, value in data.items() if not name.startswith("_")}

    def _messages(self, entry: Entry) -> list[Any]:
        if entry.kind != MODEL:
            return []
        provider = providers.named(entry.name)
        return provider.messages(self._input(entry)) if provider else local_messages(self._input(entry))

    def _reply(self, entry: Entry) -> Reply:
        provider, output = providers.named(entry.name), self._output(entry)
        return provider.read(output if isinstance(output, dict) else {}) if provider else local_reply(output)

    def _text(self, entry: Entry) -> str | None:
        return self._reply(entry).text if entry.kind == MODEL else None

    def _tool_calls(self, entry: Entry) -> list[Any]:
        return self._reply(entry).tool_calls if entry.kind == MODEL else []
