"""Writes Chrome's trace events, which Perfetto and speedscope open."""

import json
from collections.abc import Iterator

from ...data.step import Step
from ...errors import VCRError
from ...traces.base import ReadableRun
from ..values.times import microseconds


def write(run: ReadableRun) -> Iterator[str]:
    timed = sorted((microseconds(s.timestamp), s.index) for s in run if s.timestamp)
    if len(run) and not timed:
        raise VCRError("This run has no times, and a Chrome trace needs them. Export it as .jsonl instead.")
    yield '{"displayTimeUnit": "ms", "traceEvents": [\n'
    yield json.dumps({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": run.name or run.id}})
    tracks = _Tracks()
    for start, index in timed:
        step = run[index]
        at, length = start - timed[0][0], round((step.duration_s or 0) * 1e6)
        known = len(tracks.open)
        track = tracks.place(step, at, at + length)
        if track == known:
            named = {"name": step.agent or step.lane}
            yield ",\n" + json.dumps(
                {"ph": "M", "pid": 1, "tid": track + 1, "name": "thread_name", "args": named}
            )
        shape = {"ph": "i", "s": "t"} if step.duration_s is None else {"ph": "X", "dur": length}
        asked, answered = step.preview
        details = {
            "step": index,
            "input": asked,
            "output": answered,
            "error": step.error,
            "model": step.model,
        }
        details |= {"input_tokens": step.usage.input_tokens, "output_tokens": step.usage.output_tokens}
        event = {"name": step.name, "cat": step.kind, "ts": at, **shape, "pid": 1, "tid": track + 1}
        yield ",\n" + json.dumps({**event, "args": {k: v for k, v in details.items() if v is not None}})
    yield "\n]}\n"


class _Tracks:
    """The rows of the chart. Slices on one must nest, so calls that overlap get tracks of their own."""

    def __init__(self) -> None:
        self.open: list[list[tuple[int, int]]] = []
        """For each track, the step and the end of each slice that is still open."""
        self._homes: dict[int | None, int] = {}

    def place(self, step: Step, start: int, end: int) -> int:
        """A step's track: its parent's if it fits, else the first that is free, else a new one."""
        candidates = list(range(len(self.open) + 1))
        if step.parent in self._homes:
            candidates.insert(0, self._homes[step.parent])
        for track in candidates:
            if track == len(self.open):
                self.open.append([])
            stack = self.open[track]
            while stack and stack[-1][1] <= start:
                stack.pop()
            if not stack or (stack[-1][0] == step.parent and end <= stack[-1][1]):
                break
        stack.append((step.index, end))
        self._homes[step.index] = track
        return track
