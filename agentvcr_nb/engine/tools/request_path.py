"""The code that leads to a model call. It is the agent's loop, and so no tool."""

import sys
from types import CodeType, FrameType

from ...state.tracking.reach import Reach
from ...state.values import kinds
from ...state.values.usercode import code_of, is_user_frame
from ..call import Call
from ..context import Context
from ..frames import is_bottom

_PLUMBING = kinds.MACHINERY | sys.stdlib_module_names | {"requests", "urllib3", "aiohttp", "httpcore"}


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_plumbing(package: str) -> bool:
    return package in _PLUMBING


class RequestPath:
    """What has been on the stack at a request."""

    def __init__(self) -> None:
        self._codes: dict[int, CodeType] = {}
        self._of_the_sdk: set[int] = set()
        self._functions: set[str] = set()
        self._spellings: set[frozenset[str]] = set()
        """How the user's code calls into a library for a reply, such as `completions` and `create`."""

    def note(self, call: Call, context: Context) -> None:
        stack, frame = [], sys._getframe(1)
        while frame.f_back and not is_bottom(frame):
            stack.append(frame)
            frame = frame.f_back
        stack += context.frames
        if call.function:
            code = code_of(call.function)
            self._codes[id(code)] = code
            self._functions.add(code.co_qualname)
        if any(id(frame.f_code) not in self._codes for frame in stack):
            self._learn(stack)

    def _learn(self, stack: list[FrameType]) -> None:
        sdk, called = "", set[str]()
        for frame in stack:
            code = frame.f_code
            self._codes[id(code)] = code
            if is_user_frame(frame):
                self._functions.add(code.co_qualname)
                names = code.co_names
                self._spellings.update(
                    frozenset(names[max(at - 1, 0) : at + 1])
                    for at, name in enumerate(names)
                    if name in called
                )
                called.clear()
            elif not is_plumbing(package := package_of(frame)):
                called.add(code.co_name)
                if package == (sdk := sdk or package):
                    self._of_the_sdk.add(id(code))

    def has(self, code: CodeType) -> bool:
        return id(code) in self._codes

    def starts_a_request(self, code: CodeType) -> bool:
        return id(code) in self._of_the_sdk

    def may_be_reached_by(self, call: Call) -> bool:
        reach = Reach(call.function, [call.receiver, *call.arguments.values()])
        spells_one = any(spelling <= reach.attributes for spelling in self._spellings)
        return spells_one or not self._functions.isdisjoint(name for name, _ in reach.helpers)
