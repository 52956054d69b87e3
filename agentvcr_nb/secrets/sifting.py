"""Rules out, cheaply, the texts that cannot hold a secret. What is left is masked in the usual way.

Many short texts are joined and searched as one, so that no Python runs for a text that has nothing in it.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate, chain

from . import base64_runs, text_forms, tokens
from .substrings import places
from .text_forms import BETWEEN

LONG = base64_runs.SHORTEST
_BATCH = 1024


def _hints(text: str) -> Iterator[int]:
    return chain(text_forms.hints(text), tokens.hints(text))


def is_only_base64(text: str) -> bool:
    """Whether it is mostly long runs of base64, with nothing around them that looks like a secret."""
    rest = base64_runs.shortened(text)
    return 2 * len(rest) < len(text) and next(_hints(rest), None) is None and not text_forms.is_a_table(rest)


class Batch:
    """Some texts, searched as one."""

    def __init__(self, texts: list[str]) -> None:
        self._texts, self._joined = texts, BETWEEN.join(texts)

    def _at(self, offsets: Iterable[int]) -> list[str]:
        if not (offsets := sorted(offsets)):
            return []
        ends = list(accumulate(map(len(BETWEEN).__add__, map(len, self._texts))))
        return [self._texts[at] for at in dict.fromkeys(bisect_right(ends, offset) for offset in offsets)]

    def by_look(self) -> list[str]:
        """Those in which `tokens` or `text_forms` may find something."""
        if len(self._texts) == 1:
            return self._texts
        found = self._at(_hints(self._joined))
        if self._joined.count("\n") >= len(self._texts):  # more than what joins them
            found += (text for text in self._texts if "\n" in text and text_forms.is_a_table(text))
        return found

    def holding(self, find: Callable[[str], list[str]]) -> list[str]:
        """Those that may hold one of the values that `find` finds."""
        values = find(self._joined)
        if len(values) > len(self._texts) // 16:
            return self._texts if values else []
        return self._at(at for value in values for at in places(value, self._joined))


def batches(texts: Collection[str], shortest: int) -> Iterator[Batch]:
    """A long text is a batch of its own: joining it to others would save nothing."""
    kept = [text for text in texts if len(text) >= shortest]
    for some in (kept[at : at + _BATCH] for at in range(0, len(kept), _BATCH)):
        if max(map(len, some)) < LONG:
            yield Batch(some)
        else:
            yield Batch([text for text in some if len(text) < LONG])
            yield from (Batch([text]) for text in some if len(text) >= LONG)


def by_pattern(texts: Collection[str], patterns: Iterable[tuple[str, re.Pattern[str]]]) -> Iterator[str]:
    """A user's pattern may be anchored, so it is tried on each text. Beside a mask it starts anew."""
    yield from (text for text in texts if "[secret:" in text)
    for name, pattern in patterns:
        yield from filter(
            pattern.search, [text for text in texts if "@" in text] if name == "email" else texts
        )
