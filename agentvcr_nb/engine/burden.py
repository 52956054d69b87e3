"""Tells the user once when one variable makes the recorder take a real share of a run's time or disk."""

import time
from collections import Counter
from collections.abc import Iterable
from operator import itemgetter

from ..session import session
from ..state.codec.shadow import Shadow
from ..state.values.chunks import Chunked

# The clock that user code sees is patched while a run is active.
cpu_seconds = time.thread_time
_SECONDS, _SHARE = 2.0, 0.25
_BYTES = 100_000_000
_HEAVY = 400_000
"""The weight of about 15,000 small dicts, or of an array of 20 MB."""
_PICKLED = 400
"""The weight of pickling any value."""
_ARGUMENT = ""


class _Told:
    """The variables that this process has named."""

    def __init__(self) -> None:
        self.names: set[str] = set()


def _variable_of(shadow: Shadow) -> str | None:
    match shadow.path[:4]:
        case ["spaces", _, str(name), *_] | ["frames", _, "locals", str(name)]:
            return name
        case ["calls" | "call", *_]:
            return _ARGUMENT
    return None


def _heaviest(shadows: Iterable[Shadow]) -> tuple[str | None, int]:
    """The variable that is most of the state, if one is, and its weight. An item of a list weighs 1."""
    weights: Counter[str | None] = Counter()
    for shadow in shadows:
        frozen = shadow.frozen
        if isinstance(frozen, Chunked):
            size = sum(len(chunk.data) for part in frozen.parts for chunk in part)
        else:
            size = len(frozen)
        of_its_pickle = _PICKLED + size // 50 if frozen else 0
        weights[_variable_of(shadow)] += 20 + len(shadow.items) + len(shadow.attrs) + of_its_pickle
    name, weight = weights.most_common(1)[0]
    return (name, weight) if 3 * weight >= weights.total() else (None, 0)


class Burden:
    """What following the state has cost one run."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._cause: tuple[str | None, int] = None, 0
        self._weighs_at = 1.0

    def weigh(self, shadows: Iterable[Shadow], stored_bytes: int) -> None:
        """Looks for the cause each time that a high cost has doubled, since a local is gone by the end."""
        if (cost := max(self.seconds / _SECONDS, stored_bytes / _BYTES)) >= self._weighs_at:
            self._cause, self._weighs_at = max(self._cause, _heaviest(shadows), key=itemgetter(1)), 2 * cost

    def told(self, elapsed: float, stored_bytes: int) -> str | None:
        """What to say at the end of the run, if anything."""
        name, weight = self._cause
        costs = []
        if weight >= _HEAVY and self.seconds >= max(_SECONDS, _SHARE * elapsed):
            costs.append(f"{self.seconds:.1f} s of this run's {max(elapsed, self.seconds):.1f} s")
        if stored_bytes >= _BYTES:
            costs.append(f"{stored_bytes / 1e6:,.0f} MB before compression")
        if name is None or not costs or name in session.part(_Told).names:
            return None
        session.part(_Told).names.add(name)
        took = f"Recording the variables took {' and '.join(costs)}"
        if name == _ARGUMENT:
            return f"{took}. The largest is an argument of a call. Pass a key or a part of it instead."
        return (
            f"{took}. The largest is {name}. If the agent never changes it, leave it out with "
            f"vcr.configure(exclude=[{name!r}]). If it does, give the part that changes its own variable."
        )
