"""Reads the traces that other tools wrote, and writes for the tools that people use. One file a format."""

from . import events
from .imported import Imported
from .reading import read
from .writing import export

__all__ = ["Imported", "events", "export", "read"]
