"""Patches a library when it is imported, so that no run has to import one to find out."""

import importlib.abc
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from .patches import Patches


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, names: set[str], loaded: Callable[[str, ModuleType], None]) -> None:
        self.names, self._loaded = names, loaded

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.names:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if loader is not None and not isinstance(loader, type):
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                execute(module)
                if module.__name__ in self.names:
                    self._loaded(module.__name__, module)

            loader.exec_module = exec_module
        return spec


def when_imported(names: Iterable[str], loaded: Callable[[str, ModuleType], None], patches: Patches) -> None:
    """Calls `loaded` now for each module that is there, and for the others when they come."""
    names = list(names)
    finder = _Finder({name for name in names if name not in sys.modules}, loaded)
    for name in names:
        if name not in finder.names:
            loaded(name, sys.modules[name])
    sys.meta_path.insert(0, finder)
    patches.later(finder.names.clear)
    patches.later(lambda: sys.meta_path.remove(finder))
