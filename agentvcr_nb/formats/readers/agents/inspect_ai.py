"""Inspect AI's logs. A `.json` log is one record. Of an `.eval` log, the header and each sample are."""

from typing import TypeGuard

from ....data.chat import Message, Usage
from ....data.json_values import map_text
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields, error_text
from ...values.times import moment, seconds
from ...values.tokens import usage_of
from .talk import Talk, add_the_rest, message_of, note_reasoning, summed

NAME = "Inspect AI"
_REFERENCES = ("attachment://", "tc://")


def matches(record: Fields) -> bool:
    return _is_header(record) or _is_sample(record)


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    facts, model = reading.facts, None
    for record in records:
        if _is_header(record):
            spec, status = record.sub("eval"), record.word("status")
            facts.id, facts.name = (
                facts.id or spec.text("eval_id", "task_id"),
                facts.name or spec.text("task"),
            )
            facts.error = facts.error or error_text(record.get("error"))
            facts.status = "error" if facts.error or status == "error" else "ok"
            facts.result, model = record.get("results"), spec.text("model") or None
            if status in ("started", "cancelled"):
                doubt("an evaluation that did not finish, so samples may be missing", spec.text("task"))
        for sample in record.each("samples") if _is_header(record) else [record]:
            reading.drafts += _Sample(sample, f"{len(reading.drafts)}/").steps(model)
    if not reading.drafts:
        doubt("evaluations that were logged without their samples", facts.name)
    else:
        _check_totals(reading, [record for record in records if _is_header(record)])
    return reading


def split(records: list[Fields]) -> list[Piece]:
    """Each sample gets a header with none of the totals, which are the whole evaluation's."""
    pieces: list[Piece] = []
    header: list[Fields] = []
    for record in records:
        if _is_header(record):
            header = [Fields({"eval": record.get("eval"), "plan": {}})]
            if record.word("status") in ("started", "cancelled", "error"):
                doubt(
                    "an evaluation that did not finish, so samples may be missing",
                    record.sub("eval").text("task"),
                )
        for sample in record.each("samples") if _is_header(record) else [record]:
            pieces.append(Piece([*header, sample]))
    return pieces or [Piece(records)]


def facts_of(records: list[Fields]) -> Facts:
    spec, sample = records[0].sub("eval"), records[-1]
    if _is_header(sample):
        return Facts()
    error = error_text(sample.get("error"))
    # A sample's id is the same in every evaluation.
    within = [spec.text("eval_id", "task_id"), sample.text("id"), sample.text("epoch")]
    facts = Facts(sample.text("uuid") or ("-".join(within) if all(within) else ""), error=error)
    facts.status = "error" if error else "ok"
    facts.about = {"sample_id": sample.get("id"), "model": spec.get("model")}
    facts.about |= {name: sample.get(name) for name in ("epoch", "target", "metadata")}
    facts.about |= {name: Fields(score).get("value") for name, score in sample.sub("scores").raw.items()}
    return facts


def _check_totals(reading: Reading, headers: list[Fields]) -> None:
    by_model = [header.sub("stats").sub("model_usage").raw for header in headers]
    stated = (
        summed(_usage(Fields(counts)) for used in by_model for counts in used.values()).output_tokens or 0
    )
    found = summed(draft.usage for draft in reading.drafts).output_tokens or 0
    if stated > found:
        reading.notes.append(
            f"The log's header counts {stated:,} output tokens, and its samples have {found:,}. "
            "Some samples, or some tries of them, are not in it."
        )


def _is_header(record: Fields) -> bool:
    return (
        record.sub("eval").has("task") and record.sub("eval").has("model") and record.has("plan", "version")
    )


def _is_sample(record: Fields) -> bool:
    return all(map(record.has, ("id", "epoch", "input", "target"))) and record.has("events", "messages")


class _Sample:
    """The steps of one sample, inside a step that has its input, its answer and its scores."""

    def __init__(self, sample: Fields, key: str) -> None:
        self._sample, self._key = sample, key
        self._attachments = (sample.sub("attachments") or sample.sub("transcript").sub("content")).raw
        pool = sample.sub("events_data").each("messages") or sample.each("message_pool")
        self._pool = [self._message(held) for held in pool]
        self._drafts: list[Draft] = []
        self._spans: dict[str, tuple[str, Draft]] = {}
        """The type of each span, and the step that its events belong to."""
        self._last_span = ""

    def steps(self, model: str | None) -> list[Draft]:
        sample = self._sample
        epoch = f", epoch {sample.text('epoch')}" if sample.count("epoch") != 1 else ""
        whole = Draft("agent", f"sample {sample.text('id')}{epoch}", moment(sample.get("started_at")))
        whole.id, whole.duration_s = self._key, sample.number("total_time")
        whole.input, whole.error = self._whole(sample.get("input")), error_text(sample.get("error"))
        whole.output = self._reply(sample.sub("output"))["content"]
        whole.data = {
            name: self._whole(sample.get(name)) for name in ("id", "epoch", "target", "scores", "metadata")
        }
        for attempt in sample.each("error_retries"):
            doubt("samples that were tried again, whose earlier tries were left out", attempt.get("message"))
        for event in sample.each("events") or sample.sub("transcript").each("events"):
            self._event(event, whole)
        drafts = self._drafts
        if not any(draft.kind == "llm_call" for draft in drafts):
            drafts = self._conversation(whole, model) + drafts
        else:
            drafts = self._with_unlogged_tools()
        total = summed(_usage(Fields(counts)) for counts in sample.sub("model_usage").raw.values())
        if rest := add_the_rest(drafts, total, model):
            rest.parent_id = whole.id
        whole.start = whole.start or next((draft.start for draft in drafts if draft.start), None)
        return [whole, *drafts]

    def _event(self, event: Fields, outer: Draft) -> None:
        kind = event.word("event")
        span = event.text("parent_id" if kind == "span_begin" else "span_id")
        _, above = self._spans.get(span, ("", outer))
        if kind == "span_begin":
            if event.word("type") in ("agent", "scorer"):
                above = self._step("agent", event.text("name"), event, above)
                above.agent = above.name
            self._spans[event.text("id")] = event.word("type"), above
            self._last_span = event.text("id")
        elif kind == "span_end":
            span_type, ended = self._spans.get(event.text("id"), ("", outer))
            if span_type in ("agent", "scorer"):
                ended.duration_s = seconds(ended.start, moment(event.get("timestamp")))
        elif kind == "model":
            self._model(event, above)
        elif kind in ("tool", "subtask"):
            step = self._step(
                "tool_call" if kind == "tool" else "agent", event.text("function", "name"), event, above
            )
            step.input, step.call_id = self._whole(event.get("arguments", "input")), event.text("id")
            step.output = self._whole(event.get("result"))
            if kind == "tool":
                step.output = message_of("tool", step.output)["content"]
            # A tool's span begins just before its event, and holds what the tool does.
            if self._spans.get(self._last_span, ("",))[0] == kind:
                self._spans[self._last_span], self._last_span = (kind, step), ""
            for inner in event.each("events"):  # Before there were spans, events were nested.
                self._event(inner, step)
        elif kind == "score":
            step = self._step("score", event.text("scorer") or above.agent or "score", event, above)
            step.input, step.output = event.get("target"), self._whole(event.get("score"))
        elif kind in ("error", "sample_limit"):
            step = self._step("error", kind, event, above)
            step.error = step.error or event.text("message")

    def _step(self, kind: str, name: str, event: Fields, above: Draft) -> Draft:
        step = Draft(kind, name, moment(event.get("timestamp")), parent_id=above.id, agent=above.agent)
        step.id, step.error = f"{self._key}{len(self._drafts)}", error_text(self._whole(event.get("error")))
        step.duration_s = seconds(step.start, moment(event.get("completed")))
        self._drafts.append(step)
        return step

    def _model(self, event: Fields, above: Draft) -> None:
        output = event.sub("output")
        step = self._step("llm_call", event.text("model"), event, above)
        step.model, step.agent = event.text("model") or None, event.text("role") or step.agent
        step.messages = [self._message(held) for held in event.each("input")]
        for start, end in (held for held in event.items("input_refs") if _is_range(held)):
            step.messages += self._pool[start:end]
            if end > len(self._pool):
                doubt("references to messages that it does not hold", [start, end])
        step.output = said = self._reply(output)
        step.text, step.tool_calls = said["content"], said.get("tool_calls", [])
        step.error = step.error or error_text(output.get("error"))
        step.duration_s = step.duration_s or output.number("time")
        if event.word("cache") != "read":  # A reply from Inspect's own cache cost nothing.
            step.usage, step.cost_usd = _usage(output.sub("usage")), output.sub("usage").number("total_cost")
        for part in _first_choice(output).each("content"):
            if part.word("type") == "reasoning" and not part.flag("redacted"):
                note_reasoning(step, str(self._whole(part.text("reasoning"))))
            elif part.word("type") == "tool_use":  # The provider ran it.
                tool = self._step("tool_call", part.text("name"), part, above)
                tool.input = shapes.arguments(self._whole(part.get("arguments")))
                tool.output, tool.call_id = self._whole(part.get("result")), part.text("id")

    def _with_unlogged_tools(self) -> list[Draft]:
        """An agent behind a bridge runs its own tools, so they show only in the messages."""
        logged = {draft.call_id for draft in self._drafts}
        messages = [message for draft in self._drafts for message in draft.messages]
        messages += map(self._message, self._sample.each("messages"))
        results = {message.get("tool_call_id"): message["content"] for message in messages}
        drafts = []
        for draft in self._drafts:
            drafts.append(draft)
            for call in draft.tool_calls:
                if call["id"] and call["id"] not in logged and call["id"] in results:
                    tool = Draft("tool_call", call["name"], parent_id=draft.parent_id, call_id=call["id"])
                    tool.input, tool.output = call["arguments"], results[call["id"]]
                    drafts.append(tool)
        return drafts

    def _conversation(self, whole: Draft, model: str | None) -> list[Draft]:
        """The first logs have no events."""
        talk = Talk([], parent_id=whole.id)
        for held in self._sample.each("messages"):
            step = talk.add(self._message(held), None, model)
            step.error = error_text(held.get("error", "tool_error"))
            if step.kind == "llm_call" and held.word("source") == "input":
                step.kind, step.name, step.input = "message", "assistant", step.text
        return talk.drafts

    def _reply(self, output: Fields) -> Message:
        return self._message(Fields({**_first_choice(output).raw, "role": "assistant"}))

    def _message(self, given: Fields) -> Message:
        held = Fields(self._whole(given.raw))
        content = held.get("content")
        if isinstance(content, list):
            parts = held.each("content")
            content = [{"type": "image", "url": p.text("image")} for p in parts if p.word("type") == "image"]
            content += [{"type": "text", "text": p.text("text")} for p in parts if p.word("type") == "text"]
        content = content or error_text(held.get("error"))
        message = message_of(held.word("role"), content, held.text("tool_call_id"))
        for call in held.each("tool_calls"):
            named = Fields({**call.without("function"), "name": call.get("function")})
            message.setdefault("tool_calls", []).append(chat.call_of(named))
        return message

    def _whole(self, value: object) -> object:
        """A long text is kept once, as an attachment, and referred to."""
        return map_text(value, self._attached)

    def _attached(self, text: str) -> str:
        if not text.startswith(_REFERENCES):
            return text
        found = self._attachments.get(text.partition("//")[2])
        if not isinstance(found, str):
            doubt("references to attachments that it does not hold", text)
        return found if isinstance(found, str) else text


def _first_choice(output: Fields) -> Fields:
    return next(iter(output.each("choices")), Fields(None)).sub("message")


def _is_range(value: object) -> TypeGuard[list[int]]:
    return isinstance(value, list) and len(value) == 2 and all(type(end) is int for end in value)


def _usage(counts: Fields) -> Usage:
    """Whether the input includes the cache depends on the provider and the version. The total tells."""
    cache = {
        "cache_read_tokens": counts.get("input_tokens_cache_read"),
        "cache_write_tokens": counts.get("input_tokens_cache_write"),
    }
    return usage_of(Fields(counts.raw | cache))
