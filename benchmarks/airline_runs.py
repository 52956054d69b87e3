"""What the summary and `vcr.contrast` say of 200 real conversations.

    python benchmarks/airline_runs.py TAU_BENCH [--tuning] [--shuffles 200] [--store FOLDER]

TAU_BENCH is a checkout of github.com/sierra-research/tau-bench. Its gpt-4o airline trajectories, four of each
of 50 tasks, are played back and recorded, with the agent and the customer as two roles. The file has no token
counts, so four characters count as a token.

--tuning  gives the summary's figures for the even tasks. The default, the odd ones, is held out.
--store   keeps the recordings there, and uses them again
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import agentvcr_nb as vcr
from agentvcr_nb.analysis.contrast import gathered
from agentvcr_nb.analysis.patterns import Pattern
from agentvcr_nb.analysis.standouts import LEVEL, Weighing

playing: dict = {}
"""The message that the model or the tool gives next."""


@vcr.llm
def model(messages: list[dict]) -> dict:
    usage = {
        "prompt_tokens": len(json.dumps(messages)) // 4,
        "completion_tokens": len(json.dumps(playing)) // 4,
    }
    return {"choices": [{"message": {**playing, "role": "assistant"}}], "usage": usage}


def tool_named(name: str) -> Callable[..., str]:
    def call(**arguments: object) -> str:
        return playing["content"]

    return vcr.tool(name=name)(call)


def play(row: dict) -> None:
    agent = row["traj"][:1]
    customer = [
        {
            "role": "system",
            "content": f"You are a user. {row['info'].get('task', {}).get('instruction', '')}",
        },
        {"role": "user", "content": "Hello, how can I help?"},
    ]
    for message in row["traj"][1:]:
        playing.clear()
        playing.update(message)
        if message["role"] == "tool":
            tool_named(message["name"])(**json.loads(agent[-1]["tool_calls"][0]["function"]["arguments"]))
        elif message["role"] == "user":
            model(customer)
            customer.append({**message, "role": "assistant"})
        else:
            model(agent)
            if not message.get("tool_calls"):
                customer.append({**message, "role": "user"})
        agent.append(message)


@vcr.track
def episode() -> None:
    play(waiting.pop())


@vcr.track
def episodes() -> None:
    while waiting:
        play(waiting.pop())


waiting: list[dict] = []


def recorded(rows: list[dict]) -> list[vcr.Trace]:
    if len(vcr.runs(name="episode")) < len(rows):
        for row in rows:
            waiting.append(row)
            episode()
    return [vcr.load(run) for run in vcr.runs(name="episode").sort_values("started").id[-len(rows) :]]


def summaries(runs: list[tuple[dict, vcr.Trace]]) -> None:
    seen = Counter[tuple[bool, bool]]()
    for passed in (True, False):
        found = [(trace, trace.summary()) for row, trace in runs if (row["reward"] == 1) == passed]
        kinds = Counter(flag.kind for _, summary in found for flag in summary.flags)
        flagged = sum(bool(summary.flags) for _, summary in found)
        print(
            f"{'Passing' if passed else 'Failing'} runs with a flag: {flagged} of {len(found)} {dict(kinds)}"
        )
        for trace, summary in found:
            print(*(f"    {flag}\n" for flag in summary.flags if passed), sep="", end="")
            for step in trace.where(kind="tool_call"):
                seen[step.output.startswith("Error"), step.index in summary.returned_errors] += 1
    errors, others = (seen[truth, True] + seen[truth, False] for truth in (True, False))
    print(
        f"Errors seen: {seen[True, True]} of {errors}, and in {seen[False, True]} of {others} other results"
    )
    waiting.extend(row for row, _ in runs if row["reward"] == 1 and row["trial"] == 0)
    count = len(waiting)
    episodes()
    flags = vcr.last().summary().flags
    print(
        f"{count} passing conversations as one run of {len(vcr.last())} steps: {len(flags)} flags",
        *flags,
        sep="\n    ",
    )


def shuffled(groups: list[list[bool]], times: int) -> Iterator[int]:
    """Deals the groups' outcomes out anew, and gives a bit for each failing run."""
    chance = random.Random(0)
    for _ in range(times):
        labels = [failed for group in chance.sample(groups, len(groups)) for failed in group]
        yield sum(failed << at for at, failed in enumerate(labels))


def false_alarms(label: str, patterns: list[Pattern], groups: list[list[bool]], times: int) -> None:
    count, alarms, held = sum(map(len, groups)), 0, 0
    tasks = [((1 << len(groups[0])) - 1) << at for at in range(0, count, len(groups[0]))]
    for failed in shuffled(groups, times):
        weighing = Weighing(patterns, count, failed)
        found = weighing.standouts()
        alarms += bool(found)
        held += any(weighing.p_value_within(tasks, each.pattern) <= LEVEL for each in found)
    print(f"{label}, {len(patterns):,} splits: a finding in {alarms} of {times} shuffles")
    if len(tasks) < count:
        print(f"    and one that holds among the runs of one task in {held}")


def contrasts(runs: list[tuple[dict, vcr.Trace]], times: int) -> None:
    rewards = {trace.id: row["reward"] for row, trace in runs}
    print(vcr.contrast([trace for _, trace in runs], lambda trace: rewards[trace.id]), end="\n\n")
    failed = [row["reward"] != 1 for row, _ in runs]
    patterns = gathered([trace for _, trace in runs]).patterns()
    false_alarms("200 runs", patterns, [[each] for each in failed], times)
    tasks = [failed[at : at + 4] for at in range(0, len(runs), 4)]
    false_alarms("200 runs, with a task's four outcomes kept together", patterns, tasks, times)
    for trial in range(4):
        some = [trace for _, trace in runs[trial::4]]
        found = vcr.contrast(some, lambda trace: rewards[trace.id])
        print(f"Trial {trial} alone, one run of each task: {found.finding.tolist() or found.verdict}")
    false_alarms("50 runs", gathered(some).patterns(), [[each] for each in failed[3::4]], times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, metavar="TAU_BENCH")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--shuffles", type=int, default=200)
    parser.add_argument("--store")
    given = parser.parse_args()
    path = given.checkout / "historical_trajectories/gpt-4o-airline.json"
    if not path.is_file():
        parser.error(f"{given.checkout} is no checkout of tau-bench")
    rows = sorted(json.loads(path.read_text()), key=lambda row: (row["task_id"], row["trial"]))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
        vcr.configure(store=given.store or store, exclude=["playing", "waiting"])
        runs = list(zip(rows, recorded(rows), strict=True))
        summaries([(row, trace) for row, trace in runs if row["task_id"] % 2 == (0 if given.tuning else 1)])
        if given.shuffles:
            contrasts(runs, given.shuffles)


if __name__ == "__main__":
    main()
