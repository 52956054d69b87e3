"""Where two runs part, and how."""

from ..errors import VCRError
from ..traces.base import ReadableRun, RunHolder
from .aligned import AlignedRuns
from .diff_display import as_html, as_text


class Diff(AlignedRuns):
    """Two runs side by side, step by step. Fresh ids and times are no difference."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def diff(a: RunHolder | ReadableRun, b: RunHolder | ReadableRun) -> Diff:
    if not isinstance(b, RunHolder | ReadableRun):
        raise VCRError(
            f"diff() takes another Trace, not {b!r:.80}. vcr.load() opens one by id, name or file."
        )
    return Diff(a, b)
