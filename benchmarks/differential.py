"""Compares forks of generated agents with the truth: `python -m benchmarks.differential --cases 10000`.

It prints each broken promise, and then how many forks equalled the truth, stopped or warned.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from tests.differential import cases
from tests.notebooks import Shell


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=1_000_000)
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_DATA_HOME=home, IPYTHONDIR=home, AGENTVCR_DEBUG="1")
        shell, folder = Shell(), Path(home, "case")
        for seed in range(options.first_seed, options.first_seed + options.cases):
            try:
                results.append(cases.run(shell, seed, folder))
            except cases.Broken as broken:
                print(broken, end="\n\n", flush=True)
                results.append(cases.Result("any", False, "broken"))
            shutil.rmtree(folder)
        shell.close()
    table = pd.DataFrame(results)
    print(pd.crosstab([table["allowed"], table["edit"]], table["outcome"], margins=True))
    return int((table["outcome"] == "broken").any())


if __name__ == "__main__":
    sys.exit(main())
