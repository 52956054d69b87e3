"""A DataFrame and an array, each of 5 MB."""

from typing import Any

import numpy as np
import pandas as pd
from shell import CALLS as COUNT
from shell import Notebook, disk_kb, one_pickle

TOOLS = """
@vcr.tool
def read(row):
    return float(cells_of(data)[row, 2])

@vcr.tool
def change(row):
    cells_of(data)[row, 2] += 1

@vcr.tool
def read_argument(given, row):
    return float(cells_of(given)[row, 2])

def cells_of(value):
    return getattr(value, "iat", value)
"""
CALLS = {
    "read a global": "read(turn)",
    "read an argument": "read_argument(data, turn)",
    "change one cell": "change(turn * 997)",
}


def frame(scale: int) -> pd.DataFrame:
    rows, dice = 60_000 * scale, np.random.default_rng(0)
    columns: dict[str, Any] = {
        "when": pd.date_range("2024-01-01", periods=rows, freq="s"),
        "city": dice.choice(["Oslo", "Lima", "Accra", "Hanoi"], rows),
    }
    columns |= {f"x{number}": dice.normal(size=rows) for number in range(7)}
    return pd.DataFrame({**columns, "count": dice.integers(0, 1000, rows)})


def measure(scale: int) -> dict[str, float]:
    found = {}
    values = {"Frame": frame(scale), "Array": np.random.default_rng(0).normal(size=(62_500 * scale, 10))}
    notebook = Notebook(TOOLS)
    for kind, value in values.items():
        notebook.variables["data"] = value
        found[f"{kind}: one `pickle.dumps`, ms"] = pickled = one_pickle(value)
        found[f"{kind}: start of a run, ms"] = notebook.record("len(data)")
        for name, call in CALLS.items():
            before = disk_kb()
            found[f"{kind}: {name}, in pickles"] = notebook.calls(call)[1] / pickled
        found[f"{kind}: KB of disk a change"] = (disk_kb() - before) / (COUNT + 1)
        assert notebook.variables["trace"].check().ok, "It must be state."
    return found
