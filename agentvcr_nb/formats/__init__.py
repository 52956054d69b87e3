"""Reads the traces that other tools wrote, and writes for the tools that people use. One file a format."""

from . import built_in
from .imported import ImportedRun
from .readers import events
from .reading import read
from .splitting import read_each
from .writing import export

__all__ = ["ImportedRun", "events", "export", "read", "read_each"]

built_in.register()
