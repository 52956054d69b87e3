"""Gives a run its fields: those of `vcr.meta`, a tracked call's arguments, and what a branch inherits."""

import contextlib
import inspect
from collections.abc import Mapping

from ..engine import context
from ..engine.modes import Mode
from ..engine.operation import Operation
from ..engine.program import TrackedCall
from ..engine.run import Run, run_of
from ..engine.tools.functions import by_name
from ..errors import StoreError
from ..settings import settings
from ..state.values.contents import MISSING
from ..store import cells, fields
from ..store.fields import Field
from ..tape.bodies import CallSpec
from ..tape.log import Log
from ..traces import keeping


def meta(**given: object) -> None:
    """Gives the present run fields, by which `vcr.runs` finds it. Outside a run it does nothing.

    >>> vcr.meta(user=request.user, plan="pro")
    >>> vcr.runs(user="alice")
    """
    found = context.current() or context.of_plumbing()
    if found is None or run_of(found).plan.store is None:
        return
    run = run_of(found)
    with context.within(None), run.recorder.lock, run.recorder.shield("keep the run's fields"):
        if not run.recorder.ended:
            _set(run, _fields(given, found.parent, len(run.log.entries)))


def _fields(given: Mapping[str, object], step: int | None, after: int) -> dict[str, Field]:
    return {
        fields.column_of(name): Field(cells.unmasked(value), step, after) for name, value in given.items()
    }


def _set(run: Run, given: Mapping[str, Field]) -> None:
    if not run.writer.fields.set(given):
        run.recorder.note(f"A run has at most {fields.MOST} fields. The later ones were left out.")
    run.writer.save_fields()


def begin(started: Operation) -> None:
    run, plan, program = started.run, started.plan, started.program
    if plan.store is None:
        return
    with context.within(None), run.recorder.lock, run.recorder.shield("keep the run's fields"):
        run.writer.log, first = run.log, dict[str, Field]()
        if plan.tape and plan.tape.events.source:
            inheritance = _Inheritance(run, plan.tape)
            run.control.on_finish[inheritance] = inheritance.settle
            first = dict(inheritance.lent)
        if program.call and type(program.spec) is CallSpec:
            first |= _fields(_scalar_arguments(program.call), None, 0)
        _set(run, first)


def _scalar_arguments(call: TrackedCall) -> dict[str, object]:
    """By their parameters' names, defaults included."""
    # A decorator may supply some of the arguments itself, so that only its own signature fits.
    for follow in (True, False):
        with contextlib.suppress(TypeError, ValueError):
            signature = inspect.signature(call["function"], follow_wrapped=follow)
            bound = signature.bind(*call["args"], **call["kwargs"])
            bound.apply_defaults()
            named = by_name(list(signature.parameters.values()), bound.arguments)
            scalars = {name: value for name, value in named.items() if cells.scalar(value) is not MISSING}
            return {name: value for name, value in scalars.items() if name not in settings.exclude}
    return {}


class _Inheritance:
    """A branch has the fields that its tape had at the fork point, and those that its served calls had set.

    A field that was set later may tell how the tape came out, which is no fact about the branch.
    """

    def __init__(self, run: Run, tape: Log) -> None:
        self._run, self._tape = run, tape
        try:
            stored = keeping.of_a_log(tape).read()
        except StoreError:
            stored = keeping.of_a_log(tape).brought
        self._theirs = {
            each.name: Field(each.value, each.step, each.after) for each in stored if each.kind == "field"
        }
        self.lent = {column: field for column, field in self._theirs.items() if self._is_before(field)}
        """What it starts with. Its fork point may still move to an earlier step."""

    def _is_before(self, field: Field) -> bool:
        # `--replay` runs today's cell, which sets what it still sets.
        return self._run.plan.mode is not Mode.RERUN and field.after <= (self._run.log.row.forked_at or 0)

    def settle(self) -> None:
        with self._run.recorder.shield("keep the run's fields"):
            own = self._run.writer.fields.by_column
            for column, field in self.lent.items():
                if own.get(column) is field and not self._is_before(field):
                    del own[column]
            self._run.writer.fields.set(self._of_served_calls(own))

    def _of_served_calls(self, own: Mapping[str, Field]) -> dict[str, Field]:
        """The code of a served call did not run, and so did not set them again."""
        inside = {column: field.step for column, field in self._theirs.items() if field.step is not None}
        if not inside:
            return {}
        served = {e.head.source: e.index for e in self._run.log.entries if not e.head.entered}
        found, entries = {}, self._tape.entries
        for column, step in inside.items():
            index = served.get(self._tape.identity(entries[step])) if step < len(entries) else None
            if index is not None and (column not in own or own[column].after <= index):
                found[column] = Field(self._theirs[column].value, index, index + 1)
        return found
