"""`--each`: while a cell runs, each call of one function is a run of its own."""

import contextlib
import inspect
from collections.abc import Callable
from types import FunctionType

from ..data.step_kinds import AGENT
from ..engine import context
from ..engine.call import Arguments
from ..engine.hooks.patches import Patches
from ..engine.hooks.swap import style_of, swap
from ..engine.plan import Plan
from ..engine.tools.functions import MARK
from ..errors import VCRError
from ..state.values.contents import MISSING, Globals
from ..tape.log import Log
from . import tracked_calls


def _as_passed(
    function: FunctionType, args: tuple[object, ...], kwargs: Arguments
) -> tuple[tuple[object, ...], Arguments]:
    """A hook is given the defaults too.

    As arguments of the run they would outlast a change of the function.
    """
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    for name, parameter in reversed(list(signature.parameters.items())):
        if name in bound.arguments and bound.arguments[name] is parameter.default:
            del bound.arguments[name]
        elif name in bound.arguments and parameter.kind in (
            parameter.POSITIONAL_ONLY,
            parameter.VAR_POSITIONAL,
        ):
            break  # those before it cannot be left out
    return bound.args, bound.kwargs


class EachCall:
    """Hooks the function that `name` leads to, also where the cell defines it, or binds the name anew."""

    def __init__(self, name: str, variables: Globals, plan: Callable[[], Plan], *, has_files: bool) -> None:
        self._name, self._variables, self._plan = name, variables, plan
        self._has_files, self._patches = has_files, Patches()
        self._hooked: set[FunctionType] = set()
        self.runs: list[str] = []
        """The ids, in the order in which the runs ended."""
        self.troubled: list[Log] = []
        """The runs in which `check()` finds a problem."""

    def hook(self) -> bool:
        """Whether the name leads to a function by now."""
        found = self._found()
        function = getattr(found, "__func__", found)
        if found is MISSING:
            return False
        if not isinstance(function, FunctionType):
            raise VCRError(
                f"--each takes a Python function or a method, and {self._name} is a {type(found).__name__}. "
                "Put the call into a function of your own."
            )
        if function not in self._hooked:
            self._hooked.add(function)
            swap(function, self._handler(function), self._patches)
        return True

    def _found(self) -> object:
        first, *attributes = self._name.split(".")
        found = self._variables.get(first, MISSING)
        with contextlib.suppress(AttributeError):
            for attribute in attributes:
                found = MISSING if found is MISSING else getattr(found, attribute)
            return found
        return MISSING

    def _handler(
        self, hooked: FunctionType
    ) -> Callable[[FunctionType, tuple[object, ...], Arguments], object]:
        # Under `@vcr.track` it would start a run by itself, with another name and none of the cell's flags.
        is_tracked = getattr(hooked, "__agentvcr_fields__", {}).get("kind") == AGENT
        function = inspect.getattr_static(hooked, MARK) if is_tracked else hooked
        style = style_of(function)

        def handle(real: FunctionType, args: tuple[object, ...], kwargs: Arguments) -> object:
            if context.current() or context.of_plumbing():
                return real(*args, **kwargs)
            tracked = tracked_calls.Tracked(
                function, style, self._name, self._plan, self._has_files, self._ended
            )
            tracked.run = function if is_tracked else real
            return tracked_calls.STYLES[style](tracked, *_as_passed(real, args, kwargs))

        return handle

    def _ended(self, log: Log) -> None:
        self.runs.append(log.id)
        if any(not problem.is_a_hint for problem in log.problems):
            self.troubled.append(log)

    def close(self) -> None:
        self._patches.roll_back()
