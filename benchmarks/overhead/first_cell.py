"""The first cell of a fresh shell."""

from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from workload import timed


def run(folder: Path, cell: str) -> dict[str, float]:
    shell = InteractiveShell.instance()
    shell.run_cell("pass")
    return {"cell_ms": timed(lambda: shell.run_cell(cell).raise_error())[0]}
