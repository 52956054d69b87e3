"""A notebook's set-up cells: which they are, and running them."""

import ast
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from ...api.wire import explain
from ...engine.program import Program
from ...errors import VCRError
from ...runner import programs
from ...secrets.vault import vault
from ...state.previews import clip
from ...state.values.usercode import PACKAGE
from ...tape.bodies import AnySpec, CallSpec, CellSpec
from ...tape.log import Log
from ...traces.recorded import RecordedRun
from . import guarded

_RECORDS = re.compile(r"^[ \t]*%%(?:record|fork)\b.*\n?", re.MULTILINE)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ON_RUNS = {"last", "load", "pin", "prune", "runs", "score", "unpin"}
"""The package's functions that find or change stored runs. A statement that uses one sets nothing up."""
_MOST_SOUGHT = 50


@dataclass(frozen=True)
class Cell:
    """A code cell of a notebook."""

    number: int
    """Its place among the code cells, from 1."""
    source: str

    @property
    def header(self) -> str | None:
        """The line that records it, if it has one."""
        found = _RECORDS.search(self.source)
        return found and found[0].strip()

    @property
    def body(self) -> str:
        return _RECORDS.split(self.source, maxsplit=1)[-1]

    def __str__(self) -> str:
        what = "only the definitions in " if self.header else ""
        return (
            f"cell {self.number}: {what}{clip(' ⏎ '.join(filter(str.strip, self.source.splitlines())), 90)}"
        )


def read(file: str) -> list[Cell]:
    try:
        cells = json.loads(Path(file).read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except OSError as error:
        raise VCRError(f"Cannot read the notebook {file}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise VCRError(f"{file} is no Jupyter notebook. Give a saved .ipynb file.") from None
    for source in sources:
        vault.learn_source(source)
    return [Cell(number, source) for number, source in enumerate(sources, 1)]


def _function(spec: CallSpec) -> str:
    return spec.function.partition(":")[2].partition(".")[0]


def recorded_cell(cells: list[Cell], spec: AnySpec) -> Cell | None:
    """The cell that recorded a run. One that has been edited since is known by its first line."""
    recording = [cell for cell in cells if cell.header]
    if isinstance(spec, CallSpec):
        each = re.compile(rf"--each[ =]+(\S+\.)?{re.escape(_function(spec))}\b")
        return next((cell for cell in recording if each.search(cell.header or "")), None)
    assert isinstance(spec, CellSpec)
    same = [cell for cell in recording if vault.mask(cell.body).strip() == spec.source.strip()]
    named = [cell for cell in recording if (cell.header or "").split() == spec.header.split()]
    both = [cell for cell in same if cell in named]
    return next(iter(both or same or (named if len(named) == 1 else [])), None)


def set_up_of(file: str, specs: Sequence[AnySpec], numbers: list[int] | None) -> list[Cell]:
    """The cells to run: those with these numbers, or else all before the recorded one that record nothing."""
    cells = read(file)
    own = [cell for spec in specs if isinstance(spec, CallSpec) and (cell := recorded_cell(cells, spec))]
    if numbers is None:
        numbers = list(range(1, max(_end(file, cells, spec) for spec in specs) + 1))
        return [c for c in cells if c.number in numbers and c.source.strip() and (c in own or not c.header)]
    for number in numbers:
        if not 1 <= number <= len(cells):
            raise VCRError(f"There is no cell {number}: {file} has {len(cells)} code cells, counted from 1.")
        if cells[number - 1].header and cells[number - 1] not in own:
            raise VCRError(f"Cell {number} of {file} records a run, so it is never run as set-up.")
    return [cells[number - 1] for number in sorted(set(numbers))]


def _end(file: str, cells: list[Cell], spec: AnySpec) -> int:
    if recorded := recorded_cell(cells, spec):
        return recorded.number
    if isinstance(spec, CallSpec) and _defines(cells, spec):
        return len(cells)
    raise VCRError(
        f"{file} does not have the cell that recorded the run. Save the notebook, or name the set-up cells "
        "with --cells."
    )


def _defines(cells: list[Cell], spec: CallSpec) -> bool:
    definition = re.compile(rf"\b(def|class)\s+{re.escape(_function(spec))}\b")
    return any(definition.search(cell.source) for cell in cells)


def find(log: Log, folder: str) -> tuple[str, list[Cell]] | None:
    """The notebook that a run seems to be from, with its set-up cells. Jupyter tells a kernel its file."""
    spec = log.begin_body().program
    told = RecordedRun(log).state_at(0).env.get("JPY_SESSION_NAME", "")
    near = sorted(Path(folder).glob("*.ipynb"))[:_MOST_SOUGHT]
    for file in filter(lambda name: name.endswith(".ipynb"), [told, *map(str, near)]):
        try:
            return file, set_up_of(file, [spec], None)
        except VCRError:
            continue
    return None


def run(cells: list[Cell], tools: list[str], unguarded: list[str]) -> list[str]:
    """Runs the cells in a new shell. Gives a line for each statement that was left out or has failed."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    return [note for cell in cells for note in _run_cell(cell, tools, str(cell.number) in unguarded)]


def _run_cell(cell: Cell, tools: list[str], is_unguarded: bool) -> Iterator[str]:
    try:
        program = programs.cell(cell.body, f"cell {cell.number}")
        nodes = ast.parse(programs.as_python(cell.body)).body
    except SyntaxError as error:
        yield f"Cell {cell.number} was left out, since it does not compile: {error.msg}."
        return
    for node, statement in zip(nodes, guarded.statements(program), strict=True):
        place = f"Cell {cell.number}, `{clip(ast.unparse(node), 60)}`,"
        if cell.header and not isinstance(node, _DEFINITIONS):
            continue
        if not isinstance(node, _DEFINITIONS) and _works_on_runs(statement.codes[0], program):
            yield f"{place} was left out, since it works on stored runs."
            continue
        try:
            if is_unguarded:
                _as_it_is(statement)
            else:
                guarded.run(statement, tools)
        except guarded.Stopped as stopped:
            yield f"{place} was stopped before it could {stopped}."
        except (Exception, SystemExit) as error:
            yield f"{place} raised {clip(explain(error), 200)}"


def _works_on_runs(code: CodeType, program: Program) -> bool:
    package = sys.modules[PACKAGE]
    functions = [getattr(package, name, None) for name in _ON_RUNS]
    values = [program.variables[name] for name in code.co_names if name in program.variables]
    if any(value is package for value in values) and _ON_RUNS.intersection(code.co_names):
        return True
    return any(value is function for value in values for function in filter(None, functions))


def _as_it_is(statement: Program) -> None:
    started = statement.run(statement, lambda: None)
    if statement.is_async:
        assert statement.idle_loop
        statement.idle_loop().run_until_complete(started)
