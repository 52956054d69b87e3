"""Hooks the functions that were found to be tools, in this run or on its tape."""

import functools
from dataclasses import dataclass, field
from types import FunctionType

from msgspec.structs import replace

from ...data.step_kinds import TOOL
from ...state.codec.decode import as_recorded
from ...state.codec.encode import find_named
from ...state.compare import differences
from ...state.values.usercode import code_of, is_user_function
from ...tape.bodies import Found
from ...tape.log import Log
from ..call import Call
from ..context import Context, within
from ..hooks.imports import when_imported
from ..hooks.patches import Patches
from ..run import Run
from . import evidence, hooks
from .by_name import NamedTools
from .evidence import Evidence, Match
from .found_calls import FoundCall, address_of, found_call, own_name
from .functions import Callee
from .replies import Windows, first_mentioned, owner_of


@dataclass
class _Tool:
    """What is known of one function."""

    found: Found
    asked: set[str] = field(default_factory=set)
    """The tools that it has been given the arguments of."""
    has_a_step: bool = False


def is_next_on_the_tape(run: Run, call: Call, context: Context, *, exactly: bool) -> bool:
    """Whether the recording made a step of such a call here. With `exactly`, its input counts too."""
    assert run.player and call.found
    prefix = run.player.prefix
    for entry in prefix.coming(context):
        recorded = prefix.log.call_body(entry).found if entry.head.found and entry.name == call.name else None
        if recorded and recorded.function == call.found.function:
            changes = differences(prefix.log.input(entry), as_recorded(call.input))
            if not exactly or next(changes, None) is None:
                return True
    return False


def _found_in(log: Log) -> list[Found]:
    last = {(e.name, e.head.code): e for e in (*log.entries, log.held) if e and e.head.found and e.head.code}
    return [found for entry in last.values() if (found := log.call_body(entry).found)]


class FoundTools:
    """From the call at which a function was found, each call of it is a step."""

    def __init__(self, run: Run, patches: Patches, windows: Windows, named: NamedTools) -> None:
        self._run, self._patches, self._windows, self._named = run, patches, windows, named
        self._known = run.recorder.variables.snapshots.tracker.roots.functions
        self._tools: dict[str, _Tool] = {}
        self._unhooked: set[str] = set()
        """The addresses that have not led to a function yet."""
        self._searched = 0
        for log in [run.plan.tape, *run.plan.earlier_runs] if run.plan.tape else []:
            for found in log.kept(_found_in):
                self.add(found)
        run.recorder.after_look.append(self._search)
        self._search()
        if modules := {address.partition(":")[0] for address in self._unhooked if ":" in address}:
            when_imported(modules, self._search_after_an_import, patches)

    def _search_after_an_import(self, name: str, module: object) -> None:
        """The agent may import a tool just before it calls it."""
        with within(None), self._run.monitor.lock, self._run.recorder.shield("look for tools"):
            self._search()

    def add(self, found: Found) -> None:
        tool = self._tools.setdefault(found.function, _Tool(replace(found, asked="")))
        tool.found.has_other_calls |= found.has_other_calls
        tool.asked.update(filter(None, [found.asked]))
        self._unhooked.add(found.function)

    def functions_near(self, address: str) -> list[FunctionType]:
        """Those that the address may mean."""
        named = [layer for layer in hooks.layers(find_named(address)) if type(layer) is FunctionType]
        name = address.partition("#")[0].rpartition(".")[2].rpartition(":")[2]
        near = [function for function in list(self._known) if code_of(function).co_name == name]
        return list(dict.fromkeys(named + near))

    def _search(self) -> None:
        """The program may import or define a function later, or define it again."""
        wanted = self._unhooked if self._searched == len(self._known) else self._tools
        self._searched = len(self._known)
        for address in list(wanted):
            for function in self.functions_near(address):
                if address_of(function) != address:
                    continue
                self._unhooked.discard(address)
                if not hooks.is_hooked(self._run, function):
                    callee = Callee(function, Call, kind=TOOL, name=own_name(function))
                    recast = functools.partial(self._as_a_step, self._tools[address])
                    hooks.hook(
                        self._run, function, functools.partial(callee.drive, recast=recast), self._patches
                    )

    def keep(self, found: Found) -> None:
        """A function has just been found."""
        self.add(found)
        self._search()

    def _match(self, tool: _Tool, plain: Call, context: Context) -> Match:
        match = evidence.to_asks(plain, (ask for each in self._windows.around(context) for ask in each.asks))
        if match.ask is None or match.ask.name in tool.asked or match.is_in_receiver:
            return match
        may_be_another_tool = (
            match.is_told or match.is_named or (tool.asked and match.evidence is Evidence.ALL)
        )
        return match if may_be_another_tool else Match()

    def _word_for(self, plain: Call, context: Context) -> str:
        """The function was found under a word of the model's. It may be behind other words too."""
        words = [*self._named.keys_of(plain), *self._named.names_of_the_receiver(plain)]
        return first_mentioned(words, self._windows.around(context)) or next(iter(words), plain.name)

    def _has_been_a_step(self, call: FoundCall) -> bool:
        """A call inside a tool is mostly no step. But that tool's leave must not repeat an effect."""
        run = self._run
        with run.monitor.lock:
            return run.boundary is not None and run.boundary.has_happened(run.describe(call))

    def _as_a_step(self, tool: _Tool, plain: Call, context: Context) -> FoundCall | None:
        run, match = self._run, self._match(tool, plain, context)
        name = match.ask.name if match.ask else ""
        is_known = self._named.has(name)
        call = found_call(plain, match, tool.found, is_known=is_known)
        if not (name or tool.found.name_in) and call.name not in (plain.name, plain.function.__name__):
            call.name = self._word_for(plain, context)
        if not is_user_function(plain.function):
            is_meant = name in tool.asked  # a library uses its function for much else
        elif name:
            is_meant = name in tool.asked or not (is_known and call.answers)
        else:
            is_meant = owner_of(run.log, context) is None
        if not is_meant and context.in_call and is_user_function(plain.function):
            is_meant = self._has_been_a_step(call)
        if run.player and not run.is_past_prefix() and not context.in_call:
            # A call that the tape lacks came before the function was found, or else it is a divergence.
            exactly = tool.found.has_other_calls
            is_extra = is_meant and tool.has_a_step and not exactly
            is_meant = is_extra or is_next_on_the_tape(run, call, context, exactly=exactly)
        tool.has_a_step |= is_meant
        return call if is_meant else None
