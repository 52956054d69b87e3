"""Follows a run's requests, replies and steps, to find the functions behind its tools.

A tool is found by its name where it can be. Else it is found by what it does, and the tape then says where.
"""

import contextlib

from ...data.step_kinds import TOOL
from ...tape.bodies import Found
from ..call import Call, ModelTurn, Outcome
from ..context import Context, within
from ..hooks import call_events
from ..hooks.patches import Patches
from ..hooks.swap import style_of
from ..plan import matches
from ..run import CallListener, Run
from ..stop import Stop
from . import evidence
from .by_name import NamedTools
from .evidence import Evidence, Match
from .found import FoundTools, is_next_on_the_tape
from .found_calls import FoundCall, address_of, found_call, is_the_answer, own_name, without_the_id
from .functions import marked
from .replies import Ask, Windows, owner_of, window_after
from .suspects import Suspect
from .watcher import Watcher

_MOST_UNOWNED = 1000
"""How many commands and statements of a run are steps of their own. More are a bulk load, and no agent."""


def finder_of(run: Run) -> "ToolFinder":
    assert isinstance(run.listener, ToolFinder)
    return run.listener


class ToolFinder(CallListener):
    """Knows which tool calls of the model's have had their step."""

    def __init__(self, run: Run, patches: Patches) -> None:
        self._run, run.listener = run, self
        self._windows = Windows(run.log)
        self.named = NamedTools(run, patches)
        self._found = FoundTools(run, patches, self._windows, self.named)
        self._watcher = Watcher(run, self._windows, self.named, self._found, self._tool_starts)
        self._proved: set[str] = set()
        """The tools that have made a step with no need of watching."""
        self._unowned = 0
        self._finds_by_doing = run.plan.matching > 1 and run.plan.imported is None
        run.control.on_finish[self] = self._finish
        run.workers.on_thread = call_events.listen_here
        patches.later(self._watcher.close)
        self.named.start()
        on_the_tape = (
            {entry.name for entry in run.plan.tape.entries} if run.plan.stubs and run.plan.tape else ()
        )
        self._unmet_stubs = {name for name in run.plan.stubs if name not in on_the_tape}

    def _hook_what_is_stubbed(self) -> None:
        """A function that is found only as it runs can no longer be stood in for."""
        for function in list(self._run.recorder.variables.snapshots.tracker.roots.functions):
            if (name := own_name(function)) in self._unmet_stubs and not self.named.wants(name):
                self._found.keep(Found(function=address_of(function), name=name))
        self._unmet_stubs = set()

    def unowned(self, plain: Call, context: Context, *, is_the_users: bool) -> Call | None:
        """The step for a command or a statement outside any tool, or None if it is to have none."""
        run = self._run
        if not self._finds_by_doing or context.suspect or self._unowned >= _MOST_UNOWNED:
            return None
        with within(None), run.monitor.lock:
            if owner_of(run.log, context) is not None:  # a fork has gone into that tool again
                return None
            windows = self._windows.around(context)
            match = evidence.to_asks(plain, (ask for each in windows for ask in each.asks))
            if match.evidence is not Evidence.ALL or (match.ask and self.named.has(match.ask.name)):
                match = Match()
            call = found_call(plain, match, Found(function=plain.name, name=plain.name))
            call.acts = not plain.safe
            if run.player and not run.is_past_prefix():
                is_a_step = is_next_on_the_tape(run, call, context, exactly=plain.safe)
            else:
                is_a_step = is_the_users or match.ask is not None or evidence.quotes(plain, windows)
            self._unowned += is_a_step
            return call if is_a_step else None

    def recast(self, call: Call, context: Context) -> Call:
        if not (self._finds_by_doing and call.kind == TOOL and type(call) is Call):
            return call
        with self._run.monitor.lock:
            windows = self._windows.around(context) if self._windows.open else []
            asks = [ask for window in windows for ask in window.asks]
            if call.function not in marked and (names := self.named.names_for(call)):
                call.name = next((ask.name for ask in asks if ask.name in names), names[0])
        return without_the_id(call, asks) if asks else call

    def before(self, call: Call, context: Context) -> None:
        if isinstance(context.suspect, Suspect):
            self._step_inside(context.suspect, call, context)
        if call.kind == TOOL:
            self._tool_starts(call, context)
        elif isinstance(call, ModelTurn) and call.is_a_turn():
            self._request_starts(call, context)
        elif self._watcher.quiet:
            self._watcher.decide_about_the_quiet(None)

    def _step_inside(self, suspect: Suspect, call: Call, context: Context) -> None:
        """A tool may make a request, or ask a model. The loop that answers the model is no tool."""
        match, plan = suspect.call.match, self._run.plan
        if match.ask:
            is_likely = suspect.call.answers and not self.named.has(match.ask.name)
        else:
            is_likely = match.evidence >= (Evidence.ALL if call.safe or call.entered else Evidence.PART)
        if isinstance(call, ModelTurn) and any(each["role"] == "tool" for each in call.last_messages()):
            is_likely = False
        has_leave = matches((*plan.allow, *plan.rerun, *plan.stubs), call.name)
        if is_likely and call.kind != TOOL and not has_leave:
            self._watcher.make_a_step(suspect)
        else:
            with self._run.monitor.lock:
                suspect.dismiss()
        suspect.update(context)

    def _ask_of(self, call: Call, asks: list[Ask]) -> Ask | None:
        if isinstance(call, FoundCall):
            return call.match.ask if call.answers else None
        if named := [ask for ask in asks if ask.name == call.name]:
            return next((ask for ask in named if ask.arguments == call.input), named[0])
        match = evidence.to_asks(call, asks)
        is_tied = match.evidence is Evidence.ALL and is_the_answer(call, match, is_known=False)
        return match.ask if is_tied else None

    def _tool_starts(self, call: Call, context: Context) -> None:
        watcher = self._watcher
        with self._run.monitor.lock:
            windows = self._windows.around(context) if self._windows.open else []
            asks = [ask for window in windows for ask in window.asks]
            ask = self._ask_of(call, asks)
            if windows:
                self.named.answered(ask.name if ask else None)
            if ask:
                self._windows.take(ask)
                watcher.quiet = [each for each in watcher.quiet if each.call.match.ask is not ask]
            if ask and not call.found:
                self._proved.add(ask.name)
                for window in windows:
                    if ask in window.all_asks:
                        window.is_watched &= self._needs_watching(window.all_asks)
        if watcher.quiet:
            watcher.decide_about_the_quiet(None)
        watcher.refresh()
        if call.function and not call.entered and style_of(call.function) == "plain":
            call_events.pause_here()  # nothing else runs on this thread until it ends

    def _needs_watching(self, asks: list[Ask]) -> bool:
        return self._finds_by_doing and not (asks and all(ask.name in self._proved for ask in asks))

    def _request_starts(self, call: ModelTurn, context: Context) -> None:
        watcher, run = self._watcher, self._run
        is_anything_open = watcher.quiet or any(window.asks for window in self._windows.open)
        last = call.last_messages() if is_anything_open else []
        if watcher.quiet:
            watcher.decide_about_the_quiet("\n".join(message["content"] for message in last))
        with run.monitor.lock:
            self.named.check_asked()
            self.named.offered(call.tools_offered())
            self._windows.close(context, {message.get("tool_call_id") for message in last})
            for window in self._windows.open:
                window.is_watched &= run.control.lanes.is_at_work(window.lane) or bool(window.asks)
            if self._finds_by_doing and not context.in_call:
                watcher.path.note(call, context)
        watcher.refresh()

    def after(self, call: Call, outcome: Outcome, context: Context) -> None:
        if isinstance(call, ModelTurn) and call.is_a_turn() and not outcome.error:
            self._reply_has_come(call, outcome, context)
        if self._windows.open:
            self._watcher.refresh()

    def _reply_has_come(self, call: ModelTurn, outcome: Outcome, context: Context) -> None:
        reply = call.reply(outcome)
        names = {each["name"] for each in reply.tool_calls}
        typed = {name for name in names if call.forces(name) or self.named.is_a_schema(name)}
        forced = {name for name in typed if call.forces(name) or call.tools_offered() == [name]}
        self.named.asked(names - typed)
        window = window_after(reply, typed, forced, context.lane, owner_of(self._run.log, context))
        # What a tool does with the reply of a model of its own is that tool's work.
        if names - typed or (window.text.strip() and window.owner is None):
            window.is_watched = self._needs_watching(window.asks)
            self._windows.add(window)
            self._watcher.restart(window)
            if self._unmet_stubs and window.is_watched:
                self._hook_what_is_stubbed()

    def _finish(self) -> None:
        if not self._run.control.latch:
            with contextlib.suppress(Stop):
                self._watcher.decide_about_the_quiet(None)
        self._watcher.close()
        self.named.report()
