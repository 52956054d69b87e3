"""The `agentvcr` command."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..errors import VCRError, VCRWarning
from . import terminal
from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    given = parser().parse_args(argv)
    show = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        if issubclass(category, VCRWarning):
            terminal.tell(f"warning: {message}")
        else:
            show(message, category, *more, **named)

    warnings.showwarning = show_warning
    try:
        code = given.command(given)
        sys.stdout.flush()
        return code
    except VCRError as error:
        if given.json:
            terminal.print_json({"error": str(error)})
        terminal.tell(f"error: {_in_flags(str(error))}")
        return 1
    except KeyboardInterrupt:
        terminal.tell("interrupted")
        return 130
    except BrokenPipeError:
        # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        warnings.showwarning = show


def _in_flags(message: str) -> str:
    """The library's advice, in the words of the command line."""
    message = message.replace("vcr.runs()", "`agentvcr ls`")
    return re.sub(r"\b(force|trust|approve)=True", r"--\1", message)
