"""Swaps secrets for masks on the way to the disk, and back on the way to the agent.

A mask is a keyed hash of its value. So equal secrets compare equal after masking, and any process that
meets the value again, in its environment, a variable or `secrets=`, can undo the mask.
"""

import hmac
import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote

from ..errors import VCRError
from ..session import session
from ..settings import settings
from . import patterns
from .key import user_key
from .names import is_placeholder, is_secret, is_secret_in_transit
from .substrings import SubstringIndex

MASK = re.compile(r"\[secret:[0-9a-f]{12}\]")
_AROUND_MASKS = re.compile(f"({MASK.pattern})")
_PICKLE = re.compile(r"gAW[A-Za-z0-9+/]{16,}=*")
"""In base64, where a pattern matches only by chance. `found_in` has looked at its bytes."""
_SHORTEST_SOUGHT = 8
"""A shorter secret is masked where it stands, but not sought in other text: it could be any word."""
_MOST_CLEAN, _LONGEST_CLEAN = 256, 8192
_UNIQUE = "\0"
"""In a name, it stands for the start of the value's hash."""


class MissingSecret(VCRError):
    """A mask cannot be undone, because this process has not met its secret."""

    def __init__(self, mask: str, name: str | None = None) -> None:
        self.mask = mask
        super().__init__(
            f"The run needs the secret {name or mask}, which was kept off the disk and is not in this "
            f"process. Set it as it was when recording, or pass secrets={{{name or mask!r}: ...}}."
        )


class Vault:
    """The secrets that this process has met. It lives in memory only."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        self._sought: set[str] = set()
        self.learned: list[str] = []
        """The values that are sought in all text, in the order met."""
        self._index = SubstringIndex()
        self._clean: set[str] = set()
        """Recent texts with no secret in them. A step masks one text for its preview and for the store."""
        self.names: dict[str, str] = {}
        """Mask -> the name under which its value was first met."""

    def version(self) -> tuple[int, object]:
        """Changes when `mask` may give another result for the same text."""
        return len(self.learned), settings.patterns

    def shortest(self) -> int:
        """`mask` leaves a shorter text as it is."""
        return 2 if settings.patterns else _SHORTEST_SOUGHT

    def add(self, name: str, value: str) -> str:
        """The value's mask. From now on the value is masked wherever it turns up."""
        if value in self._sought:
            return self._masks[value]
        mask = self._mask_of(name, value)
        if mask != value and len(value) >= _SHORTEST_SOUGHT and not is_placeholder(value):
            data = value.encode("utf-8", "surrogatepass")
            # Also as it looks inside JSON, a repr, a URL, and bytes that are stored as Latin-1.
            spellings = (
                json.dumps(value)[1:-1],
                repr(value)[1:-1],
                quote(data, safe=""),
                data.decode("latin-1"),
            )
            for spelling in dict.fromkeys((value, *spellings)):
                if spelling not in self._sought:
                    self._mask_of(name if spelling == value else f"{name} (escaped)", spelling)
                    self._index.add(spelling)
                    self._sought.add(spelling)
                    self.learned.append(spelling)
                    self._clean = set()
        return mask

    def _mask_of(self, name: str, value: str) -> str:
        mask = self._masks.get(value)
        if mask is None:
            if MASK.search(value):
                return value
            digest = hmac.digest(user_key(), value.encode("utf-8", "surrogatepass"), "sha256")[:6].hex()
            mask = f"[secret:{digest}]"
            # `secrets=` goes by name, so values that have none of their own must not share one.
            self._values[mask], self.names[mask] = value, name.replace(_UNIQUE, f" {digest[:6]}")
            self._masks[value] = mask
        return mask

    def name_of(self, mask: str) -> str:
        """The name of a mask's secret. It is masked too, since a name can hold a secret."""
        return self.mask(self.names.get(mask, mask))

    def named(self, name: str, value: str) -> str:
        """The value, or its mask if `name` says that it is a secret."""
        if settings.secret_paths and value and (name,) in settings.secret_paths:
            return self.add(name, value)
        return self._credential(name, value) if is_secret(name, value) else value

    def at(self, via: tuple[Any, ...], value: str) -> str:
        """The value, or its mask if it lies under one of the user's paths. `via` is the encoder's."""
        if not value:
            return value
        keys: list[object] = []
        while via:
            via, key = via
            keys.append(key)
        keys.reverse()
        for path in settings.secret_paths:
            for start in range(len(keys) - len(path) + 1):
                if tuple(keys[start : start + len(path)]) == path:
                    return self.add(".".join(map(str, keys[start:])), value)
        return value

    def in_transit(self, name: str, value: str) -> str:
        """Like `named`, under the wider rule for a header, a URL parameter or an environment entry."""
        return self._credential(name, value) if is_secret_in_transit(name, value) else value

    def _credential(self, name: str, value: str) -> str:
        scheme, _, rest = value.partition(" ")
        if rest and scheme.lower() in ("bearer", "basic", "token"):
            return f"{scheme} {self.add(name, rest)}"
        return self.add(name, value)

    def learn_url(self, url: str) -> None:
        for name, value in parse_qsl(url.partition("#")[0].partition("?")[2]):
            self.in_transit(name, value)

    def learn_source(self, source: str) -> None:
        """Finds literals such as `api_key="..."` in code."""
        for name, between, value in patterns.IN_CODE.findall(source):
            # After a comma it is a default, as in `getenv("API_KEY", "...")`, or the next word of a list.
            listed = between == "," and not any(map(str.isdigit, value))
            if len(value) >= _SHORTEST_SOUGHT and not listed and not re.search(r"[\s{]", value):
                self.named(name, value)

    def learn_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        named = {name: self.in_transit(name, value) for name, value in environment.items()}
        return {name: self.mask(value) for name, value in named.items()}

    def mask(self, text: str) -> str:
        """The text with a mask for each known secret, and for all that has the look of one."""
        # The cache is taken first. A thread that learns a secret meanwhile replaces it, so what is added to
        # it below cannot be taken for clean afterwards.
        clean = self._clean
        if len(text) >= _SHORTEST_SOUGHT and (text not in clean or settings.secret_paths):
            known, given = len(self.learned), text
            if known:
                text = self._mask_known(text)
            if len(text) >= 16:
                text = self._mask_shapes(text)
                # A secret that this text names may stand in it once more, without its name.
                if len(self.learned) != known:
                    text = self._mask_known(text)
            if text == given and len(text) <= _LONGEST_CLEAN:
                if len(clean) >= _MOST_CLEAN:
                    clean.clear()
                clean.add(text)
        if settings.patterns and not _PICKLE.fullmatch(text):
            for name, pattern in settings.patterns:
                text = self._mask_pattern(text, name, pattern)
        return text

    def _mask_known(self, text: str) -> str:
        if found := self._index.find(text):
            for value in sorted(found, key=lambda value: (-len(value), value)):
                text = text.replace(value, self._masks[value])
        return text

    def _mask_shapes(self, text: str) -> str:
        for gate, group in patterns.SHAPES:
            if gate in text:
                for hint, name, pattern in group:
                    if hint in text:
                        text = pattern.sub(partial(self._mask_match, name), text)
        if "=" in text and "://" in text:
            text = patterns.QUERY.sub(self._mask_parameter, text)
        if "=" in text or ":" in text:
            end = len(text)
            for name, value, start in sorted(patterns.assignments(text), key=lambda found: -found[2]):
                if start + len(value) <= end and not is_placeholder(value) and is_secret(name, value):
                    text, end = text[:start] + self.add(name, value) + text[start + len(value) :], start
        return text

    def _mask_match(self, name: str, match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span(1))
        return match[0][:start] + self.add(name + _UNIQUE, match[1]) + match[0][end:]

    def _mask_parameter(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        strict = len(value) > 24 and is_secret_in_transit(name, value)
        return match[0][: -len(value)] + (self.add(name, value) if strict else self.named(name, value))

    def _mask_pattern(self, text: str, name: str, pattern: re.Pattern[str]) -> str:
        def masked(match: re.Match[str]) -> str:
            if not match[0] or (name == "card" and not patterns.is_card_number(match[0])):
                return match[0]
            # Not sought: the pattern finds it again, and there may be thousands.
            return self._mask_of(name + _UNIQUE, match[0])

        if name == "email" and "@" not in text:
            return text
        pieces = _AROUND_MASKS.split(text) if "[secret:" in text else [text]
        pieces[::2] = [pattern.sub(masked, piece) for piece in pieces[::2]]
        return "".join(pieces)

    def found_in(self, data: bytes) -> bool:
        text = data.decode("latin-1")
        return self.mask(text) != text

    def reveal(self, text: str, given: Mapping[str, str] | None = None) -> str:
        """Raises `MissingSecret` rather than hand a mask to the agent."""
        if "[secret:" not in text:
            return text

        def value(match: re.Match[str]) -> str:
            found = (given or {}).get(match[0], self._values.get(match[0]))
            if found is None:
                raise MissingSecret(match[0])
            return found

        revealed = MASK.sub(value, text)
        if left := MASK.search(revealed):
            raise MissingSecret(left[0])
        return revealed

    def learn_json(self, value: object) -> Any:
        """A copy of parsed JSON, with the values of secret-named keys masked."""
        if type(value) is dict:
            return {k: self.named(k, v) if type(v) is str else self.learn_json(v) for k, v in value.items()}
        return [self.learn_json(item) for item in value] if type(value) is list else value


vault = session.part(Vault)
