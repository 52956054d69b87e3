"""The one object that holds what this process knows: its settings, secrets, open stores and runs.

Each room defines the class of its own part, so this module imports none of them.
"""

from typing import TypeVar

T = TypeVar("T")


class Session:
    """The parts of the process's state, one of each class."""

    def __init__(self) -> None:
        self._parts: dict[type, object] = {}

    def part(self, cls: type[T]) -> T:
        """The process's one instance of a class that takes no arguments. It is safe to keep."""
        found = self._parts.get(cls)
        if not isinstance(found, cls):
            found = self._parts[cls] = cls()
        return found

    def reset(self) -> None:
        """Forgets everything, as a restart of the kernel would. No run may be active."""
        for cls, part in self._parts.items():
            vars(part).update(vars(cls()))


session = Session()
