"""Writes the next question as a command that can be pasted into a shell."""

import json
import shlex
from collections.abc import Iterator, Sequence

from ..api.reports.answers import Next

_POSITIONAL = {"state": ["run", "path"], "diff": ["run", "other"], "why": ["run", "value"]}
_PAIRS = {"stubs": "stub", "params": "param", "scores": "score", "variants": "variant"}
_TEXT_PAIRS = ("stub_with",)


def quoted(word: str) -> str:
    """One word for bash or zsh, in which no character is one that a terminal would obey."""
    if word.isprintable() and "'" in word and not set(word) & set('"$`\\!'):
        return f'"{word}"'
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode("utf-8", "surrogatepass").replace(b"\0", b" ")
    is_plain = [32 <= byte < 127 and byte not in b"\\'!" for byte in data]
    return (
        "$'"
        + "".join(chr(b) if fits else f"\\x{b:02x}" for b, fits in zip(data, is_plain, strict=True))
        + "'"
    )


def command(asked: Next, more: Sequence[str] = ()) -> str:
    """`more` are the words that each command needs, such as the store."""
    given = {name: value for name, value in asked.arguments.items() if value is not None}
    names = _POSITIONAL.get(asked.tool, ["run"])
    first = [*given.pop("runs", ()), *(str(given.pop(name)) for name in names if name in given)]
    options = [*(word for name, value in given.items() for word in _option(name, value)), *more]
    words = [*first, *options]
    if any(word.startswith("-") for word in first):
        words = [*options, "--", *first]
    return " ".join(map(quoted, ["agentvcr", "ls" if asked.tool == "runs" else asked.tool, *words]))


def _option(name: str, value: object) -> Iterator[str]:
    flag = "-n" if name == "n" else "--" + _PAIRS.get(name, name).replace("_", "-")
    if isinstance(value, bool):
        yield from [flag] if value else []
        return
    texts = [str(value)]
    if isinstance(value, dict):
        texts = [f"{key}={held if name in _TEXT_PAIRS else json.dumps(held)}" for key, held in value.items()]
    elif isinstance(value, list):
        texts = list(map(str, value))
    for text in texts:
        yield from [f"{flag}={text}"] if text.startswith("-") else [flag, text]
