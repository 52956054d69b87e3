"""Carries a notebook's functions, classes and variables to another process.

cloudpickle alone gives each function a private copy of its globals, where a fork could neither rewind nor
edit them, and fails whole at the first client that a function mentions. Here the functions land in the
worker's own `__main__`, and a variable that cannot be copied travels as its name, for `setup` to fill.
Where there is no `setup`, the usual SDK clients are copied too: see `clients/`.
"""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..engine.tools import functions
from ..errors import VCRError
from ..state.tracking.bytecode import is_shell_name
from ..state.values import kinds
from ..state.values.usercode import is_user_module
from .clients.copying import ClientCopier
from .clients.surroundings import Surroundings

Setup = Callable[[], Mapping[str, object] | None] | str
_LARGEST = 64 * 2**20
"""A larger variable, such as a model's weights, is not copied to every worker unasked."""
_MAIN = ""
_ABSENT = object()


class CannotPickle(VCRError):
    """What the forks need cannot get to a worker."""


class _Sink(io.BytesIO):
    """A buffer that refuses to grow past `_LARGEST`."""

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _LARGEST:
            raise pickle.PicklingError(f"it is larger than {_LARGEST >> 20} MB")
        return super().write(data)


class _Packer(cloudpickle.Pickler):
    """Pickles values of the notebook, and notes the variables, files, modules and tools that it meets."""

    def __init__(self, main: dict[str, object], by_name: Mapping[int, str], *, clients: bool) -> None:
        """The objects in `by_name` travel as their names. `clients` says whether SDK clients are copied."""
        self.clients = ClientCopier() if clients else None
        self.sink = _Sink()
        super().__init__(self.sink)
        self._by_name = by_name
        self._main = self.globals_ref[id(main)] = {"__name__": "__main__"}
        self.named: set[str] = set()
        self.files: set[str] = set()
        self.marked: list[object] = []
        self.modules: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        if value is self._main:
            return _MAIN
        name = self._by_name.get(id(value))
        if name:
            self.named.add(name)
        return name

    def reducer_override(self, value: Any) -> object:
        cls = type(value)
        if cls in (FunctionType, ModuleType) or issubclass(cls, type):
            home = value.__name__ if cls is ModuleType else value.__module__
            if home != "__main__" and is_user_module(sys.modules.get(home)):
                self.modules.add(home)
        if cls is CodeType:
            # cloudpickle drops the file's name, which frames and tracebacks need.
            self.files.add(value.co_filename)
            return marshal.loads, (marshal.dumps(value),)
        if cls is FunctionType and functions.MARK in vars(value):
            self.marked.append(vars(value)[functions.MARK])
        elif self.clients and (reduced := self.clients.reduce(value)):
            return reduced
        # A copy's finaliser would close or delete what the original still uses.
        elif kinds.kind_of(cls) == kinds.HANDLE and hasattr(cls, "__del__"):
            raise pickle.PicklingError(f"a {cls.__name__} cannot be copied")
        return super().reducer_override(value)


class PickledVariables:
    """The notebook's variables as bytes, which a worker unpacks into its own `__main__`."""

    def __init__(
        self, main: dict[str, object], names: Iterable[str], setup: Setup | None, more: object
    ) -> None:
        """Packs these variables of `main`, all that they lead to, `setup` and `more`."""
        names = [name for name in names if name in main]
        try:
            # Whoever gives a `setup` says how clients are made, and may mean their keys to stay here.
            self.reasons = _live(main, names, (setup, more), clients=setup is None)
            """For each variable that could not be copied, why."""
            self.live = list(self.reasons)
            packer = _Packer(main, {id(main[name]): name for name in self.live}, clients=setup is None)
            # The pickles share one memo. `setup` runs after the first, and may use the notebook's classes.
            packer.dump(setup)
            packer.dump(({name: main[name] for name in names}, more))
            sources = {file: linecache.getlines(file) for file in packer.files}
            packer.dump((sources, list(packer.marked)))
        except Exception as error:
            raise CannotPickle(f"the agent or the arguments cannot be copied ({error})") from None
        self.modules = packer.modules
        """The user's own modules that unpacking may import."""
        self._data = packer.sink.getvalue()
        self._surroundings = packer.clients.surroundings() if packer.clients else Surroundings()

    def holds(self, text: str) -> bool:
        return text.encode("utf-8", "surrogatepass") in self._data

    def unpack(self, main: dict[str, object]) -> Any:
        """Fills `main`, and gives `more`. What `setup` makes wins over the copies."""
        if problem := self._surroundings.difference():
            raise CannotPickle(f"{problem}. setup= can make the client there")
        unpickler = _Unpacker(self._data, main)
        setup = unpickler.load()
        _drop_absent(main)
        made = _set_up(setup, main)
        variables, more = unpickler.load()
        main.update({**variables, **made})
        _drop_absent(main)
        sources, marked = unpickler.load()
        for file, lines in sources.items():
            linecache.cache.setdefault(file, (sum(map(len, lines)), None, lines, file))
        for function in marked:
            functions.marked.add(function)
        return more


class _Unpacker(pickle.Unpickler):
    """Unpickles into a worker's `__main__`, where it looks up the variables that travelled as names."""

    def __init__(self, data: bytes, main: dict[str, object]) -> None:
        super().__init__(io.BytesIO(data))
        self._main = main

    def persistent_load(self, name: str) -> object:
        return self._main if name == _MAIN else self._main.get(name, _ABSENT)


def _drop_absent(main: dict[str, object]) -> None:
    for name in [name for name, value in main.items() if value is _ABSENT]:
        del main[name]


def _set_up(setup: Setup | None, main: dict[str, object]) -> dict[str, object]:
    """Runs `setup` in `main`, and gives the variables that it made or replaced."""
    before = dict(main)
    if isinstance(setup, str):
        exec(compile(setup, "<setup>", "exec"), main)
    elif setup is not None:
        made = setup()
        if isinstance(made, Mapping):
            main.update(made)
    return {name: value for name, value in main.items() if before.get(name, _ABSENT) is not value}


def _live(main: dict[str, object], names: list[str], more: object, *, clients: bool) -> dict[str, str]:
    """The variables that cannot be copied. Each is pickled alone, with the others as their names."""
    held: dict[int, str] = {}
    for name, value in [*((name, main[name]) for name in names), *main.items()]:
        small = kinds.kind_of(type(value)) in (kinds.ATOM, kinds.SCALAR)
        if not small and (not is_shell_name(name) or name == "get_ipython"):
            held.setdefault(id(value), name)
    packer = _Packer(main, held, clients=clients)
    packer.dump(more)
    todo, seen, live = [*names, *sorted(packer.named)], set(), {}
    while todo:
        name = todo.pop(0)
        if name not in seen:
            seen.add(name)
            others = {key: other for key, other in held.items() if key != id(main[name])}
            packer = _Packer(main, others, clients=clients)
            try:
                packer.dump(main[name])
                todo += sorted(packer.named)
            except Exception as error:
                live[name] = str(error)
    return live
