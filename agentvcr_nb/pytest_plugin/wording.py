"""Spells text so that it reads the same on any machine: without its secrets, folders and ports."""

import os
import re
from collections.abc import Callable, Iterable, Mapping

from ..secrets.vault import MASK, vault
from ..settings import settings

TEMPORARY = ("tmp_path", "basetemp")
_PORT = re.compile(r"(://(?:127\.0\.0\.1|localhost|\[::1\])):\d+")
_HASHED = re.compile(r" [0-9a-f]{6}\b")

Places = Mapping[str, str]
"""`tmp_path`, `basetemp` and `rootdir` -> where each is."""
OLDER = "#"
"""After an update, a name such as `tmp_path#3` has what an earlier version of the recording had."""


def base_name(name: str) -> str:
    return name.partition(OLDER)[0]


def replacer(pairs: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole folders, the innermost where one is in another."""
    folders = sorted((folder for folder in pairs if len(folder) > 1), key=len, reverse=True)
    if not folders:
        return str
    pattern = re.compile(rf"(?:{'|'.join(map(re.escape, folders))})(?![\w-])")
    return lambda text: pattern.sub(lambda found: pairs[found[0]], text)


class Wording:
    """Rewrites a text in portable words: each secret and folder becomes its name, and ports go."""

    def __init__(
        self, recorded: Iterable[Mapping[str, str]], names: Mapping[str, str], *places: Places
    ) -> None:
        """`recorded` has the credentials of each run, variable -> mask. `names` has the name of each mask."""
        credentials = [(base_name(name), mask) for each in recorded for name, mask in each.items()]
        self._names = names
        self._folders = replacer(
            {path: f"<{base_name(name)}>" for each in places for name, path in each.items()}
        )
        first = {mask: name for name, mask in sorted(credentials, reverse=True)}
        self.today = {mask: os.environ[name] for name, mask in credentials if os.environ.get(name)}
        """A recorded mask -> what its variable holds now."""
        now = {vault.add(n, os.environ[n]): first[m] for n, m in credentials if os.environ.get(n)}
        self._variables = {**now, **first}

    def __call__(self, text: str) -> str:
        return _PORT.sub(r"\1", self._folders(MASK.sub(self._secret, vault.mask(text))))

    def _secret(self, found: re.Match[str]) -> str:
        mask = found[0]
        if mask in self._variables:
            return f"<${self._variables[mask]}>"
        name = _HASHED.sub("", self._names.get(mask) or vault.name_of(mask))
        # What the user's patterns mask is data, such as an address. Another one is a difference.
        return mask if any(name == masked for masked, _ in settings.patterns) else f"<secret {name}>"
