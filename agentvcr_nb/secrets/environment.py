"""Remembers which entries of the environment hold no secret. Every run looks at it, and it seldom changes."""

from collections.abc import Mapping
from typing import Any

from ..settings import settings


def _raw(environment: Mapping[str, str]) -> Mapping[Any, Any]:
    """Comparing `os.environ` itself would decode every entry."""
    return getattr(environment, "_data", environment)


class PlainEntries:
    """One state of the environment, and what masking it left as it was."""

    def __init__(self, environment: Mapping[str, str], learned: int) -> None:
        """`learned` is how many secrets the vault has, before it masks the entries."""
        self._raw, self._patterns, self._learned = dict(_raw(environment)), settings.patterns, learned
        self.entries = dict(environment)
        self.others: dict[str, str] = {}
        """The entries with a secret. Masking them again makes a new run seek their words."""
        self._values: set[str] = set()
        self._joined = ""

    def leave_out(self, masked: Mapping[str, str]) -> None:
        self.others = {name: value for name, value in self.entries.items() if masked[name] != value}
        self._values = {value for name, value in self.entries.items() if name not in self.others}
        self._joined = "\0".join(self._values)

    def are_of(self, environment: Mapping[str, str]) -> bool:
        return self._patterns == settings.patterns and self._raw == _raw(environment)

    def are_still_plain(self, learned: list[str], whole_texts: frozenset[str]) -> bool:
        """Whether none holds a secret that was learnt since, or is one of the secret `whole_texts`."""
        count = len(learned)
        if any(secret in self._joined for secret in learned[self._learned : count]):
            return False
        self._learned = count
        return whole_texts.isdisjoint(self._values)
