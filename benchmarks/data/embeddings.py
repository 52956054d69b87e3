"""20,000 embeddings of 384 floats, as lists. At ten times the size there are 200,000."""

import random

import psutil
from shell import Notebook, disk_kb

TOOLS = """
@vcr.tool
def similarity(one, other):
    return sum(a * b for a, b in zip(vectors[one], vectors[other]))
"""


def measure(scale: int) -> dict[str, float]:
    dice = random.Random(0)
    vectors = [[dice.random() for _ in range(384)] for _ in range(20_000 * scale)]
    notebook = Notebook(TOOLS, vectors=vectors, process=psutil.Process())
    before = psutil.Process().memory_info().rss
    found = {"Start of a run, ms": notebook.record("len(vectors)\nmemory = process.memory_info().rss")}
    found["MB of memory"] = (notebook.variables["memory"] - before) / 1e6
    found["MB on disk"] = disk_kb() / 1000
    return found | {"A step, ms": notebook.calls("similarity(turn, turn + 1)")[1]}
