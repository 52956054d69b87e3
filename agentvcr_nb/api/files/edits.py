"""An edit of a file in a line or a few. The starts of the two texts would say nothing: they are alike."""

from collections.abc import Iterator

from ...analysis.line_diff import blocks, joined, lines_of
from ...secrets.vault import vault
from ...state.previews import brief
from ..answers.steps import ShownChange

_WIDTH = 80
_LONGEST = 2**20


def described(path: str, before: object, after: object) -> Iterator[ShownChange]:
    """One change for each place, and at least one. None stands for a file that is not there."""

    def change(where: str, kind: str, old: str, new: str) -> ShownChange:
        return ShownChange(where, kind, old, new, words=None, target="files")

    if after is None:
        yield change(path, "deleted", "", "")
    elif before is None:
        yield change(path, "created", "", _briefly(after))
    elif type(before) is not str or type(after) is not str or max(len(before), len(after)) > _LONGEST:
        yield change(path, "changed", _briefly(before), _briefly(after))
    elif (masked := (vault.mask_file(before), vault.mask_file(after)))[0] == masked[1]:
        yield change(path, "unchanged", "", "")
    else:
        old, new = map(lines_of, masked)
        for block in blocks(old, new):
            removed, added = _from_the_difference(joined(old, block.old), joined(new, block.new))
            kind = "changed" if block.old and block.new else "added" if block.new else "removed"
            yield change(f"{path}:{block.new.start + 1}", kind, removed, added)


def _briefly(content: object) -> str:
    if type(content) is bytes:
        return f"{len(content):,} bytes"
    return brief(content, _WIDTH)


def _from_the_difference(old: str, new: str) -> tuple[str, str]:
    """The reprs keep their white space, which may be all that differs."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    start = max((min(len(old), len(new)) if same is None else same) - _WIDTH // 2, 0)

    def excerpt(text: str) -> str:
        head, tail = "…" * (start > 0), "…" * (len(text) > start + _WIDTH)
        return repr(head + text[start : start + _WIDTH] + tail)

    return excerpt(old), excerpt(new)
