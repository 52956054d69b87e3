"""Gathers the traits of many runs into patterns. It is not told which runs fail, so the tests stay exact."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

from .traits import KINDS, Description, Extremes, Trait

Holders = dict[int, int | None]
"""The runs that have a trait, by their position, each with a step that shows it."""

_BOUNDS = 32
"""How many thresholds are tried for one number."""
_ORDERED_TOOLS = 30
_TIMES = (2, 3, 4, 5, 7, 10, 15, 20, 50, 100)


@dataclass(frozen=True)
class Statement:
    """A trait, or its lack."""

    trait: Trait
    holders: Holders
    denied: bool = False
    topic: Trait | None = None
    """The same for statements that differ only in a threshold."""

    def __str__(self) -> str:
        return self.trait.words(denied=self.denied)

    def repeats(self, other: "Statement") -> bool:
        """Whether it has only another threshold, a part of the other's phrase, or an argument's name more."""
        if self.topic and self.topic == other.topic:
            return True
        mine, theirs = self.trait, other.trait
        if (mine.subject, mine.verb, self.denied) != (theirs.subject, theirs.verb, other.denied):
            return False
        if mine.kind == theirs.kind == "phrase":
            return mine.rest.strip('"') in theirs.rest or theirs.rest.strip('"') in mine.rest
        if mine.kind == "error":
            return self.holders.keys() == other.holders.keys()
        return mine.rest.startswith(f"{theirs.rest} ") and self.holders.keys() == other.holders.keys()

    @property
    def rank(self) -> tuple[int, bool, bool, int]:
        """Of statements that are true of the same runs, the one that tells most comes first."""
        kind, _, _, rest = self.trait
        is_vague = rest in ("", "an error") or " of type " in rest or rest.endswith(" after it")
        # A longer error or phrase says more. Anything else is plainest when it is short.
        length = -len(rest) if kind in ("error", "phrase") else len(str(self))
        return KINDS.index(kind), self.denied, is_vague, length


@dataclass
class Pattern:
    """Some of the runs, and all that is true of just those."""

    runs: int
    """A bit for each run."""
    statements: list[Statement] = field(default_factory=list)

    @property
    def family(self) -> str:
        return self.statements[0].trait.kind


class Gathering:
    """Takes the descriptions of runs one by one, and keeps only who has what."""

    def __init__(self) -> None:
        self._holders: dict[Trait, Holders] = {}
        self._numbers: dict[Trait, dict[int, Extremes]] = {}
        self._calls: list[dict[str, list[int]]] = []
        self.tasks: dict[int, int] = {}
        """For each task, a bit for each of its runs."""

    def add(self, description: Description) -> None:
        run = len(self._calls)
        self._calls.append(description.calls)
        self.tasks[description.task] = self.tasks.get(description.task, 0) | 1 << run
        for trait, step in description.traits.items():
            self._holders.setdefault(trait, {})[run] = step
        for trait, extremes in description.numbers.items():
            self._numbers.setdefault(trait, {})[run] = extremes

    def patterns(self) -> list[Pattern]:
        """Each set of two or more runs that a trait, or its lack, sets apart from the others."""
        count = len(self._calls)
        everyone, found = (1 << count) - 1, dict[int, Pattern]()
        for statement, has_a_denial in self._statements():
            if 1 < len(statement.holders) < count:
                having = sum(1 << run for run in statement.holders)
                found.setdefault(having, Pattern(having)).statements.append(statement)
                if has_a_denial:
                    lacking = everyone ^ having
                    found.setdefault(lacking, Pattern(lacking)).statements.append(
                        replace(statement, denied=True)
                    )
        for pattern in found.values():
            if len(pattern.statements) > 1:
                pattern.statements.sort(key=lambda statement: statement.rank)
        return [pattern for pattern in found.values() if pattern.runs.bit_count() > 1]

    def _statements(self) -> Iterator[tuple[Statement, bool]]:
        """Each with whether its denial is worth trying: "is not ≥ 5" only repeats "is ≤ 4"."""
        for trait, holders in self._holders.items():
            yield Statement(trait, holders), True
        for trait, extremes in self._numbers.items():
            is_one_number = all(least[0] == most[0] for least, most in extremes.values())
            for statement in _bounded(trait, extremes):
                yield statement, not is_one_number or len(extremes) < len(self._calls)
        tools = Counter(name for calls in self._calls for name in calls)
        for name in tools:
            steps = {run: calls[name] for run, calls in enumerate(self._calls) if name in calls}
            for times in _TIMES:
                holders = {run: at[times - 1] for run, at in steps.items() if len(at) >= times}
                trait = Trait("call", "", "calls", f"{name} {times} times or more")
                yield Statement(trait, holders, topic=trait._replace(rest=name)), True
        for name, other in permutations([name for name, _ in tools.most_common(_ORDERED_TOOLS)], 2):
            yield from ((statement, False) for statement in _ordered(name, other, self._calls))


def _ordered(name: str, other: str, runs: Sequence[dict[str, list[int]]]) -> Iterator[Statement]:
    early: Holders = {}
    late: Holders = {}
    for run, calls in enumerate(runs):
        if name in calls and (other not in calls or calls[name][0] < calls[other][0]):
            early[run] = calls[name][0]
        if name in calls and (other not in calls or calls[name][-1] > calls[other][-1]):
            late[run] = calls[name][-1]
    callers = sum(name in calls for calls in runs)
    for holders, side in ((early, "before"), (late, "after")):
        if len(holders) < callers:  # or else it only says that the tool is called
            yield Statement(Trait("order", "", "calls", f"{name} with no {other} {side} it"), holders)


def _bounded(trait: Trait, extremes: dict[int, Extremes]) -> Iterator[Statement]:
    values = sorted({value for ends in extremes.values() for value, _ in ends})
    gaps = len(values) - 1
    for cut in sorted({gaps * n // _BOUNDS for n in range(_BOUNDS)} if gaps else ()):
        low, high = values[cut : cut + 2]
        above: Holders = {run: most[1] for run, (_, most) in extremes.items() if most[0] >= high}
        below: Holders = {run: least[1] for run, (least, _) in extremes.items() if least[0] <= low}
        for holders, bound in ((above, f"≥ {high:.10g}"), (below, f"≤ {low:.10g}")):
            yield Statement(trait._replace(rest=f"{trait.rest} {bound}".lstrip()), holders, topic=trait)
