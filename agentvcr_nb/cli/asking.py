"""The commands that the server has too. Each makes a request of its options, and prints the report."""

import argparse
import os
import sys
from typing import Any

import msgspec

from ..api.reports.answers import Next, Report
from ..api.wire import sendable
from ..configuration import configure
from ..store import locate
from . import imports, quoting, requests, selection, terminal, text
from .reading import Reader
from .running import functions, places
from .running.job import Access, Job

_RUNNING = ("fork", "blame", "retest")


def _made(kind: type[Any], given: argparse.Namespace, **more: object) -> Any:
    """The options are named as the fields that they fill."""
    values = {name: value for name, value in vars(given).items() if name in kind.__struct_fields__}
    values = {name: value for name, value in (values | more).items() if value is not None}
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        given.refuse(str(error).replace("`$.", "`"))


@imports.careful()
def read(given: argparse.Namespace) -> int:
    with terminal.progress("Reading"):
        report = Reader(given.store).answer(_made(given.request, given))
    return _print(report, given)


@imports.careful()
def note(given: argparse.Namespace) -> int:
    return _print(Reader(given.store).note(_made(requests.Note, given)), given)


def work(given: argparse.Namespace) -> int:
    request = _made(given.request, given, variants=_variants(given))
    if "output" in given:
        request.output = given.output  # it may be None
    notebook = getattr(given, "notebook", None)
    if getattr(given, "cells", None) and not notebook:
        given.refuse("--cells needs --notebook")
    access = _made(Access, given, notebook=notebook and os.path.abspath(os.path.expanduser(notebook)))
    functions.check_syntax(request, access)
    runs, store = Reader(given.store).runs_of(request), selection.whole_path(given.store)
    job = Job(request=request, runs=runs, store=store, access=access)
    if getattr(given, "dry_run", False):
        lines = places.plan(job)
        if given.json:
            terminal.print_json({"plan": lines})
        else:
            terminal.say("\n".join(lines))
        return 0
    if given.store and given.request is not requests.Contrast:
        configure(store=store)  # the branches of a file's run go there
    with terminal.progress("Running"):
        report = places.do(job, terminal.tell)
    return _print(report, given)


def _variants(given: argparse.Namespace) -> dict[str, object] | None:
    """For `retest`, an edit such as `--model` is a variant beside today's code."""
    if given.request is not requests.Retest:
        return None
    edits = {name: getattr(given, name) for name in requests.Variant.__struct_fields__}
    edited = {name: value for name, value in edits.items() if value is not None}
    return (given.variants or {}) | ({"edited": edited} if edited else {})


def _command(asked: Next, given: argparse.Namespace) -> str:
    """With the options of this command that the next one needs too."""
    more = []
    if given.store:
        is_a_url = locate.is_server(given.store)  # it may have a password, which the location lacks
        more += [f"--store={locate.open_store(given.store).location if is_a_url else given.store}"]
    if asked.tool in _RUNNING:
        if getattr(given, "notebook", None):
            more.append(f"--notebook={given.notebook}")
        if getattr(given, "cells", None):
            more.append(f"--cells={','.join(map(str, given.cells))}")
    arguments = {name: value for name, value in asked.arguments.items() if name != "forks"}
    return quoting.command(Next(asked.why, asked.tool, arguments), more)


def _hints(asked: list[Next], given: argparse.Namespace) -> list[dict[str, str]]:
    return [{"why": each.why, "command": _command(each, given)} for each in asked]


def suggest(asked: list[Next], given: argparse.Namespace) -> None:
    """For `ls` and `show`, whose stdout other programs may read."""
    sys.stdout.flush()
    print(terminal.inert(terminal.next_commands(_hints(asked, given))), file=sys.stderr)


def _print(report: Report, given: argparse.Namespace) -> int:
    hints = _hints(report.next, given)
    if given.json:
        terminal.print_json(sendable(report) | {"next": hints})
    else:
        terminal.say(text.of(report))
        terminal.say(terminal.next_commands(hints))
    return 0
