"""The conversation that every contender records, and the ways in which its cost is taken."""

import functools
import gc
import random
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

WARM_UP = 5
"""Steps of a run that comes first in each process, so that late imports are not measured."""


@functools.cache
def _words() -> list[str]:
    return re.findall(r"\b[A-Za-z]+\b[,.:]?", " ".join(topics.values()))


def prose(seed: int, size: int) -> str:
    """English words at their natural frequency, in an order that never repeats."""
    return " ".join(random.Random(seed).choices(_words(), k=size // 3))[:size]


def texts(steps: int) -> list[str]:
    """The system prompt, and then one text a step."""
    return [prose(0, 2048), *(prose(step, 400 if step % 2 else 1200) for step in range(1, steps + 1))]


def feed(steps: int) -> Iterator[str]:
    """A generator, so that no recorder has a text before its step."""
    return (text for text in texts(steps))


def message(index: int, text: str) -> dict[str, str]:
    return {"role": "system" if index == 0 else "user" if index % 2 else "assistant", "content": text}


def conversation(steps: int) -> list[dict[str, str]]:
    return [message(index, text) for index, text in enumerate(texts(steps))]


def raw_bytes(steps: int) -> int:
    return sum(map(len, texts(steps)))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """CPU milliseconds of all threads, and the result."""
    gc.collect()
    start = time.process_time()
    result = work()
    return 1000 * (time.process_time() - start), result


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
