"""Writes OTLP JSON in OpenTelemetry's GenAI conventions. `spans.py` reads it."""

import hashlib
import json
from collections.abc import Iterator, Mapping

from ...data.chat import Message
from ...data.step import Step
from ...providers.shapes import as_text
from ...traces.base import ReadableRun
from ..values.times import microseconds
from . import jsonl

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2
_OPERATIONS = {"llm_call": "chat", "tool_call": "execute_tool", "agent": "invoke_agent"}
_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "gcp.gen_ai", "bedrock": "aws.bedrock"}


def write(run: ReadableRun) -> Iterator[str]:
    about = {"service.name": run.name or "agentvcr", "agentvcr.run": _json(jsonl.run_record(run))}
    yield '{"resourceSpans": [{"resource": ' + _json({"attributes": _attributes(about)})
    yield ', "scopeSpans": [{"scope": {"name": "agentvcr_nb"}, "spans": ['
    for step, cost in jsonl.with_costs(run):
        if step.index > 0:
            yield ", "
        yield _json(_span(run.id, step, cost))
    yield "]}]}]}\n"


def _span(run: str, step: Step, cost: float | None) -> dict[str, object]:
    operation = _OPERATIONS.get(step.kind)
    subject = step.model if step.kind == "llm_call" else step.name
    own = jsonl.step_record(step, cost)
    found: dict[str, object] = {"gen_ai.operation.name": operation, "gen_ai.agent.name": step.agent}
    if step.kind == "llm_call":
        found |= _model_call(step)
    elif step.kind == "tool_call":
        found |= {"gen_ai.tool.name": step.name, "gen_ai.tool.call.id": step.data.get("tool_call_id")}
        for name, value in (("arguments", step.input), ("result", step.output)):
            found[f"gen_ai.tool.call.{name}"] = None if value is None else as_text(value)
    if step.error:
        kind = step.error.partition(":")[0]
        found["error.type"] = kind if kind.replace(".", "").isidentifier() else "_OTHER"
    start = microseconds(step.timestamp) * 1000 if step.timestamp else 0
    return {
        "traceId": _id(run, 16),
        "spanId": _id(f"{run}/{step.index}", 8),
        **({} if step.parent is None else {"parentSpanId": _id(f"{run}/{step.parent}", 8)}),
        "name": " ".join(filter(None, (operation, subject))) or step.kind,
        "kind": _CLIENT if step.kind in ("llm_call", "http_call") else _INTERNAL,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(min(start + round((step.duration_s or 0) * 1e9), 2**63)),
        "attributes": _attributes(found | {"agentvcr.step": _json(own)}),
        "status": {"code": _ERROR, "message": step.error} if step.error else {},
    }


def _model_call(step: Step) -> dict[str, object]:
    reply: Message = {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}
    finish = "stop"
    if step.error:
        finish = "error"
    elif step.tool_calls:
        finish = "tool_call"
    said = None if step.text is None else _json([{**_message(reply), "finish_reason": finish}])
    return {
        "gen_ai.provider.name": _PROVIDERS.get(step.name.partition(".")[0]),
        "gen_ai.request.model": step.model,
        "gen_ai.response.model": step.model,
        "gen_ai.response.time_to_first_chunk": step.first_token_s,
        "gen_ai.usage.input_tokens": step.usage.input_tokens,
        "gen_ai.usage.output_tokens": step.usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": step.usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": step.usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": step.usage.reasoning_tokens,
        "gen_ai.input.messages": _json([_message(message) for message in step.messages]),
        "gen_ai.output.messages": said,
    }


def _message(message: Message) -> dict[str, object]:
    parts: list[dict[str, object]] = []
    if message["role"] == "tool":
        answer = {"id": message.get("tool_call_id"), "response": message["content"]}
        parts.append({"type": "tool_call_response", **answer})
    elif message["content"]:
        parts.append({"type": "text", "content": message["content"]})
    parts += [{"type": "uri", "modality": "image", "uri": url} for url in message.get("images", ())]
    parts += [{"type": "tool_call", **call} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}


def _attributes(values: Mapping[str, object]) -> list[dict[str, object]]:
    return [{"key": key, "value": _value(value)} for key, value in values.items() if value is not None]


def _value(value: object) -> dict[str, object]:
    if isinstance(value, float):
        return {"doubleValue": value}
    return {"intValue" if type(value) is int else "stringValue": str(value)}


def _id(name: str, size: int) -> str:
    return hashlib.sha256(name.encode()).digest()[:size].hex()


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
