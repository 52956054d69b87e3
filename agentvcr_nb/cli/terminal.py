"""Writes for people and for programs. Results go to stdout, everything else to stderr."""

import contextlib
import json
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..formats.values.plain import plain

_QUICK_S = 0.5
"""Work that ends sooner shows no progress."""


def visible(text: str) -> str:
    """The text with its escape sequences made visible, since a terminal would obey them."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def inert(text: str) -> str:
    """The same, in what stdout can encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(inert(text))


def tell(text: str) -> None:
    print(inert(f"agentvcr: {text}"), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(plain(value)))


def next_commands(hints: Sequence[Mapping[str, str]]) -> str:
    """Each command has a line to itself, so that it can be copied whole."""
    lines = (line for hint in hints for line in (f"  # {hint['why']}", f"  {hint['command']}"))
    return "\n".join(["", "Next:", *lines])


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:.{int(unit != 'B')}f} {unit}"


@contextlib.contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Any]:
    """A bar, on a terminal only. Its clock runs also while nothing can be counted."""
    from tqdm import tqdm

    layout = "{l_bar}{bar}| [{elapsed}<{remaining}]" if total else "{desc} [{elapsed}]"
    bar = tqdm(
        desc=inert(doing),
        total=total,
        bar_format=layout,
        disable=None,
        leave=False,
        delay=_QUICK_S,
        miniters=0,
    )
    done = threading.Event()

    def tick() -> None:
        while not done.wait(_QUICK_S / 2):
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield bar
    finally:
        done.set()
        clock.join()
        bar.close()
