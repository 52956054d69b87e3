"""Runs a test's body as a program: recorded, or against its recording. Nothing stored is executed."""

import asyncio
import contextlib
import functools
import glob
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import pytest

from ..engine.modes import Mode
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..errors import VCRError, warn
from ..runner import file_options, launch, programs
from ..secrets.vault import vault
from ..state.values.kinds import type_name
from ..tape.bodies import CallStyle, TestSpec
from ..tape.files.history import FileHistory
from ..tape.log import Log
from ..workspace import from_tape
from . import dummies, effects, failures, marker, summary, tapes
from .matching import Matcher
from .updating import Update
from .wording import TEMPORARY, Wording, base_name, replacer


def _fail(message: str) -> NoReturn:
    raise pytest.fail.Exception(vault.mask(message), pytrace=False) from None


def _places(item: pytest.Function) -> dict[str, str]:
    fixtures: dict[str, Any] = item.funcargs
    places = {"rootdir": item.config.rootpath, "tmp_path": fixtures.get("tmp_path")}
    if factory := fixtures.get("tmp_path_factory"):
        places["basetemp"] = factory.getbasetemp()
    return {name: str(path) for name, path in places.items() if path}


class _Test:
    def __init__(self, item: pytest.Function) -> None:
        self.item, self.function = item, item.obj
        self.marker, self.places = marker.read(item), _places(item)
        self.tape: Log | None = None
        self.update: Update | None = None
        self.recorded: list[Log] = []
        """The runs that calls may be served from."""
        self.tools = list(self.marker.tools)
        if item.config.getoption("agentvcr") != "record":
            self._open()

    def _open(self) -> None:
        if not os.path.exists(self.marker.file):
            _fail(failures.missing(self.item, self.marker.file))
        try:
            self.tape = tapes.open_tape(self.marker.file)
            if self.item.config.getoption("agentvcr") == "update":
                self.update = Update(self.item.config, self.marker.file, self.tape)
            self.recorded = [self.tape, *(self.update.earlier if self.update else ())]
            self.tools = list(dict.fromkeys([*self.tools, *self.tape.begin_body().tools]))
        except VCRError as problem:
            _fail(failures.unusable(self.item, problem))

    def _plan(self, wording: Wording) -> Plan:
        plan = Plan(None, self.item.name, "test", self.tools, rekey=self.matcher.rekey)
        placed = replacer({f"{{{name}}}": place for name, place in self.places.items()})
        plan.files = file_options.of_a_recording(map(placed, self.marker.files))
        if self.tape:
            plan.files = file_options.of_a_test(self.tape, plan.files)
            if plan.files:
                from_tape.learn_secrets(self.tape, FileHistory(self.tape).all_changes(), plan.files)
            plan.mode, plan.tape, plan.matching = Mode.TEST, self.tape, self.tape.begin.matching
            temporary = [glob.escape(self.places[name]) for name in TEMPORARY if name in self.places]
            plan.allow = (*self.marker.allow, *(os.path.join(folder, "*") for folder in temporary))
            plan.rerun, plan.secrets = self.marker.rerun, {**wording.today, **self.marker.secrets}
        return self.update.plan(plan) if self.update else plan

    def begin(self, style: CallStyle, args: tuple[object, ...], kwargs: dict[str, object]) -> Operation:
        program = programs.call(self.function, style, args, kwargs)
        program.spec = TestSpec(type_name(self.function), style, self.places)
        then, now, today = [*map(tapes.places, self.recorded)], self.places, tapes.credentials(None)
        names = {mask: name for log in self.recorded for mask, name in log.secrets.items()}
        self.wording = wording = Wording(
            [*map(tapes.credentials, self.recorded)] or [today], names, *then, now
        )
        self.matcher = Matcher(wording, self.tape, self.update.earlier if self.update else None)
        try:
            plan = self._plan(wording)
            # A served result names today's temporary folder.
            older = [(base_name(name), folder) for places in then for name, folder in places.items()]
            plan.reword = replacer(
                {old: now[name] for name, old in older if name in TEMPORARY and name in now}
            )
            return launch.begin(program, plan)
        except VCRError as problem:
            _fail(str(problem))

    def end(self, ran: Operation) -> object:
        __tracebackhide__ = True
        log, error = ran.run.log, ran.error
        latch = ran.run.control.latch
        if self.update:
            self._end_update(self.update, log, has_passed=error is None and latch is None)
            if latch and latch.call and error is None:
                _fail(failures.held(self.item, self.marker.file, latch))
        if self.tape and latch and error is None:
            _fail(failures.stopped(self.item, self.marker.file, latch, self.tape, self.matcher))
        if (
            not self.tape
            and log.row.status in ("ok", "error")
            and not isinstance(error, pytest.skip.Exception)
        ):
            self._save(log)
        if error is not None:
            raise error
        return ran.result

    def _save(self, log: Log) -> None:
        tapes.write(self.marker.file, [tapes.to_save(log)])
        effects.pending_file(self.marker.file).unlink(missing_ok=True)
        self._warn_of_secrets(log)

    def _end_update(self, update: Update, log: Log, *, has_passed: bool) -> None:
        if not update.has_changed(log) and (has_passed or log.held is None):
            outcome, text = summary.UNCHANGED, ""
        elif has_passed:
            outcome, text = summary.UPDATED, update.passed(log, self.wording)
            self._warn_of_secrets(log)
        else:
            outcome, text = summary.KEPT, update.failed(log, self.wording)
            if any(entry.end.error for entry in log.entries) and (unset := dummies.in_use()):
                text += f"\nThese variables are not set, and held dummies: {', '.join(unset)}"
        setattr(self.item, summary.ATTRIBUTE, (outcome, vault.mask(text)))

    def _warn_of_secrets(self, log: Log) -> None:
        if needed := [
            name for name in tapes.needed_secrets(log, self.recorded) if name not in self.marker.secrets
        ]:
            example = dict.fromkeys(needed, "any stand-in")
            warn(
                "A result holds a secret, which the recording does not keep. "
                f"To replay it anywhere, use @pytest.mark.agentvcr(secrets={example!r})."
            )


def _wrapped(test: _Test) -> Callable[..., object]:
    def plain(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        started = test.begin("plain", args, kwargs)
        started.start()
        return test.end(started)

    async def coroutine(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        if asyncio._get_running_loop() is None:
            _fail("@pytest.mark.agentvcr needs asyncio for an async test. Choose that backend.")
        started = test.begin("coroutine", args, kwargs)
        await started.astart()
        return test.end(started)

    return functools.wraps(test.function)(coroutine if inspect.iscoroutinefunction(test.function) else plain)


@contextlib.contextmanager
def taped(item: pytest.Item) -> Iterator[None]:
    """Whichever plugin calls the test finds the wrapper, which runs on that plugin's event loop."""
    __tracebackhide__ = True
    if not isinstance(item, pytest.Function):
        _fail(f"@pytest.mark.agentvcr is for test functions, and this is a {type(item).__name__}.")
    try:
        test = _Test(item)
    except VCRError as problem:
        _fail(str(problem))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(item, "obj", _wrapped(test))
        if hasattr(item.instance, "_testMethodName"):  # unittest looks an async test up itself
            patch.setitem(vars(item.instance), item.name, item.obj)
        yield
