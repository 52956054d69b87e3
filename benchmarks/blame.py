"""How often `trace.blame` names the exact step, and for how many model calls.

    python benchmarks/blame.py [--runs 10] [--seed 0] [SCENARIO ...]

An agent adds up 40 numbers, one a turn, with a simulated model in this process. Each recording has one
planted mistake and no other; in forks the model slips at random. The calls are counted by the model
itself, and compared with those of forking every step four times, which is also run.

Exits with 1 if a scenario of the target misses it: the exact step in 9 of 10 runs, for a fifth of the calls.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass

import agentvcr_nb as vcr

TURNS = 40


@dataclass(frozen=True)
class Scenario:
    fault: str
    slips: float = 0.005
    """The share of turns on which the model adds wrongly."""
    repeats: float = 0
    """How often the model makes the planted mistake again."""
    repairs: float = 0
    """How often the model puts a wrong total right on the last turn."""
    expected: str = "step"
    target: bool = False


SCENARIOS = {
    "wrong-sum": Scenario("sum", target=True),
    "wrong-tool-argument": Scenario("argument", target=True),
    "forgotten-instruction": Scenario("unit", target=True),
    "bad-tool-result": Scenario("tool"),
    "repeated-half-the-time": Scenario("sum", repeats=0.5),
    "repaired-15%-of-the-time": Scenario("sum", repairs=0.15),
    "slips-2%": Scenario("sum", slips=0.02),
    "slips-5%": Scenario("sum", slips=0.05),
    "lost-from-the-start": Scenario("sum", repeats=1, expected="start"),
    "ten-small-errors": Scenario("drift", expected="spread"),
}


@dataclass
class World:
    """What a fork does not rewind."""

    scenario: Scenario
    planted: int
    chance: random.Random
    recording: bool = True
    calls: int = 0

    def errs(self, fault: str, turn: int) -> bool:
        planted = self.scenario.fault == fault and turn == self.planted
        return planted and (self.recording or self.chance.random() < self.scenario.repeats)

    def happens(self, rate: float) -> bool:
        return not self.recording and self.chance.random() < rate


world: World


@vcr.tool(safe=True)
def look_up(row: int) -> int:
    return row + 100 * world.errs("tool", row)


@vcr.llm
def model(turn: int, notes: dict, number: int) -> dict:
    world.calls += 1
    total = notes["total"] + number + (world.errs("sum", turn) or world.happens(world.scenario.slips))
    drifts = world.scenario.fault == "drift" and world.recording and 0 <= turn - world.planted % 30 < 10
    doubts = notes["doubts"] + drifts
    if turn == TURNS - 1:
        total = sum(range(TURNS)) if world.happens(world.scenario.repairs) else total
        total += doubts > 0 and not world.happens(1 - doubts / 10)
    unit = None if world.errs("unit", turn) else notes["unit"]
    return {"total": total, "unit": unit, "doubts": doubts, "row": turn + 1 + world.errs("argument", turn)}


@vcr.track
def agent(uses_tool: bool) -> str:
    notes = {"total": 0, "unit": "kg", "doubts": 0, "row": 0}
    for turn in range(TURNS):
        notes = model(turn, notes, look_up(notes["row"]) if uses_tool else notes["row"])
    return f"{notes['total']} {notes['unit']}"


def is_right(trace: vcr.Trace) -> bool:
    return trace.result == f"{sum(range(TURNS))} kg"


def record(scenario: Scenario, planted: int, chance: random.Random) -> vcr.Trace:
    global world
    world = World(scenario, planted, chance)
    agent(scenario.fault in ("argument", "tool"))
    world.recording, world.calls = False, 0
    return vcr.last()


def every_step_four_times(chance: random.Random) -> int:
    trace = record(SCENARIOS["wrong-sum"], 0, chance)
    for step in trace:
        trace.sweep(step, n=4, workers=1, progress=False)
    return world.calls


def trial(scenario: Scenario, planted: int, chance: random.Random) -> tuple[str, int]:
    trace = record(scenario, planted, chance)
    assert not is_right(trace)
    by_tool = scenario.fault == "tool"
    found = trace.blame(is_right, rerun=["look_up"] * by_tool, progress=False)
    assert found.spent.calls == world.calls
    culprit = trace.where(kind="tool_call" if by_tool else "llm_call").all()[planted]
    right = found.verdict == scenario.expected and (found.step is None or found.step == culprit)
    return "right" if right else "undecided" if found.verdict == "undecided" else "wrong", world.calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    baseline, missed = every_step_four_times(random.Random(given.seed)), False
    print(f"Forking every step four times: {baseline} model calls\n")
    print(f"{'scenario':26} right  wrong  undecided  mean calls  most calls")
    for name in given.scenarios or SCENARIOS:
        scenario, chance = SCENARIOS[name], random.Random(f"{given.seed} {name}")
        # Evenly over the run, since an early mistake costs most. The last turn's row is never looked up.
        places = [int((run + chance.random()) * (TURNS - 1) / given.runs) for run in range(given.runs)]
        outcomes, calls = zip(*(trial(scenario, place, chance) for place in places), strict=True)
        counts, share = Counter(outcomes), sum(calls) / len(calls) / baseline
        meets = counts["right"] >= 0.9 * given.runs and share <= 0.2
        missed |= scenario.target and not meets
        mark = ("meets the target" if meets else "MISSES the target") * scenario.target
        print(
            f"{name:26} {counts['right']:5} {counts['wrong']:6} {counts['undecided']:10} {share:11.1%} "
            f"{max(calls) / baseline:11.1%}  {mark}",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
        vcr.configure(store=store, exclude=["world"])
        sys.exit(main())
