"""What recording costs beside a notebook's data. Writes the tables of docs/performance.md.

    pip install -e ".[bench]"
    python benchmarks/data [WORKLOAD ...] [--scales 1 10] [--rounds 3] [OPTION ...]

--before  a checkout of another release, which is measured in turns with this one, at the first scale
--python  another interpreter with this checkout installed, likewise
--write   puts the tables into the page
"""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ("dicts", "tables", "embeddings", "screenshots", "server", "forks")


@dataclass(frozen=True)
class Column:
    title: str
    scale: int
    python: str = sys.executable
    checkout: Path = ROOT

    def measure(self, workload: str) -> dict[str, float]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AGENTVCR_")}
        with tempfile.TemporaryDirectory() as folder:
            environment.update(PYTHONPATH=str(self.checkout), IPYTHONDIR=folder, NO_PROXY="127.0.0.1")
            command = [self.python, Path(__file__).resolve(), workload, "--probe", str(self.scale)]
            done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment, cwd=folder)
        return json.loads(done.stdout.splitlines()[-1])


def table(workload: str, columns: list[Column], rounds: int) -> str:
    """The larger scales take one round."""
    taken: dict[Column, list[dict[str, float]]] = {column: [] for column in columns}
    for turn in range(rounds):
        for column in columns:
            if turn == 0 or column.scale == columns[0].scale:
                taken[column].append(column.measure(workload))

    def cell(column: Column, figure: str) -> str:
        value = median(each[figure] for each in taken[column])
        return f"{value:,.{2 if value < 10 else 0}f}"

    lines = [["", *(column.title for column in columns)], ["---"] * (len(columns) + 1)]
    lines += [[figure, *(cell(column, figure) for column in columns)] for figure in taken[columns[0]][0]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def columns_of(options: argparse.Namespace) -> list[Column]:
    first = options.scales[0]
    columns = [
        Column("The usual size" if scale == 1 else f"{scale} times", scale) for scale in options.scales
    ]
    if options.python:
        version = subprocess.check_output([options.python, "--version"], text=True)
        columns.append(Column(version.rpartition(".")[0], first, python=options.python))
    if options.before:
        columns.append(Column("The other release", first, checkout=options.before.resolve()))
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=f"some of: {', '.join(WORKLOADS)}")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--before", type=Path)
    parser.add_argument("--python")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--probe", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    if options.probe:
        print(json.dumps(importlib.import_module(options.workloads[0]).measure(options.probe)))
        return
    page = ROOT / "docs" / "performance.md"
    for name in options.workloads or WORKLOADS:
        text = table(name, columns_of(options), options.rounds)
        print(f"{name}\n{text}\n", flush=True)
        if options.write:
            before, _, after = re.split(f"<!-- /?{name} -->", page.read_text())
            page.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")


if __name__ == "__main__":
    main()
