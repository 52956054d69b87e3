"""The agent's variables at one moment."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, ClassVar


@dataclass(frozen=True, repr=False)
class Handle:
    """Stands for a live thing that cannot be copied: a client, a lock, a function."""

    type: str
    note: str = ""
    """Why it was not copied, where the type does not say."""
    parts: dict[str, Any] = field(default_factory=dict, hash=False)
    """The state that it holds and that is copied, such as a closure's variables."""

    def __repr__(self) -> str:
        if self.note:
            return f"<live {self.type}: {self.note}>"
        return f"<live {self.type}>"


class Inert(SimpleNamespace):
    """Stands for an object whose class is missing or not trusted. It has the object's attributes."""

    __slots__ = ("_shown", "_type")

    def __init__(self, type_name: str, shown: str = "") -> None:
        self._type = type_name
        self._shown = shown

    def __repr__(self) -> str:
        return f"<inert {self._type} {self._shown or vars(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Inert, (self._type, self._shown), vars(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inert) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)


@dataclass(frozen=True)
class Frame:
    """One of the user's frames. The cell's own frame has the cell's globals as its `locals`."""

    function: str
    file: str
    line: int
    source: str
    """The text of that line."""
    locals: dict[str, Any] = field(repr=False)


class State(Mapping[str, Any]):
    """Name -> value: the cell's globals under the locals of the user's frames."""

    _to_json: ClassVar[Callable[["State"], str]]
    """What writes typed JSON. `trace.py` sets it, because this room may not import the formats."""

    def __init__(self, values: dict[str, Any], frames: list[Frame], env: dict[str, str]) -> None:
        self._values = values
        self.frames = frames
        """Innermost first."""
        self.env = env
        """The environment, with its secrets masked."""

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def to_json(self) -> str:
        """The variables as typed JSON, with their secrets masked. It can be read without this package.

        >>> jsonpickle.decode(trace.state_at(2).to_json(), keys=True)["order"]

        A DataFrame, a handle or binary data becomes a dict with the key "agentvcr/summary".
        """
        return State._to_json(self)

    def __repr__(self) -> str:
        return f"State({self._values!r})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.pretty(self._values)


@dataclass(frozen=True)
class Change:
    """One difference between two values."""

    path: str
    change: str
    """`added`, `removed` or `changed`."""
    before: Any
    after: Any
