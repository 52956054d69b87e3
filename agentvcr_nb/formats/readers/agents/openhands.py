"""OpenHands before version 1: actions and observations, bare or as the `history` of an `output.jsonl`."""

from collections.abc import Callable

from ....data.chat import Usage
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece, each_apart
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields
from ...values.times import moment
from ...values.tokens import first_known, known
from .talk import Talk, add_the_rest, beyond, summed

NAME = "OpenHands 0.x"
_SOURCES = ("agent", "user", "environment")
_NO_STEP = ("null", "change_agent_state", "agent_state_changed", "recall", "condensation_request")
_ENDINGS = ("message", "finish", "reject")
_SUMMARY = -1


def matches(record: Fields) -> bool:
    return _is_event(record) or _is_output(record)


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    drafts = reading.drafts
    runs = [record for record in records if _is_output(record)]
    for number, run in enumerate(runs):
        whole = Draft("agent", run.text("instance_id") or "openhands", id=f"run {number}")
        whole.error, whole.output = run.text("error") or None, run.get("test_result", "git_patch")
        model = run.sub("metadata").sub("llm_config").text("model") or None
        inside = _Events(model).read(_history(run))
        listed = summed(map(usage_of, run.sub("metrics").each("token_usages")))
        total = first_known(usage_of(run.sub("metrics").sub("accumulated_token_usage")), listed)
        add_the_rest(inside, total, model)
        whole.cost_usd = run.sub("metrics").number("accumulated_cost") or None
        for draft in inside:
            draft.parent_id = whole.id
        drafts += [whole, *inside]
    # A run that failed before its first event has a line too.
    failed = [record for record in records if record.has("instance_id") and not _is_output(record)]
    drafts += [Draft("agent", run.text("instance_id"), error=run.text("error") or None) for run in failed]
    events = [record for record in records if not _is_output(record) and record not in failed]
    # A session's folder has a file for each event, and `10.json` is listed before `2.json`.
    if len({event.count("id") for event in events}) == len(events):
        events.sort(key=lambda event: event.count("id") or 0)
    drafts += _Events(None).read(events)
    return reading


def split(records: list[Fields]) -> list[Piece]:
    return split_outputs(records, _is_output)


def split_outputs(records: list[Fields], is_output: Callable[[Fields], bool]) -> list[Piece]:
    """Each line of an `output.jsonl` is a run. The files with one event each in a folder are one together."""
    runs, events = [], []
    for record in records:
        if is_output(record) or record.has("instance_id"):
            runs.append(record)
        else:
            events.append(record)
    if not events:
        return each_apart(runs)
    return [*each_apart(runs), Piece(events, ["the folder's events"] if len(records) == 1 else [])]


def facts_of(records: list[Fields]) -> Facts:
    run = records[0]
    if not run.has("instance_id"):
        return Facts()
    about = {name: run.get(name) for name in ("instance_id", "attempt", "report")}
    about["test_result"] = run.sub("test_result").without("git_patch")
    return Facts(name=run.text("instance_id"), about=about)


def usage_of(counts: Fields) -> Usage:
    cached = counts.count("cache_read_tokens", "cache_read_input_tokens")
    written = counts.count("cache_write_tokens", "cache_creation_input_tokens")
    cached = cached or counts.sub("prompt_tokens_details").count("cached_tokens") or cached
    reasoning = (counts.sub("completion_tokens_details") or counts).count("reasoning_tokens")
    sent = counts.count("prompt_tokens")
    # Some versions of LiteLLM leave what was written to the cache out of the prompt's tokens.
    if sent is not None and sent < (cached or 0) + (written or 0):
        sent += written or 0
    return Usage(sent, counts.count("completion_tokens"), cached, written, reasoning)


def _is_event(record: Fields) -> bool:
    is_action = isinstance(record.get("action"), str) and isinstance(record.get("args"), dict)
    is_observation = isinstance(record.get("observation"), str) and isinstance(record.get("extras"), dict)
    return (is_action or is_observation) and (record.word("source") in _SOURCES or record.has("message"))


def _is_output(record: Fields) -> bool:
    return record.has("history") and any(map(_is_event, _history(record)[:5]))


def _history(record: Fields) -> list[Fields]:
    """Early versions list pairs of an action and its observation."""
    pairs = (held if isinstance(held, list) else [held] for held in record.items("history"))
    events = [Fields(event) for pair in pairs for event in pair]
    if record.has("instruction") and record.has("metrics"):
        return [event if event.has("source") else _nested(event) for event in events]
    return events


def _nested(event: Fields) -> Fields:
    """The first issue resolver wrote an event's own fields, and not who it came from."""
    is_the_users = event.word("action") == "message" and not event.flag("wait_for_response")
    inner = {"args": event.without("action"), "extras": event.without("observation", "content")}
    return Fields({**inner, **event.raw, "source": "user" if is_the_users else "agent"})


class _Events:
    """Each action of a reply repeats that reply, and so does each observation."""

    def __init__(self, model: str | None) -> None:
        self._talk, self._model = Talk([]), model
        self._causes: dict[str, str] = {}
        self._last_call = ""
        self._origins: list[int | None] = []
        """For each message of the history, the id of its event, or `_SUMMARY`."""
        self._response: object = None
        self._spent, self._paid = Usage(), 0.0

    def read(self, events: list[Fields]) -> list[Draft]:
        for event in events:
            kind, at = event.word("action", "observation"), moment(event.get("timestamp"))
            if kind == "agent_state_changed" and event.sub("extras").word("agent_state") == "error":
                self._talk.step("error", "error", at, error=event.sub("extras").text("reason") or "Error")
            elif kind == "recall" and event.has("observation"):
                self._talk.step("retrieval", kind, at, output=event.get("extras"))
            elif kind in _NO_STEP:
                continue
            elif event.has("action"):
                self._action(event, kind, at)
            elif event.has("observation"):
                self._observation(event, kind, at)
            else:
                doubt("events that are neither actions nor observations, which were left out", event.raw)
            self._origins += [event.count("id")] * (len(self._talk.history) - len(self._origins))
        return self._talk.drafts

    def _condense(self, args: Fields) -> None:
        """A summary stands where the forgotten events began, and takes the place of the summary before."""
        first, last = args.count("forgotten_events_start_id"), args.count("forgotten_events_end_id")
        listed, summary = args.items("forgotten_event_ids"), args.text("summary")
        span = range(0) if first is None or last is None else range(first, last + 1)
        held = list(zip(self._origins, self._talk.history, strict=True))
        gone = {at for at, (i, _) in enumerate(held) if i is not None and (i in span or i in listed)}
        if summary and _SUMMARY in self._origins:
            gone.add(self._origins.index(_SUMMARY))
        kept = [pair for at, pair in enumerate(held) if at not in gone]
        if summary:
            kept.insert(min(gone, default=len(kept)), (_SUMMARY, shapes.message("user", summary)))
        self._origins = [origin for origin, _ in kept]
        self._talk.restart(message for _, message in kept)

    def _action(self, event: Fields, kind: str, at: int | None) -> None:
        talk, args, metadata = self._talk, event.sub("args"), event.sub("tool_call_metadata")
        is_the_agents = event.word("source") not in ("user", "environment")
        if event.word("source") not in _SOURCES:
            doubt("actions of an unknown source, which were read as the agent's", event.get("source"))
        if kind == "system" or (kind == "message" and not is_the_agents):
            pictures = [{"type": "image_url", "image_url": url} for url in args.items("image_urls")]
            text = {"type": "text", "text": args.text("content") or event.text("message")}
            talk.say("system" if kind == "system" else "user", [text, *pictures], at)
            return
        if kind == "condensation":
            talk.step("message", "compaction", at, input=args.text("summary"), data=args.without("summary"))
            self._condense(args)
            return
        call_id = metadata.text("tool_call_id") or f"event {event.text('id') or len(talk.drafts)}"
        call = shapes.tool_call(call_id, metadata.text("function_name") or kind, args.without("thought"))
        self._causes[event.text("id")] = self._last_call = call_id
        if not is_the_agents:
            talk.tools[call_id] = talk.served(call, None, at)
            talk.tools[call_id].agent = event.word("source")
            return
        response = metadata.sub("model_response")
        if response and response.raw == self._response:
            return
        self._response = response.raw
        talk.end_reply()
        if response:
            said = chat.reply_of(response.raw)
            reply = talk.speak(said.text, said.tool_calls or [call], at, said.model or self._model)
        else:
            calls = [] if kind in _ENDINGS and not metadata else [call]
            reply = talk.speak(args.text("thought", "content", "final_thought"), calls, at, self._model)
            if kind == "message":
                talk.extend(reply, "" if reply.text else event.text("message"), [], at)
        self._count(reply, usage_of(response.sub("usage")), event.sub("llm_metrics"))

    def _count(self, reply: Draft, own: Usage, metrics: Fields) -> None:
        """A reply with no tool call has only the running totals."""
        totals = metrics.sub("accumulated_token_usage")
        reply.usage = own if known(own) else beyond(usage_of(totals), [self._spent])
        reply.model = reply.model or totals.text("model").removeprefix("default") or None
        self._spent = usage_of(totals) if totals else self._spent
        if paid := metrics.number("accumulated_cost"):
            reply.cost_usd, self._paid = max(paid - self._paid, 0), paid

    def _observation(self, event: Fields, kind: str, at: int | None) -> None:
        talk, extras = self._talk, event.sub("extras")
        call_id = event.sub("tool_call_metadata").text("tool_call_id")
        call_id = call_id or self._causes.get(event.text("cause"), self._last_call)
        text = extras.text("formatted_output_and_error") or event.text("content") or event.text("message")
        code = (extras.sub("metadata") or extras).count("exit_code")
        failed = kind in ("error", "user_rejected") or extras.get("error") is True
        tool = talk.tools.get(call_id)
        if tool is None or tool.output is not None:
            draft = talk.say("user", text, at)
            draft.name, draft.error = kind, text if failed else None
            return
        text = event.text("content") if kind.startswith("run") else text
        if tool.agent:
            tool.output = text
        else:
            talk.result(call_id, text, at, failed=failed)
        tool.error = tool.error or (f"Exit code {code}" if code else None)
