"""What one step touched outside the process."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, repr=False)
class Footprint:
    """What a step, and the steps inside it, were seen to touch. Native code may have touched more."""

    read: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    """Whole paths of files and folders. A deleted file counts as written."""
    commands: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    """Each as `host:port`, or as a URL has it."""
    statements: tuple[str, ...] = ()
    """SQL, without the values of its parameters."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __repr__(self) -> str:
        parts = (f"{each.name}={list(found)}" for each in fields(self) if (found := getattr(self, each.name)))
        return f"Footprint({', '.join(parts)})"
