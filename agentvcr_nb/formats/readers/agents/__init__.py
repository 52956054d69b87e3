"""The readers of the files in which agents and their frameworks keep a conversation."""

from types import ModuleType

from . import (
    codex,
    codex_exec,
    gemini_cli,
    gemini_stream,
    google_adk,
    inspect_ai,
    openhands,
    openhands_sdk,
    pydantic_ai,
)

READERS: tuple[ModuleType, ...] = (
    codex_exec,
    codex,
    gemini_stream,
    gemini_cli,
    openhands,
    openhands_sdk,
    google_adk,
    pydantic_ai,
    inspect_ai,
)
"""Each has a `NAME`, `matches` and `read`, and may have `split` and `facts_of`. The last is asked first."""
