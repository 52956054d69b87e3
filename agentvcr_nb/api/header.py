"""A run as a whole: its totals, and why it stopped."""

from typing import Any

from ..data.run import Held
from ..state.previews import brief, brief_arguments, clip
from ..traces.base import ReadableRun
from .run_view import RunView
from .values import cut

_MOST = 20


def head(reader: RunView) -> dict[str, Any]:
    run, steps, held = reader.run, reader.steps, reader.held
    priced = [cost for cost in reader.costs if cost is not None]
    result = run.result if reader.status == "ok" else None
    return {
        "id": run.id,
        "name": run.name and clip(run.name),
        "status": reader.status,
        "version": reader.version,
        "count": len(steps),
        "recorded": len(run),
        "focus": reader.focus(),
        "parent": run.parent,
        "forkedAt": run.forked_at,
        "epoch": reader.epoch,
        "span": max(map(reader.end, range(len(steps))), default=0),
        "duration": run.duration_s,
        "tokens": sum(reader.tokens),
        "cost": sum(priced) if priced else None,
        "unpriced": sum(cost is None for cost, used in zip(reader.costs, reader.tokens, strict=True) if used),
        "errors": sum(step.error is not None for step in steps),
        "kinds": list(dict.fromkeys(step.kind for step in steps))[:_MOST],
        "origins": list(dict.fromkeys(step.origin for step in steps)),
        "agents": list(dict.fromkeys(step.agent for step in steps if step.agent))[:_MOST],
        "result": None if result is None else brief(result, 300),
        "error": run.error and cut(run.error, 1000),
        "divergence": run.divergence and cut(str(run.divergence), 2000),
        "warnings": [cut(warning, 500) for warning in run.warnings[:_MOST]],
        "edits": edit_lines(run),
        "held": held
        and {
            "step": min(held.step, len(steps) - 1),
            "kind": held.kind,
            "call": clip(held.name) if held.kind == "llm_call" else call_line(held.name, held.input),
            "reason": held.reason,
            "why": _why(held),
            "message": cut(held.message, 2000),
        },
    }


def _why(held: Held) -> str:
    """The message's first line, less the call, which the view shows at more length."""
    line = held.message.partition("\n")[0]
    call = f"{held.name}({brief_arguments(held.input) if type(held.input) is dict else ''})."
    return cut(line.partition(call)[2] if call in line else line.partition(").")[2], 1000).strip()


def call_line(name: str, arguments: Any) -> str:
    shown = brief_arguments(arguments, 300) if type(arguments) is dict else brief(arguments, 300)
    return f"{clip(name)}({shown})"


def edit_lines(run: ReadableRun) -> list[dict[str, Any]]:
    return [
        {
            "at": edit.at,
            "target": edit.kind,
            "path": clip(edit.path),
            "before": brief(edit.before),
            "after": brief(edit.after),
        }
        for edit in run.edits[-_MOST:]
    ]
