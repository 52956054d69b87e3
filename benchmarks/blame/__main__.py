"""How often `trace.blame` names the step at which a fault was planted, beside bisection.

    python benchmarks/blame TAU_BENCH [--cases 200] [--tuning] [--drawn]

TAU_BENCH is a checkout of github.com/sierra-research/tau-bench. Each case takes one of its gpt-4o airline
trajectories that passed, plants a fault that costs it the reward, records it, and blames it with the
defaults. The model that forks ask is simulated: see faults.py. Each bisection gets the model calls that
blame spent on that case.

--tuning  the even tasks and seeds from 0. The default, the odd tasks and other seeds, is held out.
--drawn   gives blame's search the forks' outcomes without recording or making them, which is far quicker
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import agent
import bisection
from airline import Airline
from faults import KINDS, WORDINGS, Case, harmful_faults

import agentvcr_nb as vcr
from agentvcr_nb.experiments.rates import Tally

HELD_OUT = 1_000_000


@dataclass(frozen=True)
class Trial:
    case: Case
    outcome: agent.Outcome
    repeated: int
    probabilistic: int

    @property
    def is_right(self) -> bool:
        return self.outcome.answer == self.case.answer

    @property
    def is_decided(self) -> bool:
        return self.outcome.answer != "undecided"


def cases(airline: Airline, count: int, *, tuning: bool) -> Iterator[Case]:
    reproduced = [
        each for each in airline.trajectories if airline.passes(each.task, each.replies) == each.passed
    ]
    print(f"{len(reproduced)} of {len(airline.trajectories)} trajectories get their reward here.")
    half = [each for each in reproduced if each.passed and each.task % 2 == (0 if tuning else 1)]
    pools = {each: pool for each in half if (pool := harmful_faults(airline, each))}
    lengths = [len(each.replies) for each in pools]
    print(
        f"Faults go into {len(pools)} that passed, of {len({each.task for each in pools})} tasks, with "
        f"{min(lengths)} to {max(lengths)} model calls.\n"
    )
    first = 0 if tuning else HELD_OUT
    return (Case(airline, pools, seed) for seed in range(first, first + count))


def row(label: str, trials: list[Trial]) -> str:
    def share(hits: Iterator[bool]) -> str:
        return f"{mean(hits):.0%}"

    cells = [
        str(len(trials)),
        share(each.is_right for each in trials),
        share(each.is_decided and not each.is_right for each in trials),
        share(not each.is_decided for each in trials),
        share(each.outcome.likeliest == each.case.answer for each in trials),
        share(each.repeated == each.case.answer for each in trials),
        share(each.probabilistic == each.case.answer for each in trials),
        f"{mean(each.outcome.calls for each in trials):.0f}",
    ]
    return f"| {label} | {' | '.join(cells)} |"


def report(trials: list[Trial]) -> None:
    planted = [each for each in trials if each.case.answer != "start"]
    groups = {"All with a step to find": planted}
    groups |= {kind: [each for each in planted if each.case.kind == kind] for kind in KINDS}
    groups |= {words: [each for each in planted if each.case.wording == words] for words in WORDINGS}
    groups["repeated under 40% of the time"] = [each for each in planted if each.case.repeats < 0.4]
    groups["repeated 40% to 80% of the time"] = [each for each in planted if each.case.repeats >= 0.4]
    print("| | Cases | Right | Wrong | Undecided | Likeliest step | Halving | Horstein | Calls |")
    print("|---|" + "--:|" * 8)
    print(*(row(label, group) for label, group in groups.items() if group), sep="\n")
    lost = [each for each in trials if each.case.answer == "start"]
    print(
        f"\nAlways repeated, so that `start` is right: {sum(each.is_right for each in lost)} of {len(lost)}"
    )
    decided = [each for each in trials if each.is_decided]
    verdicts = {"any verdict": decided, "a step": [e for e in decided if isinstance(e.outcome.answer, int)]}
    verdicts |= {name: [e for e in decided if e.outcome.answer == name] for name in ("start", "spread")}
    for label, group in verdicts.items():
        if group:
            right = sum(each.is_right for each in group)
            low, high = Tally(right, len(group) - right).interval
            print(
                f"Gave {label}: right in {right} of {len(group)}, {right / len(group):.1%} ({low:.0%} to "
                f"{high:.0%}), at a mean confidence of {mean(each.outcome.confidence for each in group):.1%}"
            )
    print(f"Forks: {mean(each.outcome.forks for each in trials):.1f} a case")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, metavar="TAU_BENCH")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--drawn", action="store_true")
    given = parser.parse_args()
    if not (given.checkout / "historical_trajectories").is_dir():
        parser.error(f"{given.checkout} is no checkout of tau-bench")
    airline, trials = Airline(given.checkout), []
    for case in cases(airline, given.cases, tuning=given.tuning):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
            vcr.configure(store=store, exclude=["world"])
            outcome = (agent.drawn if given.drawn else agent.for_real)(airline, case)
        searches = bisection.repeated, bisection.probabilistic
        trials.append(Trial(case, outcome, *(search(case, outcome.calls) for search in searches)))
    report(trials)


if __name__ == "__main__":
    main()
