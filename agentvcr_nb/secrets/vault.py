"""Swaps secrets for masks on the way to the disk, and back on the way to the agent.

A mask is a keyed hash of its value. So equal secrets compare equal after masking, and any process that
meets the value again, in its environment, a variable or `secrets=`, can undo the mask.
"""

import contextlib
import dataclasses
import hmac
import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from ..errors import VCRError
from ..session import session
from ..settings import settings
from . import containers, key_rule, looks, names, noise, patterns, sifting, text_forms, tokens
from .environment import PlainEntries
from .key import user_key
from .names import Label, Rank
from .substrings import SubstringIndex
from .text_forms import UNIQUE, Finding

MASK = re.compile(r"\[secret:[0-9a-f]{12}\]")
_AROUND_MASKS = re.compile(f"({MASK.pattern})")
_PICKLE = re.compile(r"gAW[A-Za-z0-9+/]{16,}=*")
"""In base64, where a pattern matches only by chance. `found_in` has looked at its bytes."""
_SHORTEST_SOUGHT = 8
"""A shorter secret is masked where it stands, but not sought in other text: it could be any word."""
_MOST_CLEAN, _LONGEST_CLEAN = 256, 8192
_IN_CODE = re.compile(r"""(?<![\w-])([\w-]++)["']?\]?\s*+(:\s*str\s*=|[:=,])\s*+["']([^"'\n]+)["']""")
_ASSIGNED = re.compile(r"""[:=] ?\\?["']?(?=([^\s"'\\{}<>]{6,500}))""")
_PART = re.compile(r"[^@&;,()\[\]]+")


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
        """The values that are sought in other text, in the order met."""
        self._index, self._wide_index = SubstringIndex(), SubstringIndex()
        """The second has the spellings with a zero byte, which few texts need to be searched for."""
        self._words: set[str] = set()
        """The secrets that other text could have by chance. Only a run that meets one seeks it."""
        self._words_of_runs: dict[object, set[str]] = {}
        self._sought_words: frozenset[str] = frozenset()
        self._in_environment: frozenset[str] = frozenset()
        """The words among the secrets of the environment. Each is masked only where it is a whole text."""
        self._lock = threading.RLock()
        self._clean: set[str] = set()
        """Recent texts with no secret in them. A step masks one text for its preview and for the store."""
        self._plain_entries: PlainEntries | None = None
        self.names: dict[str, str] = {}
        """Mask -> the name under which its value was first met."""

    def version(self) -> object:
        """Changes when `mask` may give another result for the same text."""
        return len(self.learned), settings.patterns, self._in_environment

    def shortest(self) -> int:
        """`mask` leaves a shorter text as it is."""
        return 2 if settings.patterns else _SHORTEST_SOUGHT

    def begin_run(self, run: object) -> None:
        with self._lock:
            self._words_of_runs[run] = set()

    def end_run(self, run: object) -> None:
        """The words that only this run has met are ordinary words again."""
        with self._lock:
            self._words_of_runs.pop(run, None)
            self._sought_words = frozenset(chain.from_iterable(self._words_of_runs.values()))
            if not self._words_of_runs:
                self._in_environment = frozenset()

    @contextlib.contextmanager
    def collecting_words(self) -> Iterator[dict[str, str]]:
        """Gives a table that afterwards has the name of each plain word that was met as a secret."""
        found, reader = dict[str, str](), object()
        self.begin_run(reader)
        try:
            yield found
            found.update({word: self.names[self._masks[word]] for word in self._words_of_runs[reader]})
        finally:
            self.end_run(reader)

    def add(self, name: str, value: str) -> str:
        """The value's mask. From now on the value is masked wherever it turns up.

        For an ordinary word, that holds only in the runs that are active now.
        """
        if value in self._sought:
            return self._masks[value]
        mask = self._mask_of(name, value)
        if mask == value or len(value) < _SHORTEST_SOUGHT or looks.is_placeholder(value):
            return mask
        if value in self._words or looks.is_word(value):
            self._seek_word(value)
            return mask
        for spelling in _spellings(value):
            if spelling not in self._sought:
                self._mask_of(name if spelling == value else f"{name} (escaped)", spelling)
                (self._wide_index if "\0" in spelling else self._index).add(spelling)
                self._sought.add(spelling)
                self.learned.append(spelling)
                self._clean = set()
        return mask

    def _seek_word(self, word: str) -> None:
        with self._lock:
            self._words.add(word)
            for words in self._words_of_runs.values():
                words.add(word)
            if self._words_of_runs and word not in self._sought_words:
                self._sought_words |= {word}
                self.learned.append(word)
                self._clean = set()

    def hide(self, name: str, value: str) -> str:
        """The value's mask, which can be undone from now on. The value is not sought in other text."""
        return self._mask_of(name, value)

    def fingerprint(self, text: str) -> str:
        """A keyed hash, like a mask. The text is not kept."""
        return _mask_for(text)

    def hide_all(self, text: str, named: Mapping[str, str]) -> str:
        """The text with a mask for each of these values, however short. `named` has a name for each."""
        present = sorted((value for value in named if value in text), key=len, reverse=True)
        if not present:
            return text
        pattern = re.compile("|".join(map(re.escape, present)))
        return pattern.sub(lambda match: self._mask_of(named[match[0]], match[0]), text)

    def _remember(self, name: str, value: str) -> None:
        """An earlier release took this value for a secret, so a stored run may have its mask."""
        value = value[names.scheme_length(value) :]
        if value not in self._masks:
            for spelling in _spellings(value):
                self._mask_of(name, spelling)

    def _mask_of(self, name: str, value: str) -> str:
        mask = self._masks.get(value)
        if mask is None:
            if MASK.search(value):
                return value
            mask = _mask_for(value)
            # `secrets=` goes by name, so values that have none of their own must not share one.
            self._values[mask], self.names[mask] = value, name.replace(UNIQUE, f" {mask[8:14]}")
            self._masks[value] = mask
        return mask

    def name_of(self, mask: str) -> str:
        """The name of a mask's secret. It is masked too, since a name can hold a secret."""
        return self.mask(self.names.get(mask, mask))

    def named(self, name: str, value: str) -> str:
        """The value, or its mask if `name` says that it is a secret."""
        if settings.secret_paths and value and (name,) in settings.secret_paths:
            return self.add(name, value)
        label = names.label_of(name)
        return self.labelled(label, value) if label else value

    def labelled(self, label: Label, value: str) -> str:
        """The value, or its mask if the names above it say that it is a secret."""
        if not names.is_secret_at(label.rank, value) or (label.is_login and _is_a_title(label, value)):
            if key_rule.masks(label.name, value):
                self._remember(label.name, value)
            return value
        if not label.is_sought:
            self.mask(value)  # A URL may have a password in it, which is sought.
            return self.hide(label.name, value)
        is_inherited = not label.is_own and label.rank < Rank.PASSWORD
        if is_inherited and looks.is_ordinary(value):
            self._words.add(value)
        return self._credential(label.name, value)

    def for_key(self, name: str, value: str, *, in_transit: bool = False) -> str:
        """The value as a call's key has it."""
        if not in_transit and settings.secret_paths and value and (name,) in settings.secret_paths:
            return self.add(name, value)
        rule = key_rule.masks_in_transit if in_transit else key_rule.masks
        if not rule(name, value):
            return value
        scheme, _, rest = value.partition(" ")
        if rest and scheme.lower() in ("bearer", "basic", "token"):
            return f"{scheme} {self._mask_of(name, rest)}"
        return self._mask_of(name, value)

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
        if names.is_secret_in_transit(name, value):
            return self._credential(name, value)
        if key_rule.masks_in_transit(name, value):
            self._remember(name, value)
        return value

    def _credential(self, name: str, value: str) -> str:
        start = names.scheme_length(value)
        return value[:start] + self.add(name, value[start:])

    def learn_url(self, url: str) -> None:
        for name, value in parse_qsl(url.partition("#")[0].partition("?")[2]):
            self.in_transit(name, value)

    def learn_source(self, source: str) -> None:
        """Finds literals such as `api_key="..."` in code."""
        for name, between, value in _IN_CODE.findall(source):
            # After a comma it is a default, as in `getenv("API_KEY", "...")`, or the next word of a list.
            listed = between == "," and not any(map(str.isdigit, value))
            if len(value) >= _SHORTEST_SOUGHT and not listed and not re.search(r"[\s{]", value):
                self.named(name, value)
        self.mask(source)

    def learn_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment, masked. While it stays the same, only its secrets are looked at again."""
        plain = self._plain_entries
        if plain and plain.are_of(environment):
            masked = self._masked_variables(plain.others)
            if plain.are_still_plain(self.learned, self._in_environment):
                return plain.entries | masked
        plain = PlainEntries(environment, len(self.learned))
        masked = self._masked_variables(plain.entries)
        plain.leave_out(masked)
        self._plain_entries = plain
        return masked

    def _masked_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        named = {name: self._in_variable(name, value) for name, value in environment.items()}
        return {name: self.mask(value) for name, value in named.items()}

    def _in_variable(self, name: str, value: str) -> str:
        """Every run meets the environment, so a word in it must not be sought in their prose."""
        if not (looks.is_word(value) and names.is_secret_in_transit(name, value)):
            return self.in_transit(name, value)
        with self._lock:
            if self._words_of_runs and value not in self._in_environment and not looks.is_placeholder(value):
                self._in_environment |= {value}
                self._clean = set()
        return self.hide(name, value)

    def lacks(self, masks: Iterable[str]) -> set[str]:
        """Those that cannot be undone."""
        return {mask for mask in masks if mask not in self._values}

    def recognise(self, text: str, wanted: Mapping[str, str]) -> None:
        """Learns the text, or a value in it, if its mask is wanted. `wanted` has a name for each mask."""
        self.mask(text)
        assigned = _ASSIGNED.findall(text) if len(text) <= _LONGEST_CLEAN else []
        parts = chain.from_iterable(map(_PART.findall, assigned))
        for value in {text, text[names.scheme_length(text) :], *assigned, *parts}:
            if (name := wanted.get(_mask_for(value))) is not None:
                self._remember(name, value)
                if looks.is_opaque(value):
                    self.add(name, value)

    def mask(self, text: str) -> str:
        """The text with a mask for each known secret, and for all that has the look of one."""
        # The cache is taken first. A thread that learns a secret meanwhile replaces it, so what is added to
        # it below cannot be taken for clean afterwards.
        clean = self._clean
        if len(text) >= _SHORTEST_SOUGHT and (text not in clean or settings.secret_paths):
            given = text
            if text in self._in_environment:
                return self._masks[text]
            text = self._mask_secrets(text, _findings)
            if text == given and len(text) <= _LONGEST_CLEAN:
                if len(clean) >= _MOST_CLEAN:
                    clean.clear()
                clean.add(text)
        if settings.patterns and not _PICKLE.fullmatch(text):
            for name, pattern in settings.patterns:
                text = self._mask_pattern(text, name, pattern)
        return text

    def with_secrets(self, texts: Collection[str]) -> set[str]:
        """Those that `mask` changes, once it has learnt from all. It is far quicker than masking each."""
        batches, known = list(sifting.batches(texts, _SHORTEST_SOUGHT)), len(self.learned)
        suspects = [text for batch in batches for text in batch.by_look()]
        suspects += self._in_environment.intersection(texts) if self._in_environment else ()
        if settings.patterns:
            suspects += sifting.by_pattern(texts, settings.patterns)
        found: set[str] = set()
        has_looked = False
        while True:
            found.update(text for text in suspects if text not in found and self.mask(text) != text)
            if has_looked and known == len(self.learned):
                return found
            # A text that has no look of a secret may hold one that is known, or that a later text has named.
            known, has_looked = len(self.learned), True
            suspects = [text for batch in batches for text in batch.holding(self._known_in)] if known else []

    def mask_file(self, text: str) -> str:
        """Like `mask`.

        Code has many values that only look secret, so only an opaque one is sought elsewhere.
        """
        if len(text) >= _SHORTEST_SOUGHT:
            text = self._mask_secrets(text, _findings_in_a_file)
        for name, pattern in settings.patterns:
            text = self._mask_pattern(text, name, pattern)
        return text

    def _mask_secrets(self, text: str, find: Callable[[str], list[Finding]]) -> str:
        known = len(self.learned)
        if known:
            text = self._mask_known(text)
        if found := find(text):
            text = self._mask_findings(text, found)
            # A secret that this text names may stand in it once more, without its name.
            if len(self.learned) != known:
                text = self._mask_known(text)
        return text

    def _known_in(self, text: str) -> list[str]:
        found = self._index.find(text)
        if "\0" in text:
            found += self._wide_index.find(text)
        if self._sought_words:
            found += [word for word in self._sought_words if word in text]
        return found

    def _mask_known(self, text: str) -> str:
        if found := self._known_in(text):
            for value in sorted(found, key=lambda value: (-len(value), value)):
                text = text.replace(value, self._masks[value])
        return text

    def _mask_findings(self, text: str, found: list[Finding]) -> str:
        """Of two that overlap, the first is masked, and of two that start together the longer."""
        masks = [match.span() for match in MASK.finditer(text)] if "[secret:" in text else []
        in_masks = {at for start, end in masks for at in range(start, end)}
        pieces: list[str] = []
        done = 0
        for start, value, label in sorted(found, key=lambda each: (each.start, -len(each.value))):
            end = start + len(value)
            if "[secret:" in value or start in in_masks or end - 1 in in_masks:
                continue
            masked = self.labelled(label, value)
            if masked != value and start >= done:
                pieces += text[done:start], masked
                done = end
                if "%" in value and label.rank is Rank.PASSWORD:
                    self.add(f"{label.name} (unescaped)", unquote(value))
        return "".join([*pieces, text[done:]])

    def _mask_pattern(self, text: str, name: str, pattern: re.Pattern[str]) -> str:
        def masked(match: re.Match[str]) -> str:
            if not match[0] or (name == "card" and not patterns.is_card_number(match[0])):
                return match[0]
            # Not sought: the pattern finds it again, and there may be thousands.
            return self._mask_of(name + UNIQUE, match[0])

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
            if found in self._words:
                self._seek_word(found)
            return found

        revealed = MASK.sub(value, text)
        if left := MASK.search(revealed):
            raise MissingSecret(left[0])
        return revealed

    def unmask(self, text: str) -> str:
        """The text with the masks undone that can be. It is for comparing, and never for the agent."""
        if "[secret:" not in text:
            return text
        return MASK.sub(lambda match: self._values.get(match[0], match[0]), text)

    def learn_json(self, value: object, label: Label | None = None, *, is_listed: bool = False) -> Any:
        """A copy of parsed JSON, with all masked that lies under the name of a secret."""
        if type(value) is dict:
            return self._in_table(value, label)
        if type(value) is list:
            own, label = containers.of_items(value, label, is_listed=is_listed), containers.inherited(label)
            return [
                self.learn_json(item, own.get(at, label), is_listed=True) for at, item in enumerate(value)
            ]
        if label and type(value) is str:
            return self.labelled(label, value)
        if label and type(value) is int and names.is_secret_number(label, value):
            return self.hide(label.name, hex(value))
        return value

    def _in_table(self, table: dict[object, object], outer: Label | None) -> dict[object, object]:
        masked = {}
        has_context = outer is not None or not containers.VALUES.isdisjoint(table)
        flat = list(chain.from_iterable(table.items())) if has_context else []
        outer = containers.of_table(flat, outer)
        for key, held in table.items():
            if type(key) is str and not has_context:
                label = names.label_of(key)
            else:
                label = containers.of_entry(key, flat, outer)
                self.learn_key(key, outer)
            if settings.secret_paths and type(key) is str and type(held) is str:
                held = self.named(key, held)
            masked[key] = held if label is None and type(held) is str else self.learn_json(held, label)
        return masked

    def learn_key(self, key: object, outer: Label | None) -> None:
        """A table of secrets may have them as its keys, with whose they are as its values."""
        if outer is None or outer.within < Rank.KEY or type(key) is not str:
            return
        if looks.is_opaque(key) and not (names.label_of(key) or looks.is_ordinary(key)):
            self.add(outer.name + UNIQUE, key)


def _is_a_title(label: Label, value: str) -> bool:
    """A person has credentials too: `["MD", "Board certified"]`."""
    is_worded = value[0].isupper() and not any(map(str.isdigit, value)) and looks.is_ordinary(value)
    return not label.is_own and (is_worded or (value.isalpha() and value[0].isupper() and len(value) <= 4))


def _mask_for(value: str) -> str:
    digest = hmac.digest(user_key(), value.encode("utf-8", "surrogatepass"), "sha256")
    return f"[secret:{digest[:6].hex()}]"


def _spellings(value: str) -> list[str]:
    """The value, and how it looks inside JSON, a repr, a URL, and bytes that are stored as Latin-1.

    NumPy's bytes have four for each character.
    """
    data = value.encode("utf-8", "surrogatepass")
    others = json.dumps(value)[1:-1], repr(value)[1:-1], quote(data, safe=""), data.decode("latin-1")
    wide = value.encode("utf-32-le", "surrogatepass").decode("latin-1")
    return list(dict.fromkeys((value, *others, wide)))


def _is_noise(found: Finding, text: str) -> bool:
    """A wider rule than `noise.is_chance`, for a binary file: any short name, followed by no text."""
    return len(found.label.name) <= 4 and not found.value[:4].isprintable() and "\0" in text


def _sought_if_opaque(found: Finding) -> Finding:
    if looks.is_opaque(found.value) and not looks.is_ordinary(found.value):
        return found
    return found._replace(label=dataclasses.replace(found.label, is_sought=False))


def _findings(text: str) -> list[Finding]:
    if len(text) >= sifting.LONG and sifting.is_only_base64(text):
        return []
    found = text_forms.find(text)
    if found and not text.isascii():
        found = [each for each in found if not noise.is_chance(each, text)]
    if len(text) >= tokens.SHORTEST and (shaped := tokens.find(text)):
        return [Finding(start, token, text_forms.TOKEN) for start, token in shaped] + found
    return found


def _findings_in_a_file(text: str) -> list[Finding]:
    return [_sought_if_opaque(each) for each in _findings(text) if not _is_noise(each, text)]


vault = session.part(Vault)
