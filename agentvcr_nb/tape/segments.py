"""Packs a run's events. The heads, bodies and deltas of a segment are three blobs.

So a listing of the steps reads no state, and a branch shares the blobs that it has in common with its parent.
"""

from . import blobs
from .blobs import to_bytes
from .events import BeginEvent, EndEvent, Event

SEGMENT = 256
"""The most events that one holds."""
_STEPS = 64
_BYTES = 2**22


def _ends_a_segment(head: Event) -> bool:
    """Segments end after certain steps, so that a branch with an extra event cuts where its parent did.

    The first event is a segment by itself, since it is never the same in a branch.
    """
    return type(head) is BeginEvent or (type(head) is EndEvent and head.index % _STEPS == _STEPS - 1)


def packed(
    heads: list[Event], lines: list[list[str]], signature: str
) -> tuple[list[tuple[int, bytes]], dict[str, bytes]]:
    """The rows, and their blobs. Only the last row has the signature, so a run that lacks rows has none."""
    rows, texts = [], dict[str, bytes]()
    first = of_heads = of_the_rest = 0
    for last, (head, line, body, delta) in enumerate(zip(heads, *lines, strict=True)):
        # The heads are counted apart, since a branch has longer ones than its parent.
        of_heads, of_the_rest = of_heads + len(line), of_the_rest + len(body) + len(delta)
        is_full = last + 1 - first == SEGMENT or max(of_heads, of_the_rest) > _BYTES
        is_end = last + 1 == len(heads)
        if is_full or is_end or _ends_a_segment(head):
            parts = [to_bytes("\n".join(part[first : last + 1])) for part in lines]
            refs = [blobs.reference(part) for part in parts]
            texts.update(zip(refs, parts, strict=True))
            rows.append((last, to_bytes("\n".join([signature if is_end else "", *refs]))))
            first, of_heads, of_the_rest = last + 1, 0, 0
    return rows, texts
