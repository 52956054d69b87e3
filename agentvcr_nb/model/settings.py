"""What `vcr.configure` sets."""

from dataclasses import dataclass


@dataclass
class Settings:
    store: str | None = None
    max_value_bytes: int = 8 * 2**20
    """An array, a table or a text that is larger is a live handle."""
    max_items: int = 1_000_000
    """So is a container with more items."""
    exclude: frozenset[str] = frozenset()
    """Variables that are never recorded."""
    patience_s: float = 10.0
    """How long a replay waits for a call that is due, on top of the time that it took when recorded."""


settings = Settings()
