"""The environment variables.

A run starts with today's, since they hold its keys, and a fork leaves them so.
"""

import os
from types import FrameType

from ...secrets.vault import vault
from ...tape.log import Log
from .resource import Rewindable


def set_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in wanted.items() if os.environ.get(name) != value})


class Environment(Rewindable):
    """Keeps the section `env` of the state, with its secrets masked."""

    def __init__(self) -> None:
        self._before: dict[str, str] | None = None
        self._seen: object = None
        self._masked: dict[str, str] = {}

    def restore(self, tape: Log) -> list[str]:
        vault.learn_environment(os.environ)
        self._before = dict(os.environ)
        return []

    def snapshot(self, root: dict[str, object], frames: list[FrameType] | None) -> None:
        root["env"] = self._masked
        # Comparing `os.environ` itself would decode every entry.
        raw = getattr(os.environ, "_data", os.environ)
        if raw != self._seen:
            self._seen = dict(raw)
            self._masked.clear()
            self._masked.update(vault.learn_environment(os.environ))

    def roll_back(self) -> None:
        if self._before is not None:
            set_environment(self._before)
