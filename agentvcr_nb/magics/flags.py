"""The magics' lines."""

import argparse
import keyword
import shlex
from typing import NoReturn

from IPython.core.error import UsageError

from ..errors import VCRError


class FlagError(VCRError, UsageError):
    """A mistake in a magic's line. IPython shows it without a traceback."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, magic: str) -> None:
        super().__init__(prog=f"%%{magic}", add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise FlagError(f"{self.prog}: {message}. The cell has not run. See {self.prog}?")

    def read(self, line: str) -> argparse.Namespace:
        words = shlex.shlex(line, posix=True)
        words.whitespace_split, words.escape = True, ""  # A backslash is part of a Windows path.
        try:
            found = self.parse_args(list(words))
        except ValueError as error:
            self.error(str(error).lower())
        if found.name is not None and (not found.name.isidentifier() or keyword.iskeyword(found.name)):
            self.error(f"{found.name!r} cannot be the name of a variable")
        return found


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def record(line: str) -> argparse.Namespace:
    parser = _Parser("record")
    parser.add_argument("name", nargs="?")
    parser.add_argument("--tools", type=_names, action="extend", default=[])
    parser.add_argument("--files", action="append", default=[])
    parser.add_argument("--each")
    parser.add_argument("--store")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--replay", nargs="?", const="")
    parser.add_argument("--break", dest="breaks", action="append", default=[])
    parser.add_argument("--trust", action="store_true")
    found = parser.read(line)
    if found.name is None and found.replay and found.replay.isidentifier():
        found.name, found.replay = found.replay, ""
    if found.replay == "" and found.name is None:
        parser.error("--replay needs a NAME, so that it serves this cell's own run: %%record NAME --replay")
    if found.each is not None:
        if not all(word.isidentifier() for word in found.each.split(".")):
            parser.error(
                f"--each takes the name of a function, such as solve or agent.run, not {found.each!r}"
            )
        if found.replay is not None or found.breaks:
            parser.error(
                "--each goes with neither --replay nor --break. vcr.retest runs recorded calls again"
            )
        if found.name == found.each.partition(".")[0]:
            parser.error(f"the table of runs would replace {found.name}. Give it another name")
    found.name = found.name or ("runs" if found.each else "trace")
    return found


def fork(line: str) -> argparse.Namespace:
    parser = _Parser("fork")
    parser.add_argument("name")
    parser.add_argument("--from", dest="source", required=True)
    parser.add_argument("--at", type=int, required=True)
    parser.add_argument("--allow", type=_names, action="extend", default=[])
    parser.add_argument("--rerun", type=_names, action="extend", default=[])
    parser.add_argument("--reuse", type=_names, action="extend", default=[])
    parser.add_argument("--sandbox", type=_names, action="extend", default=[])
    parser.add_argument("--max-calls", type=int)
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("--trust", action="store_true")
    return parser.read(line)
