"""The commands, their options and their help."""

import argparse
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import get_args

from ..data.run import Status
from . import export, ls, prune, request_options, run, show
from .requests import Request

_CODES = """\
exit codes: 0 done, 1 failed, 2 wrong usage, 130 interrupted. `run` exits as the script does.
`agentvcr COMMAND --help` has each command's options and examples."""
_RUN = "an id, a name (its newest run), an .avcr file, or a trace that another tool wrote"
_FIELD = "an event log's own key for a field, such as kind=what or timestamp=when"
_FORMATS = """\
formats, by the end of FILE's name:
  .avcr          the whole run, which can be replayed and forked elsewhere
  .html          the timeline in one file, for someone with no Python
  .jsonl         one step a line
  .jsonpickle    the same steps, with Python's types kept
  .csv .parquet  a table of the steps
  .otlp.json     OpenTelemetry spans, in the GenAI conventions
  .chrome.json   for Perfetto and speedscope
  .folded        stacks, for flame graphs
  .chat.jsonl    chat messages, for fine-tuning

"""


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="agentvcr",
        description="Record LLM agents, look into their runs, fork them, and prove a fix.",
        epilog=_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action="version", version=f"agentvcr {_version()}")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        does: Callable[[argparse.Namespace], int],
        summary: str,
        *examples: str,
        more: str = "",
        request: type[Request] | None = None,
    ) -> Callable[..., object]:
        added = commands.add_parser(
            str(request.__struct_config__.tag) if request else does.__name__,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=more + "\n  ".join(["examples:", *examples]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        added.set_defaults(command=does, refuse=added.error, request=request)
        added.add_argument("--store", help="where the runs are (default: $AGENTVCR_STORE, or .agentvcr/)")
        added.add_argument("--json", action="store_true", help="print the result as one line of JSON")
        return added.add_argument

    add = command(
        run.run,
        "record an unmodified Python script",
        "agentvcr run agent.py --order 992",
        "agentvcr run --name nightly --tools send_mail agent.py",
        more='Options for agentvcr go before SCRIPT. In a notebook, vcr.load("NAME") opens the run.\n\n',
    )
    add("--name", help="the run's name (default: the script's, without .py)")
    add("--tools", type=_names, action="extend", default=[], metavar="A,B", help="more functions to record")
    add(
        "--files", action="append", default=[], metavar="PATH", help="a folder or a file to record and rewind"
    )
    add("--seed", type=int, help="seed the script's chance, and the models that take a seed")
    add("--quiet", "-q", action="store_true", help="print nothing after the script's own output")
    add("script", metavar="SCRIPT", help="the Python file")
    arguments = add("arguments", nargs=argparse.REMAINDER, metavar="...", help="the script's own arguments")
    arguments.required = False  # type: ignore[attr-defined]

    add = command(
        ls.ls,
        "list the stored runs, oldest first",
        "agentvcr ls --status error --last 5",
        "agentvcr ls --where user=ann --where 'cost_usd > 0.1'",
    )
    add("--where", action="append", default=[], metavar="CONDITION", help=request_options.WHERE)
    add("--name", help="only runs of this name")
    add("--status", choices=get_args(Status), metavar="STATUS", help="only runs that are: %(choices)s")
    add("--no-forks", action="store_true", help="only recordings")
    add("--last", "-n", type=_positive, metavar="N", help="only the newest N (default: 50; with --json, all)")
    add("--skip", type=request_options.count, default=0, metavar="N", help="leave out the newest N")
    add("--all", action="store_true", help="list every run")

    add = command(
        show.show,
        "summarise a run, or print one step in full",
        "agentvcr show",
        "agentvcr show nightly --step 3 --json",
    )
    add("run", nargs="?", metavar="RUN", help=f"{_RUN} (default: the newest run)")
    add("--step", type=int, metavar="I", help="print this step's input and output; -1 is the last")
    add("--field", type=_field, action="append", default=[], metavar="OURS=KEY", help=_FIELD)

    request_options.add_commands(command)

    add = command(
        export.export,
        "write a run to a file, or convert a trace",
        "agentvcr export nightly bug.avcr",
        "agentvcr export langsmith.json run.html",
        more=_FORMATS,
    )
    add("run", metavar="RUN", help=_RUN)
    add("file", metavar="FILE", help="the file to write")
    add("--force", "-f", action="store_true", help="replace FILE if it exists")
    add("--no-state", action="store_true", help="leave the variables out of an .avcr file")
    add("--field", type=_field, action="append", default=[], metavar="OURS=KEY", help=_FIELD)

    add = command(
        prune.prune,
        "remove runs from the store, to make room",
        "agentvcr prune --older-than 30d --dry-run",
        "agentvcr prune --keep 100 --max-bytes 500MB",
        more="A run goes if any limit names it. Pinned and running ones stay.\n\n",
    )
    add("ids", nargs="*", metavar="RUN", help="runs to remove whatever their age, by id or name")
    add("--older-than", metavar="AGE", help="such as 90m, 12h, 30d or 2w")
    add("--keep", type=int, metavar="N", help="keep the newest N runs")
    add("--max-bytes", metavar="SIZE", help="remove the oldest runs until the rest fit, such as in 500MB")
    add("--dry-run", action="store_true", help="list what would go, and remove nothing")
    return root


def _version() -> str:
    try:
        return version("agentvcr-nb")
    except PackageNotFoundError:
        return "(not installed)"


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _field(text: str) -> tuple[str, str]:
    ours, _, key = text.partition("=")
    if not (ours and key):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form kind=what")
    return ours, key


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
