"""What a run can run: a notebook cell, a call of a tracked function, or a script."""

from .calls import call
from .cells import as_python, cell, shell, uncompiled
from .recorded import shown, stored
from .scripts import script

__all__ = ["as_python", "call", "cell", "script", "shell", "shown", "stored", "uncompiled"]
