"""Writes folded stacks, for flamegraph.pl and speedscope: each stack with its own microseconds."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...errors import VCRError
from ...traces.base import ReadableRun
from ..values.times import microseconds


def write(run: ReadableRun) -> Iterator[str]:
    stacks: dict[int | None, str] = {}
    spans: dict[int, tuple[int | None, int]] = {}
    inside: dict[int | None, list[int]] = defaultdict(list)
    for step in run:
        frame = " ".join(step.name.replace(";", ",").split()) or step.kind
        stacks[step.index] = f"{stacks[step.parent]};{frame}" if step.parent in stacks else frame
        if step.duration_s is not None:
            start = microseconds(step.timestamp) if step.timestamp else None
            spans[step.index] = start, round(step.duration_s * 1e6)
            inside[step.parent].append(step.index)
    if len(run) and not spans:
        raise VCRError("This run has no durations, and folded stacks need them. Export it as .jsonl instead.")
    totals: Counter[str] = Counter()
    for index, (_, length) in spans.items():
        totals[stacks[index]] += max(0, length - _covered([spans[child] for child in inside.get(index, ())]))
    yield from (f"{stack} {total}\n" for stack, total in totals.items() if total)


def _covered(spans: list[tuple[int | None, int]]) -> int:
    """Time that parallel calls share counts once."""
    total, reached = sum(length for start, length in spans if start is None), 0
    for start, length in sorted((start, length) for start, length in spans if start is not None):
        total += max(0, start + length - max(start, reached))
        reached = max(reached, start + length)
    return total
