"""Each section lets its contenders take turns, and gives its tables as Markdown."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from server import serving
from workload import raw_bytes

Figures = dict[str, float]
Probes = list[tuple[Any, ...]]
OURS, DELTA, FLOOR = "agentvcr_nb", "LangGraph, DeltaChannel", "Two bare commits"
_LONG = 5000
"""A run of more steps than this takes one round."""


def _probe(folder: str, function: str, *arguments: Any) -> Figures:
    command = [sys.executable, Path(__file__).with_name("probe.py"), function, folder]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AGENTVCR_")}
    environment.update(LANGSMITH_TRACING="false", NO_PROXY="127.0.0.1", IPYTHONDIR=folder)
    command += map(json.dumps, arguments)
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment)
    return json.loads(done.stdout.splitlines()[-1])


def _measured(contenders: dict[Any, Probes], rounds: int) -> dict[Any, Figures]:
    """The median of each figure. A contender's probes share a folder, which is new in each round."""
    taken: dict[Any, dict[str, list[float]]] = {name: {} for name in contenders}
    for _ in range(rounds):
        for name, probes in contenders.items():
            with tempfile.TemporaryDirectory() as folder:
                for probe in probes:
                    for figure, value in _probe(folder, *probe).items():
                        taken[name].setdefault(figure, []).append(value)
    return {name: {figure: median(values) for figure, values in taken[name].items()} for name in taken}


def _table(head: list[str], rows: Iterable[list[Any]]) -> str:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:,.{2 if value < 10 and value % 1 else 0}f}"

    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def _ratios(*ratios: tuple[str, float]) -> str:
    return _table(["Ratio", "Measured"], map(list, ratios))


def _setting(rounds: int, *packages: str) -> str:
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    return (
        ", ".join([python, *(f"{package} {version(package)}" for package in packages)])
        + f". Rounds: {rounds}."
    )


def _contenders(steps: int, rounds: int) -> dict[str, Figures]:
    def langgraph(delta: bool, readings: int) -> Probes:
        return [
            ("peers.record_langgraph", steps, delta),
            *[("peers.seek_langgraph", steps, delta)] * readings,
        ]

    rounds, readings = (rounds, 1) if steps < _LONG else (1, rounds)
    close: dict[str, Probes] = {
        OURS: [("ours.record", steps), *[("ours.seek", steps), ("ours.read", steps)] * readings],
        DELTA: langgraph(True, readings),
        FLOOR: [("floor.record", steps)],
    }
    far: dict[str, Probes] = {
        "LangGraph, plain channel": langgraph(False, 1),
        "ai-agent-vcr": [("peers.record_agent_vcr", steps), ("peers.seek_agent_vcr", steps)],
    }
    # In a long run those two would write tens of gigabytes.
    return _measured(close, rounds) | _measured(far if steps < _LONG else {}, 1)


def peers(rounds: int) -> str:
    at = {n: _contenders(n, rounds) for n in (50, 847, 8470)}
    rows = (
        [steps, name, got["step_ms"], got["disk"] / 1e6, got.get("seek_ms", "")]
        for steps in at
        for name, got in at[steps].items()
    )

    def to_delta(steps: int, figure: str) -> float:
        return at[steps][OURS][figure] / at[steps][DELTA][figure]

    reads = {
        "seek_ms": "`state_at`",
        "open": "opening",
        "payload": "one step's output",
        "df": "`df`",
        "summary": "`summary()`",
    }
    ratios = _ratios(
        ("Overhead a step to DeltaChannel's, 847 steps", to_delta(847, "step_ms")),
        ("The same, 8,470 steps", to_delta(8470, "step_ms")),
        *((f"Disk to raw text, {n:,} steps", at[n][OURS]["disk"] / raw_bytes(n)) for n in at),
        *((f"Open and seek to DeltaChannel's, {n:,} steps", to_delta(n, "seek_ms")) for n in at),
        *(
            (f"8,470 steps to 847: {what}", at[8470][OURS][figure] / at[847][OURS][figure])
            for figure, what in reads.items()
        ),
    )
    figures = _table(["Steps", "Recorder", "CPU ms a step", "MB on disk", "ms to open and seek"], rows)
    return "\n\n".join(
        [figures, ratios, _setting(rounds, "langgraph", "langgraph-checkpoint-sqlite", "ai-agent-vcr")]
    )


def sdk(rounds: int) -> str:
    with serving() as url:
        at = _measured({50: [("ours.sdk", 50, url)]}, rounds)
        at |= _measured({847: [("ours.sdk", 847, url)]}, rounds)
    head = ["Steps", "Plain, CPU ms a step", "Recorded", "Replayed", "MB on disk", "MB that a fork adds"]
    head.append("Two bare commits, to plain")
    rows = (
        [
            n,
            got["plain_ms"],
            got["recorded_ms"],
            got["replayed_ms"],
            got["disk"] / 1e6,
            got["fork_disk"] / 1e6,
            got["floor"],
        ]
        for n, got in at.items()
    )
    ratios = _ratios(
        *((f"Recorded to plain, {n} steps", at[n]["recorded"]) for n in at),
        *((f"Replayed to plain, {n} steps", at[n]["replayed"]) for n in at),
        *((f"Disk to raw text, {n} steps", at[n]["disk"] / raw_bytes(n)) for n in at),
    )
    return "\n\n".join([_table(head, rows), ratios, _setting(rounds, "openai")])


def reads(rounds: int) -> str:
    with serving() as url:
        at = _measured(
            {n: [("ours.record_sdk", n, url), *[("ours.read_all", n)] * rounds] for n in (200, 2000)}, 1
        )
    rows = ([what, took, at[2000][what], f"{at[2000][what] / took:.1f}"] for what, took in at[200].items())
    return _table(["CPU ms", "200 steps", "2,000 steps", "Ratio"], rows)


def bounded(rounds: int) -> str:
    at = _measured({steps: [("ours.bounded", steps)] for steps in (1000, 10_000, 100_000)}, 1)
    rows = [[steps, got["step_ms"], got["step_bytes"] / 1000] for steps, got in at.items()]
    ratios = _ratios(
        ("Time a step, 100,000 steps to 1,000", at[100_000]["step_ms"] / at[1000]["step_ms"]),
        ("Memory a step, the same", at[100_000]["step_bytes"] / at[1000]["step_bytes"]),
    )
    return "\n\n".join([_table(["Steps", "CPU ms a step", "KB of memory a step"], rows), ratios])


def loading(rounds: int) -> str:
    cells = ["%load_ext agentvcr_nb", "import pandas"]
    contenders: dict[str, Probes] = {cell: [("first_cell.run", cell)] for cell in cells}
    got = _measured({**contenders, "listing": [("ours.listing", 10_000)]}, rounds)
    rows = [[f"`{cell}`", got[cell]["cell_ms"]] for cell in cells]
    rows.append(["`vcr.runs()` with 10,000 runs", got["listing"]["list_ms"]])
    ratios = _ratios(("Loading the extension to importing pandas", rows[0][1] / rows[1][1]))
    return "\n\n".join([_table(["", "CPU ms"], rows), ratios, _setting(rounds, "pandas")])


def profile(rounds: int) -> str:
    with serving() as url:
        runs: dict[str, Probes] = {
            "Tool calls, 847 steps": [("shares.of_tools", 847)],
            "SDK, 847 steps, recorded": [("shares.of_sdk", 847, url, False)],
            "SDK, 50 steps, recorded": [("shares.of_sdk", 50, url, False)],
            "SDK, 50 steps, replayed": [("shares.of_sdk", 50, url, True)],
        }
        got = list(_measured(runs, 1).values())
    return _table(
        ["% of the run's CPU", *runs], ([part, *(f"{run[part]:.1f}" for run in got)] for part in got[0])
    )


SECTIONS: dict[str, Callable[[int], str]] = {
    each.__name__: each for each in (peers, sdk, reads, bounded, loading, profile)
}
