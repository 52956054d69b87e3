"""Stand-ins for the credentials that the recordings had, so that a client can be built without them."""

from __future__ import annotations

import contextlib
import os

import pytest

from . import files


def _dummy(name: str) -> str:
    return f"agentvcr-dummy-0-{name}"


def in_use() -> list[str]:
    return sorted(name for name, value in os.environ.items() if value == _dummy(name))


class Dummies:
    """Sets a dummy for each credential that a recording had and the environment lacks."""

    def __init__(self, config: pytest.Config) -> None:
        self._names: set[str] = set()
        # A plugin that a conftest.py names comes too late for the first reading of the options.
        early = vars(config.known_args_namespace)
        mode = getattr(config.option, "agentvcr", None) or early.get("agentvcr")
        if mode not in ("replay", "update") or early.get("help") or early.get("version"):
            return
        # No test may have the marker. One that has it meets the same fault, and reports it.
        with contextlib.suppress(Exception):
            if found := list(files.recordings(config)):
                from .tapes import credential_names

                self._names = credential_names(found)

    def set(self) -> None:
        os.environ.update({name: _dummy(name) for name in self._names if not os.environ.get(name)})

    def unset(self) -> None:
        """Removes the dummies, also those that an xdist worker has inherited."""
        for name in self._names:
            if os.environ.get(name) == _dummy(name):
                del os.environ[name]
