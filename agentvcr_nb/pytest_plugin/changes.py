"""What an update has changed in a recording: a short diff of its prompts, replies and calls."""

import difflib
import json
from collections.abc import Callable, Iterator

from ..data.step import Step
from ..data.step_kinds import MODEL
from ..formats.values.plain import plain
from ..tape.log import Log
from ..traces.recorded import RecordedRun

_LINES = 24
_WIDTH = 110
_CONVERSATION = ("messages", "input", "contents", "system", "instructions", "systemInstruction", "prompt")


def differs(old: Log, new: Log) -> bool:
    """Whether the new run is anything but the old one, served from end to end."""
    return list(map(old.identity, old.entries)) != list(map(new.identity, new.entries)) or any(
        entry.head.origin in ("live", "reused") for entry in new.entries if not entry.head.entered
    )


def described(old: Log, new: Log, wording: Callable[[str], str], *, is_whole: bool = True) -> str:
    """What a run that is not whole has not come to is no change."""
    live = [e for e in new.entries if e.head.source is None and not e.head.entered]
    models = sum(entry.kind == MODEL for entry in live)
    served = sum(e.head.source is not None and not e.head.entered for e in new.entries)
    lines = [f"{served} served, {models} model calls and {len(live) - models} other calls made"]
    before, after = (list(_story(log, wording)) for log in (old, new))
    changed: list[str] = []
    for tag, i, j, k, m in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if not is_whole and m == len(after):
            j = min(j, i + m - k)
        if tag != "equal":
            changed += [f"- {_cut(line, after[k:m])}" for line in before[i:j]]
            changed += [f"+ {_cut(line, before[i:j])}" for line in after[k:m]]
    if len(changed) > _LINES:
        changed[_LINES:] = [f"... and {len(changed) - _LINES} more lines"]
    if is_whole and not changed:
        changed = ["No text has changed. A call's target has, or a part such as an image."]
    return "\n".join(lines + changed)


def _story(log: Log, wording: Callable[[str], str]) -> Iterator[str]:
    """A line for each thing that is said or done. What a request repeats of an earlier one is left out."""
    told: set[tuple[str, str]] = set()
    for step in RecordedRun(log):
        if step.kind == MODEL:
            new = [pair for pair in dict.fromkeys(_asked(step)) if pair not in told]
            told.update(new)
            new += [("reply", step.text or ""), ("error", step.error or "")]
            new += [("asks for", f"{call['name']}({_json(call['arguments'])})") for call in step.tool_calls]
        elif log.entries[step.index].head.entered:
            new = [(step.kind, step.name)]
        else:
            new = [("call", f"{step.name}({_json(step.input)}) -> {step.error or _json(step.output)}")]
        for label, text in new:
            yield from (f"{label}: {line}" for line in wording(text).splitlines() if line.strip())


def _asked(step: Step) -> Iterator[tuple[str, str]]:
    request = step.input if isinstance(step.input, dict) else {}
    for name, value in request.items():
        if name not in _CONVERSATION or not step.messages:
            listed = value if isinstance(value, list) and name == "tools" else [value]
            yield from ((name, _json(item)) for item in listed)
    for message in step.messages:
        if message["role"] not in ("assistant", "tool"):
            yield message["role"], message["content"]


def _json(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def _alike_for(a: str, b: str) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _cut(line: str, others: list[str]) -> str:
    """A long line is shown from just before the place where it leaves the line that is most like it."""
    shown = "".join(char if char.isprintable() else " " for char in line)
    same = max((_alike_for(line, other) for other in others[:_LINES]), default=0)
    if len(shown) > _WIDTH and same > _WIDTH * 2 // 3:
        shown = f"{shown.partition(': ')[0]}: …{shown[same - _WIDTH // 3 :]}"
    return shown if len(shown) <= _WIDTH else shown[: _WIDTH - 1] + "…"
