"""Two changes to how the user's own modules are imported, for as long as a request lasts."""

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import NoReturn, TypeVar

from ..engine.operation import Operation
from ..state.codec import decode
from ..state.values import usercode

T = TypeVar("T")


class _FromSource(SourceFileLoader):
    def path_stats(self, path: str) -> NoReturn:
        raise OSError("the cached bytecode is not used")


def deliberately(load: Callable[[], T]) -> T:
    """Whatever is imported under this call is meant to be."""
    return load()


def _is_only_for_a_value() -> bool:
    """Whether a recorded value is being looked at, or restored before its run and that run's guard start."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    codes = {frame.f_code for frame in frames}
    decoding = (frame for frame in frames if frame.f_globals is vars(decode))
    builders = [each for frame in decoding if isinstance(each := frame.f_locals.get("self"), decode.Builder)]
    if not builders or deliberately.__code__ in codes:
        return False
    is_looking = not any(isinstance(builder, decode.Reviver) for builder in builders)
    return is_looking or Operation.__init__.__code__ in codes


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == usercode.PACKAGE:
            return None
        # An editable install may have a finder of its own, after Python's.
        later = (
            each for each in sys.meta_path[sys.meta_path.index(PathFinder) :] if hasattr(each, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if not (spec and spec.origin and usercode.is_user_file(spec.origin)):
            return spec
        if _is_only_for_a_value():
            raise ImportError(f"{name} is not imported just to rebuild a value")
        if type(spec.loader) is SourceFileLoader:
            spec.loader = _FromSource(name, spec.origin)
        return spec


@contextlib.contextmanager
def careful() -> Iterator[None]:
    """No module is imported with no guard just for an object of its classes: an import may have effects.

    And each is compiled anew. Python trusts its cache if a file's size and its time, in whole seconds, are as
    they were, and a coding agent's next edit may well change neither.
    """
    finder = _Finder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
