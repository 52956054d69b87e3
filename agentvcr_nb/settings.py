"""What `vcr.configure` sets."""

import re
from dataclasses import dataclass, field
from typing import Any

from .session import session


@dataclass
class Settings:
    """The settings of this process."""

    store: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)
    """Encrypts what is stored."""
    patterns: tuple[tuple[str, re.Pattern[str]], ...] = ()
    """More to mask, each with the name that its matches are listed under."""
    secret_paths: tuple[tuple[Any, ...], ...] = ()
    """The keys of each path under which all text is masked."""
    prune: dict[str, Any] | None = None
    """The limits that the store is pruned to after each recording."""
    max_file_bytes: int = 2**30
    """An `.avcr` file that unpacks to more is refused."""
    max_value_bytes: int = 8 * 2**20
    """A text that is larger is a live handle."""
    max_array_bytes: int = 256 * 2**20
    """So is a larger array or table."""
    max_items: int = 1_000_000
    """And so is a container with more items."""
    max_tracked_files: int = 200_000
    max_tracked_bytes: int = 2**30
    """`--files` refuses more paths, or more content, than this."""
    exclude: frozenset[str] = frozenset()
    """Variables that are never recorded."""
    patience_s: float = 10.0
    """How long a replay waits for a call that is due, on top of the time that it took when recorded."""
    propagate: bool | None = None
    """Whether calls carry a `traceparent`. None leaves it to `AGENTVCR_PROPAGATE`."""


settings = session.part(Settings)
