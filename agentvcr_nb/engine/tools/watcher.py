"""Watches the calls after a reply for the tools that no name leads to."""

import inspect
import sys
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType

from ...data.step_kinds import TOOL
from ...state.values.usercode import PACKAGE, code_of, is_hook, is_user_namespace
from ...tape.bodies import Found
from .. import context as contexts
from ..call import Call
from ..context import Context, within
from ..frames import is_bottom
from ..hooks import call_events
from ..run import Run
from . import evidence, quiet_calls
from .by_name import NamedTools
from .evidence import Evidence, Match
from .found import FoundTools
from .found_calls import FoundCall, address_of, found_call, own_name
from .functions import MARK, Callee, marked
from .replies import Ask, Window, Windows, first_mentioned
from .request_path import RequestPath, is_plumbing, package_of
from .suspects import Suspect

_MOST_CALLS = {False: 100_000, True: 2_000_000}
"""How many Python calls are watched after a reply, by whether it has asked for a tool."""
_MOST_TRIES = 10
"""How often a function is looked at with nothing to tie it to the reply."""
_MOST_LOOKS = 300
"""How often a function of the user's is looked at after one reply, beside its asks. More is work on data."""
_NO_PLAIN_CALL = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def _is_a_plain_function(code: CodeType) -> bool:
    name = code.co_name
    is_special = name.startswith(("<", "__")) and name not in ("<lambda>", "__call__")
    is_a_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_flags & _NO_PLAIN_CALL
    return bool(is_a_function) and not is_special and not is_hook(code)


def _is_a_callback(frame: FrameType) -> bool:
    """Whether a library has called it, as it does a validator or a listener."""
    caller = frame.f_back
    while caller and not is_bottom(caller) and not is_user_namespace(caller.f_globals):
        if package_of(caller) not in sys.stdlib_module_names | {PACKAGE}:
            return True
        caller = caller.f_back
    return False


class Watcher:
    """Makes suspects of the calls that may be tools, and steps of the suspects that are."""

    def __init__(
        self,
        run: Run,
        windows: Windows,
        named: NamedTools,
        found: FoundTools,
        announce: Callable[[Call, Context], None],
    ) -> None:
        """`announce` is called just before a suspect that is still running becomes a step."""
        self._run, self._windows, self._named, self._found = run, windows, named, found
        self._announce = announce
        self.path = RequestPath()
        self.quiet: list[Suspect] = []
        """The suspects that have ended with no effect. What comes next decides about them."""
        self._suspects: list[Suspect] = []
        self._answered: set[str] = set()
        """The tools whose function it has found."""
        self._kinds: dict[object, str] = {}
        """By a module's name: `user`, `library`, or empty for what is never a tool."""
        self._calls: Counter[int] = Counter()
        self._tries: Counter[int] = Counter()
        self._looks: Counter[int] = Counter()
        """These three are by the id of the code."""
        self._most_looks = _MOST_LOOKS
        self._calls_left, self._is_counting, self._lacks_a_tool = 0, False, False
        self._is_unasked = False
        """Whether a watched reply has asked for no tool. The start of the next request ends such a watch."""

    def restart(self, window: Window) -> None:
        self._calls_left, self._is_counting = _MOST_CALLS[bool(window.asks)], False
        self._looks, self._most_looks = Counter(), _MOST_LOOKS + 2 * len(window.asks)

    def refresh(self) -> None:
        """Listens on this thread if a tool may come, and stops listening if none can."""
        run = self._run
        watched = [window for window in self._windows.open if window.is_watched]
        is_early = run.player and not (
            run.player.forks and len(run.log.entries) >= (run.log.row.forked_at or 0)
        )
        if watched and not is_early and not run.recorder.ended:
            self._lacks_a_tool = any(self._has_no_function(ask) for window in watched for ask in window.asks)
            self._is_unasked = not all(window.asks for window in watched)
            call_events.listeners.add(self._called)
            call_events.listen_here(self._called)
        elif self._called in call_events.listeners:
            self._stop_listening()

    def _has_no_function(self, ask: Ask) -> bool:
        return not (ask.is_typed or self._named.has(ask.name) or ask.name in self._answered)

    def _stop_listening(self) -> None:
        call_events.listeners.discard(self._called)
        call_events.stop_here()

    def close(self) -> None:
        for suspect in self._suspects:
            suspect.abandon()
        self._suspects, self.quiet = [], []
        self._stop_listening()

    def _kind_of(self, frame: FrameType) -> str:
        if is_user_namespace(frame.f_globals):
            return "user"
        return "" if is_plumbing(package_of(frame)) or package_of(frame) == "pydantic" else "library"

    def _called(self, frame: FrameType) -> None:
        """Every call on the thread comes here, so most must leave at once."""
        module = frame.f_globals.get("__name__")
        if (kind := self._kinds.get(module)) is None:
            kind = self._kinds[module] = self._kind_of(frame)
        if self._is_counting:
            self._calls_left -= 1
            if self._calls_left < 0:
                self._stop_watching(self._windows.open)
        else:  # An SDK that builds its first reply makes very many calls.
            self._is_counting = bool(frame.f_back and is_user_namespace(frame.f_back.f_globals))
        if kind == "user" and self._looks[id(frame.f_code)] > self._most_looks:
            return
        if kind == "user" or (
            kind and (self._lacks_a_tool or (self._is_unasked and self.path.starts_a_request(frame.f_code)))
        ):
            context = contexts.current()
            if context and context.owner is self._run and call_events.is_starting(frame):
                with self._run.recorder.shield("look for tools"):
                    self._consider(frame, context, is_the_users=kind == "user")

    def _stop_watching(self, windows: list[Window]) -> None:
        for window in windows:
            window.is_watched = False
        self.refresh()

    def _consider(self, frame: FrameType, context: Context, *, is_the_users: bool) -> None:
        code = frame.f_code
        if self.path.starts_a_request(code):
            self._stop_watching([window for window in self._windows.of_lane(context) if not window.asks])
        if self.path.has(code):
            return
        self._looks[id(code)] += is_the_users
        if not _is_a_plain_function(code):
            return
        if not is_the_users and self._tries[id(code)] >= _MOST_TRIES:
            return
        with within(None), self._run.monitor.lock:
            windows = self._windows.around(context)
            if not any(window.is_watched for window in windows) or not self._run.is_past_prefix():
                return
            self._calls[id(code)] += is_the_users
            if self._looks[id(code)] > self._most_looks:
                return
            call = (
                self._of_the_user(frame, context, windows)
                if is_the_users
                else self._of_a_library(frame, windows)
            )
            if call is None or not self._is_likelier(call, context.suspect):
                return
            gives_way = self._gives_way(call) if is_the_users else call.match.evidence < Evidence.ALL
        suspect = Suspect(self._run, frame, context, call, self.make_a_step, self._ended)
        suspect.gives_way = gives_way
        self._suspects = [*(each for each in self._suspects if each.is_running), suspect]

    def _is_likelier(self, call: FoundCall, outer: object) -> bool:
        """Whether a call is a likelier tool than the suspect that it runs inside."""
        if not isinstance(outer, Suspect) or call.match.evidence > outer.call.match.evidence:
            return True
        if outer.call.match.ask and call.match.evidence < Evidence.PART:
            return not outer.call.answers and evidence.gives_a_value(code_of(call.function))
        return outer.gives_way

    def _gives_way(self, call: FoundCall) -> bool:
        """Such a call does more than a tool: it hands the result back, or it logs each call."""
        match = call.match
        if match.ask:
            return not call.answers or self.path.may_be_reached_by(call)
        return match.evidence is Evidence.CARRIES

    def _plain_call(self, frame: FrameType) -> Call | None:
        """None where a replay could not find the function to hook it, as for a closure that is brand new."""
        code, module = frame.f_code, frame.f_globals.get("__name__")
        functions = self._found.functions_near(f"{module}:{code.co_qualname}")
        function = next((each for each in functions if _is_running(each, frame)), None)
        if function is None or function in marked or {MARK, "__wrapped__"} & vars(function).keys():
            return None
        return Callee(function, Call, kind=TOOL, name=own_name(function)).described_by(frame)

    def _of_a_library(self, frame: FrameType, windows: list[Window]) -> FoundCall | None:
        asks = [ask for each in windows for ask in each.asks if self._has_no_function(ask)]
        variables = frame.f_locals
        given = {name: value for name, value in variables.items() if name not in ("self", "cls")}
        places = evidence.places_in(given)
        if not any(evidence.to_an_ask(places, ask).evidence for ask in asks):
            self._tries[id(frame.f_code)] += 1
            return None
        plain = self._plain_call(frame)
        match = evidence.to_asks(plain, asks) if plain else Match()
        if plain is None or match.evidence not in (Evidence.ALL, Evidence.CARRIES):
            return None
        call = found_call(plain, match, Found(function=address_of(plain.function), name=plain.name))
        return call if call.answers else None

    def _of_the_user(self, frame: FrameType, context: Context, windows: list[Window]) -> FoundCall | None:
        if (plain := self._plain_call(frame)) is None:
            return None
        done = {each.call.match.ask for each in self.quiet if each.call.function is plain.function}
        match = evidence.to_asks(plain, (ask for each in windows for ask in each.asks if ask not in done))
        if match.ask is None and windows[0].owner is None:
            keys = self._named.keys_of(plain)
            match = max(
                (evidence.to_text(plain, each, keys) for each in windows), key=lambda each: each.strength
            )
            if match.evidence >= Evidence.PART:
                keys += self._named.names_of_the_receiver(plain)
            match.name = match.name or first_mentioned(keys, windows)
        if match.evidence < Evidence.PART and match.ask is None:
            self._tries[id(frame.f_code)] += not match.evidence
            is_tired = self._tries[id(frame.f_code)] > _MOST_TRIES and not match.evidence
            if is_tired or windows[0].owner is not None or _is_a_callback(frame):
                return None
        if match.evidence < Evidence.ALL and self.path.may_be_reached_by(plain):
            return None
        found = Found(
            function=address_of(plain.function), name=match.name or plain.name, name_in=match.name_in
        )
        return found_call(plain, match, found, is_known=self._named.has(match.ask.name if match.ask else ""))

    def _ended(self, suspect: Suspect) -> None:
        ask = suspect.call.match.ask
        has_one_inside = any(suspect in each.chain() for each in self.quiet)
        is_the_users = is_user_namespace(suspect.call.function.__globals__)
        is_missing = not (ask and self._named.has(ask.name))
        if is_the_users and is_missing and not has_one_inside and quiet_calls.may_be_a_tool(suspect):
            suspect.conclude()
            self.quiet.append(suspect)

    def make_a_step(self, suspect: Suspect) -> None:
        """It is about to touch the world, or to make a step of its own."""
        with self._run.monitor.lock:
            self.quiet = [each for each in self.quiet if suspect not in each.chain()]
        self._announce(suspect.call, suspect.outside)
        self._keep([suspect])

    def decide_about_the_quiet(self, request: str | None) -> None:
        with self._run.monitor.lock:
            quiet, self.quiet = self.quiet, []
        tools = quiet_calls.tools_among(quiet, request)
        for suspect in tools:
            self._announce(suspect.call, suspect.outside)
        self._keep(tools)

    def _keep(self, suspects: list[Suspect]) -> None:
        with self._run.monitor.lock:
            steps = Counter(id(code_of(each.call.function)) for each in suspects)
            for each in suspects:
                assert each.call.found
                code = id(code_of(each.call.function))
                each.call.found.has_other_calls = self._calls[code] > steps[code]
                self._found.keep(each.call.found)
                if each.call.answers:
                    self._answered.add(each.call.name)
                self._run.recorder.withhold(each.draws)
        for each in suspects:
            each.become_a_step()


def _is_running(function: FunctionType, frame: FrameType) -> bool:
    """Closures of one factory share their code."""
    cells = zip(frame.f_code.co_freevars, function.__closure__ or (), strict=False)
    try:
        is_its_closure = all(frame.f_locals.get(name) is cell.cell_contents for name, cell in cells)
    except ValueError:  # a cell is empty
        return False
    return code_of(function) is frame.f_code and is_its_closure
