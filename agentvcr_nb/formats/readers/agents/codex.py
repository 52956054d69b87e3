"""Codex CLI's rollouts, which it keeps under `~/.codex/sessions`."""

import re

from ....data.chat import ToolCall, Usage
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields, error_text
from ...values.times import moment
from ...values.tokens import first_known, known
from .talk import Talk, beyond, note_reasoning

NAME = "Codex CLI"
_LINES = ("session_meta", "turn_context", "response_item", "event_msg")
_OLD_HEADER = {"id", "timestamp", "instructions", "git", "model", "user", "version"}
_NO_STEP = ("ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "compaction_trigger")
_EXIT_CODE = re.compile(r'(?:^Exit code: |^Process exited with code |"metadata":\{"exit_code":)(-?\d+)', re.M)


def matches(record: Fields) -> bool:
    if record.word("type") in _LINES:
        return isinstance(record.get("payload"), dict)
    return _is_old_header(record) or (_is_old_header(record.sub("session")) and record.has("items"))


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    sessions = _sessions(records)
    by_id = {lines[0].sub("payload").text("id"): lines for lines in sessions}
    for number, lines in enumerate(sessions, 1):
        meta = lines[0].sub("payload")
        reading.facts.id = reading.facts.id or meta.text("id")
        agent = meta.text("agent_nickname") or (f"session {number}" if len(sessions) > 1 else None)
        rollout = _Rollout(Talk(reading.drafts, agent), lines)
        copied = _copied(lines, by_id)
        for at, line in enumerate(lines):
            rollout.talk.drafts = [] if at < copied else reading.drafts
            rollout.take(line)
        rollout.end_turn()
    if not reading.drafts:
        doubt("no messages or calls, only lines about the session", records[-1].sub("payload").get("type"))
    return reading


def split(records: list[Fields]) -> list[Piece]:
    """A subagent is part of the session that started it. A fork is a session of its own."""
    pieces = []
    for lines in _sessions(records):
        meta = lines[0].sub("payload")
        pieces.append(Piece(lines, [meta.text("id"), _spawner(meta)]))
    return pieces


def facts_of(records: list[Fields]) -> Facts:
    meta = min((lines[0].sub("payload") for lines in _sessions(records)), key=lambda m: bool(_spawner(m)))
    about = {name: meta.get(name) for name in ("cwd", "cli_version", "forked_from_id")}
    return Facts(meta.text("id"), about=about | {"git_branch": meta.sub("git").get("branch")})


def _spawner(meta: Fields) -> str:
    return meta.sub("source").sub("subagent").sub("thread_spawn").text("parent_thread_id")


def usage_of(counts: Fields) -> Usage:
    names = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
    return Usage(*(counts.count(f"{name}_tokens") for name in names))


def _is_old_header(record: Fields) -> bool:
    return {"id", "timestamp", "instructions"} <= record.raw.keys() <= _OLD_HEADER


def _sessions(records: list[Fields]) -> list[list[Fields]]:
    """The lines of each session in today's form. Early versions wrote a header and then bare items."""
    sessions: list[list[Fields]] = []
    for record in records:
        for line in [record.sub("session"), *record.each("items")] if record.has("session") else [record]:
            if _is_old_header(line):
                line = Fields({"type": "session_meta", "payload": line.raw})
            elif not line.has("payload") and not line.has("record_type"):
                line = Fields({"type": "response_item", "payload": line.raw})
            if not sessions or _starts_another(line, sessions[-1]):
                sessions.append([])
            sessions[-1].append(line)
    return sessions


def _starts_another(line: Fields, session: list[Fields]) -> bool:
    """A fork has its parent's header after its own, and a session may repeat its own."""
    if line.word("type") != "session_meta" or session[-1].word("type") == "session_meta":
        return False
    return line.sub("payload").text("id") != session[0].sub("payload").text("id")


def _copied(lines: list[Fields], sessions: dict[str, list[Fields]]) -> int:
    """How many lines a fork has copied from a parent that is being read too."""
    meta = lines[0].sub("payload")
    parent = sessions.get(meta.text("forked_from_id") or _spawner(meta) or "none")
    if parent is None or parent is lines:
        return 0
    known = set(map(_mark, parent)) - {""}
    return max((at + 1 for at, line in enumerate(lines) if _mark(line) in known), default=0)


def _mark(line: Fields) -> str:
    """What only a copy of this line has in common with it."""
    said = line.sub("payload")
    if totals := said.sub("info").sub("total_token_usage"):
        return shapes.as_text(totals.raw)
    if said.has("call_id") or said.word("type") == "task_complete":
        return said.text("call_id", "turn_id")
    return ""


class _Rollout:
    """Reads one session. Nothing marks a model call but its items and its count of tokens.

    Versions of 2025 wrote the count before the items, and each result right after its call. Later ones write
    the count after the items.
    """

    def __init__(self, talk: Talk, lines: list[Fields]) -> None:
        self.talk = talk
        self._model: str | None = None
        self._uncounted: Draft | None = None
        self._ahead: Usage | None = None
        self._counted_ahead: Draft | None = None
        self._last_count: tuple[str, Usage] | None = None
        self._seen_counts: set[str] = set()
        self._totals = Usage()
        self._turns: list[int] = []
        self._has_counts = any(line.sub("payload").word("type") == "token_count" for line in lines)
        # Events repeat the messages, and are read only where the items have been taken out.
        self._roles = {line.sub("payload").word("role") for line in lines}

    def take(self, line: Fields) -> None:
        kind, said, at = line.word("type"), line.sub("payload"), moment(line.get("timestamp"))
        if kind == "session_meta" and not self.talk.history:
            self._model = said.text("model") or None
            if prompt := said.sub("base_instructions").text("text") or said.text("instructions"):
                self.talk.say("system", prompt, at)
        elif kind == "turn_context":
            self._model = said.text("model") or self._model
        elif kind == "response_item":
            self._item(said, at)
        elif kind == "event_msg":
            self._event(said, at)
        elif kind == "token_usage_record" and said.text("response_id") not in self._seen_counts:
            self._seen_counts |= {said.text("response_id")} - {""}
            self._count(kind, usage_of(said.sub("usage")), at)
        elif kind == "compacted":
            self.end_turn(at, compacts=True)
            kept = chat.messages_of(said.items("replacement_history") or [said.text("message")])
            self.talk.restart([m for m in self.talk.history[:1] if m["role"] == "system"] + kept)
            self._turns = []
            self.talk.step("message", "compaction", at, input=said.text("message"))
        elif said.has("role", "call_id", "usage") and kind != "token_usage_record":
            doubt("lines of an unknown type, which were left out", kind)

    def end_turn(self, at: int | None = None, *, compacts: bool = False) -> None:
        """A count that no items follow is a call of its own, such as the one that compacts the history."""
        if self._ahead:
            call = self.talk.step("llm_call", self._model or "assistant", at, model=self._model)
            call.usage, call.textless = self._ahead, compacts
        self._ahead = self._uncounted = self._counted_ahead = None
        self.talk.end_reply()

    def _item(self, item: Fields, at: int | None) -> None:
        kind, role = item.word("type"), item.word("role")
        if role == "assistant":
            text = chat.text_of(item.get("content"))
            self._speak(at, f"\n\n{text}" if self.talk.reply and self.talk.reply.text else text)
        elif role or kind == "agent_message":
            self.end_turn(at)
            if role == "user":
                self._turns.append(len(self.talk.history))
            self.talk.say(role or "user", item.get("content"), at).agent = (
                item.text("author") or self.talk.agent
            )
        elif kind == "reasoning":
            parts = item.each("summary") + item.each("content")
            note_reasoning(self._speak(at), "\n\n".join(part.text("text") for part in parts))
        elif kind.endswith("_output"):
            tool = self.talk.result(item.text("call_id"), _output(item), at)
            if (code := _EXIT_CODE.search(str(tool.output))) and code[1] != "0":
                tool.error = f"Exit code {code[1]}"
        elif kind.endswith("_call") and item.has("call_id"):
            self.talk.reply = self.talk.reply or self._counted_ahead
            follows_a_result = any(message["role"] == "tool" for message in self.talk.history[-1:])
            if follows_a_result and not self.talk.reply and not self._has_counts:
                doubt("no token counts to mark its model calls, so some are assumed", item.get("call_id"))
            self._speak(at, call=_call(item))
        elif kind.endswith("_call"):
            self._speak(at)
            self.talk.served(_call(item), item.get("result"), at)
        elif kind not in _NO_STEP:
            doubt("items of an unknown type, which were left out", kind or item.raw)

    def _speak(self, at: int | None, text: str = "", call: ToolCall | None = None) -> Draft:
        is_new = self.talk.reply is None
        reply = self.talk.speak(text, [call] if call else [], at, self._model)
        if is_new and self._ahead:
            reply.usage, self._ahead, self._counted_ahead = self._ahead, None, reply
        elif is_new:
            self._uncounted, self._counted_ahead = reply, None
        return reply

    def _event(self, event: Fields, at: int | None) -> None:
        kind = event.word("type")
        if kind == "token_count":
            # The same count comes again with each update of the rate limits.
            info = event.sub("info")
            totals = usage_of(info.sub("total_token_usage"))
            if not known(totals):
                self._count(kind, usage_of(info.sub("last_token_usage") or event), at)
            elif totals != self._totals:
                last = first_known(usage_of(info.sub("last_token_usage")), beyond(totals, [self._totals]))
                self._totals = totals
                self._count(kind, last, at)
        elif kind == "user_message" and "user" not in self._roles:
            self._item(Fields({"role": "user", "content": event.get("message")}), at)
        elif kind == "agent_message" and "assistant" not in self._roles:
            self._item(Fields({"role": "assistant", "content": event.get("message")}), at)
        elif kind == "thread_rolled_back" and (turns := event.count("num_turns")) and self._turns:
            self.talk.restart(self.talk.history[: self._turns[-turns:][0]])
            del self._turns[-turns:]
        elif kind in ("error", "turn_aborted") or (kind == "task_complete" and event.has("error")):
            self.end_turn(at)
            why = error_text(event.get("error")) or event.text("message", "reason")
            self.talk.step("error", kind, at, error=why or "Error")

    def _count(self, source: str, usage: Usage, at: int | None) -> None:
        """Recent versions write each count twice, as a record and as an event."""
        if not usage.input_tokens and not usage.output_tokens:
            return
        last, self._last_count = self._last_count, (source, usage)
        if last and last[0] != source and last[1] == usage:
            self._last_count = None
        elif self._uncounted:
            self._uncounted.usage, self._uncounted = usage, None
            self.talk.end_reply()
        else:
            self.end_turn(at)
            self._ahead = usage


def _call(item: Fields) -> ToolCall:
    name = item.text("name") or item.word("type").removesuffix("_call")
    given = item.get("arguments", "input", "action", "revised_prompt")
    return shapes.tool_call(item.text("call_id", "id"), name, given)


def _output(item: Fields) -> object:
    output = item.get("output", "tools")
    if isinstance(output, dict):
        return Fields(output).get("content", "text") or output
    return output
