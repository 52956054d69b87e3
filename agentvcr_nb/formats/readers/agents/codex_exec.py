"""What `codex exec --json` prints. It has no prompt, no times and no model, and counts tokens by the turn."""

from ....data.chat import Usage
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece, by_id
from ...values.doubts import doubt
from ...values.fields import Fields, error_text
from ...values.tokens import known
from .codex import usage_of
from .talk import Talk, beyond, note_reasoning

NAME = "codex exec --json"
_RESULTS = ("aggregated_output", "formatted_output", "stdout", "result", "agents_states")
_HEADINGS = ("id", "type", "item_type", "call_id", "status", "exit_code", "error", *_RESULTS)
_TOOLS = ("command_execution", "file_change", "web_search", "todo_list", "exec_command", "patch_apply")


def matches(record: Fields) -> bool:
    kind = record.word("type")
    if kind in ("item.started", "item.completed"):
        return _kind(record.sub("item")) in (*_TOOLS, "agent_message", "reasoning", "mcp_tool_call")
    is_old = record.has("id") and record.sub("msg").word("type") in ("task_started", "exec_command_begin")
    return is_old or (kind == "thread.started" and record.has("thread_id"))


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    talk, turn = Talk(reading.drafts), None
    thread, totals = "", dict[str, Usage]()
    if any(record.has("msg") for record in records):
        _old_events(talk, records)
        return reading
    for record in records:
        kind = record.word("type")
        if kind in ("thread.started", "session.created"):
            earlier, thread = thread, record.text("thread_id", "session_id")
            if thread != earlier:
                talk.restart([])
            reading.facts.id = reading.facts.id or thread
        elif kind == "turn.started":
            turn = _turn(talk)
        elif kind in ("turn.completed", "turn.failed"):
            turn = turn or _turn(talk)
            turn.error = error_text(record.get("error"))
            turn.output = talk.reply.text if talk.reply else None
            if record.has("usage"):
                # A thread that is resumed goes on counting.
                total = usage_of(record.sub("usage"))
                turn.usage, totals[thread] = beyond(total, [totals.get(thread, Usage())]), total
                turn.usage = total if turn.usage == Usage() else turn.usage
            talk.parent_id, turn = "", None
        elif kind.startswith("item.") and record.has("item"):
            item = record.sub("item")
            # Each process numbers its items from zero.
            _item(talk, item, _kind(item), f"{talk.parent_id}{item.text('id')}", kind == "item.completed")
        elif kind == "error":
            talk.step("error", "error", None, error=record.text("message") or "Error")
        elif not kind.endswith("delta"):
            doubt("events of an unknown type, which were left out", kind or record.raw)
    if any(draft.tool_calls and not draft.text for draft in reading.drafts):
        reading.notes.append(
            "codex exec --json does not mark its model calls. One is assumed after each result, which is too "
            "many where the model asked for several tools at once. The rollout in ~/.codex/sessions has them."
        )
    return reading


def split(records: list[Fields]) -> list[Piece]:
    return by_id(records, lambda record: record.text("thread_id", "session_id"))


def _kind(item: Fields) -> str:
    return item.word("type", "item_type")


def _turn(talk: Talk) -> Draft:
    talk.end_reply()
    talk.parent_id = ""
    turn = talk.step("agent", "turn", None)
    turn.id = talk.parent_id = f"turn{len(talk.drafts)}/"
    return turn


def _item(talk: Talk, item: Fields, kind: str, call_id: str, is_done: bool) -> None:
    if kind in _TOOLS or kind.endswith("tool_call"):
        _tool(talk, item, kind, call_id, is_done)
    elif not is_done:
        return
    elif kind in ("agent_message", "assistant_message", "plan"):
        if talk.reply and (talk.reply.text or talk.reply.tool_calls):
            talk.end_reply()
        talk.speak(item.text("text", "message"))
    elif kind in ("reasoning", "agent_reasoning"):
        note_reasoning(talk.speak(), item.text("text"))
    elif kind == "error":
        talk.step("message", "warning", None, input=item.text("message"))
    else:
        doubt("items of an unknown type, which were left out", kind)


def _tool(talk: Talk, item: Fields, kind: str, call_id: str, is_done: bool) -> None:
    target = item.sub("invocation") or item
    arguments = target.get("arguments") if target.has("arguments") else item.without(*_HEADINGS)
    if call_id not in talk.tools:
        talk.speak(calls=[shapes.tool_call(call_id, target.text("tool") or kind, arguments)])
    elif kind == "web_search":  # Its query is known only at its end.
        talk.tools[call_id].input = arguments
    # The list of things to do stays open until the turn ends, and its call has long returned by then.
    if (is_done or kind == "todo_list") and not talk.is_answered(call_id):
        output = item.get(*_RESULTS)
        output = item.sub("result").get("content") or output
        tool = talk.result(call_id, item.text("status") if output is None else output)
        code = None if item.count("exit_code") == 0 else item.get("exit_code")
        status = item.word("status")
        if code or status in ("failed", "declined"):
            tool.error = error_text(item.get("error")) or (f"Exit code {code}" if code else status)


def _old_events(talk: Talk, records: list[Fields]) -> None:
    """Until late 2025 it printed its settings, the prompt and its inner events. A count ends each reply."""
    model, spent = records[0].text("model") or None, Usage()
    has_counts = any(record.sub("msg").word("type") == "token_count" for record in records)
    uncounted = None
    for record in records:
        event = record.sub("msg")
        kind, info = event.word("type"), event.sub("info")
        stem, _, phase = kind.rpartition("_")
        if record.has("prompt"):
            talk.say("user", record.get("prompt"))
        elif phase in ("begin", "end"):
            talk.reply = talk.reply or uncounted
            _item(talk, event, stem, event.text("call_id"), phase == "end")
        elif kind in ("agent_message", "agent_reasoning"):
            _item(talk, event, kind, "", True)
        elif kind == "error":
            talk.step("error", "error", None, error=event.text("message") or "Error")
        elif kind == "token_count":
            total = usage_of(info.sub("total_token_usage"))
            usage = beyond(total, [spent]) if known(total) else usage_of(event)
            if known(usage):
                (uncounted or talk.speak()).usage = usage
                talk.end_reply()
                spent, uncounted = total, None
        if talk.reply:
            talk.reply.model, talk.reply.name = model, model or talk.reply.name
            uncounted = talk.reply if has_counts else None
