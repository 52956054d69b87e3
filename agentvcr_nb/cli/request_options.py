"""The options and the help of the commands that the server has too, and of the server itself."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from . import asking, mcp, requests
from .selection import literal

Add = Callable[..., object]

WHERE = "COLUMN=VALUE, or an expression over the columns of vcr.runs(); may be given more than once"
_RUN = "an id, a name (its newest run) or a file"
_START = "where the page begins"
_CHECKS = """\
A CHECK is true of a good run. It is module:function or file.py:function, which gets a Trace, or an
expression over result, status, error, reply, state, steps, calls('tool') and the run's fields.

"""
_VALUES = "A VALUE is JSON or a Python literal, or else a text.\n\n"
_FORK_POINT = "the first step that is not simply replayed (default: where the run is blocked or failed)"
# A path may have = in a key, as in headers['a=b']=1.
_PAIR = re.compile(r"""((?:[^='"]|'[^']*'|"[^"]*")+)=(.*)""", re.DOTALL)


class _Pairs(argparse.Action):
    """Gathers KEY=VALUE in a dict. `const` reads the value."""

    def __call__(
        self,
        parser: Any,
        namespace: Any,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        pair = _PAIR.fullmatch(str(values))
        if pair is None:
            raise argparse.ArgumentError(self, f"{values!r} is not of the form {self.metavar}")
        known = getattr(namespace, self.dest) or {}
        setattr(namespace, self.dest, {**known, pair[1].strip(): (self.const or literal)(pair[2])})


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _numbers(text: str) -> list[int]:
    """Such as 1,3-5."""
    if not re.fullmatch(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 1,3-5")
    ends = [part.split("-") for part in text.split(",")]
    return [number for pair in ends for number in range(int(pair[0]), int(pair[-1]) + 1)]


def _unguarded(text: str) -> list[str]:
    return [
        word for part in _words(text) for word in ([part] if part == "imports" else map(str, _numbers(part)))
    ]


def add_commands(command: Callable[..., Add]) -> None:
    _add_readings(command)
    _add_work(command)
    add = command(
        mcp.mcp,
        "serve the runs to a coding agent, over MCP on stdin and stdout",
        "agentvcr mcp",
        "agentvcr mcp --max-calls 200 --check checks.py:is_right",
        more="With no budget it only reads. It never allows, approves or reruns a side effect.\n\n",
    )
    add(
        "--max-calls",
        type=count,
        metavar="N",
        help="the live model calls that all its forks may make together",
    )
    add("--max-cost", type=float, metavar="USD", help="what they may cost together")
    add(
        "--check",
        dest="named",
        action="append",
        default=[],
        metavar="FILE.py:NAME",
        help="a check that the client may use by its name; may be given more than once",
    )
    _add_notebook(add)


def _add_readings(command: Callable[..., Add]) -> None:
    add = command(
        asking.read,
        "list a run's steps a page at a time, or read a part of one",
        "agentvcr steps nightly --search refund",
        "agentvcr steps nightly --step 2 --path \"messages[0]['content']\"",
        request=requests.Steps,
    )
    add("run", metavar="RUN", help=_RUN)
    add("--step", type=int, metavar="I", help="read this step; -1 is the last")
    add("--path", help="a part of it, under input, output, error, messages, text, tool_calls or data")
    add("--search", metavar="TEXT", help="only the steps that hold this text")
    add("--start", type=count, metavar="N", help=_START)

    add = command(
        asking.read,
        "print the variables just before a step",
        "agentvcr state nightly --at 2",
        "agentvcr state nightly \"policy['limit']\" --at 2",
        request=requests.State,
    )
    add("run", metavar="RUN", help=_RUN)
    add("path", nargs="?", metavar="PATH", help="one variable or a part of it, with the values that it had")
    add("--at", "--step", type=int, metavar="K", help="the step (default: the end of the run)")
    add("--since", type=int, metavar="I", help="list the changes since this step (default: the one before)")
    add("--start", type=count, metavar="N", help=_START)

    add = command(
        asking.read,
        "print the steps in which two runs differ",
        "agentvcr diff 3f9c1a7be204",
        request=requests.Diff,
    )
    add("run", metavar="RUN", help=_RUN)
    add("other", nargs="?", metavar="OTHER", help="the run to compare it with (default: its parent)")
    add("--start", type=count, metavar="N", help=_START)

    add = command(
        asking.read,
        "tell why a run ended as it did, or where a value came from",
        "agentvcr why nightly",
        "agentvcr why nightly 120",
        request=requests.Why,
    )
    add("run", metavar="RUN", help=_RUN)
    add("value", nargs="?", metavar="VALUE", help="a number or a text to follow through the run")
    add("--start", type=count, metavar="N", help=_START)

    add = command(
        asking.read,
        "tell what could make a run's replay wrong, or stop it",
        "agentvcr check nightly",
        request=requests.Problems,
    )
    add("run", metavar="RUN", help=_RUN)
    add("--start", type=count, metavar="N", help=_START)

    add = command(
        asking.note,
        "add a note, scores or a name to a run, or print those that it has",
        "agentvcr note nightly 'It ignores the limit' --step 2",
        "agentvcr note 3f9c1a7be204 --score correct=true --name with-limit",
        request=requests.Note,
    )
    add("run", metavar="RUN", help=_RUN)
    add("text", nargs="?", metavar="TEXT", help="the note")
    add("--step", type=int, metavar="I", help="the step that the note and the scores are about")
    add(
        "--score", dest="scores", action=_Pairs, metavar="NAME=VALUE", help="a number, true, false or a label"
    )
    add("--name", help="a name that finds the run")


def _add_work(command: Callable[..., Add]) -> None:
    add = command(
        asking.work,
        "find what the failing runs share and the passing ones lack",
        "agentvcr contrast --where name=handle --check \"status == 'ok'\"",
        more=_CHECKS,
        request=requests.Contrast,
    )
    _add_runs(add)
    add("--unguarded", type=_unguarded, metavar="imports", help="let the check's import have effects")

    add = command(
        asking.work,
        "replay a run up to a step, edit it, and go on",
        "agentvcr fork nightly --at 2 --state \"policy['limit']=50\"",
        "agentvcr fork 3f9c1a7be204 --stub-with \"issue_refund={'refunded': amount}\"",
        more=_VALUES + _CHECKS,
        request=requests.Fork,
    )
    add("run", metavar="RUN", help=_RUN)
    add("--at", type=int, metavar="K", help=_FORK_POINT)
    add("--state", action=_Pairs, metavar="PATH=VALUE", help="edit a variable")
    add("--input", action=_Pairs, metavar="PATH=VALUE", help="edit that step's input")
    add("--output", type=literal, default=argparse.SUPPRESS, metavar="VALUE", help="give that step's result")
    _add_model_edits(add)
    add("--seed", type=int, help="seed the agent's chance, and the models that take a seed")
    add("--force", action="store_true", help="let an edit add a key or change a type")
    add("--check", help="tell whether the branch passes this")
    add("--name", help="a name for the branch")
    add(
        "--allow",
        type=_words,
        action="extend",
        metavar="A,B",
        help="really run these where nothing is recorded",
    )
    add("--approve", action="store_true", help="really run the call at which RUN is blocked, once")
    _add_running(add)

    add = command(
        asking.work,
        "find the step after which a failed run no longer recovers",
        "agentvcr blame nightly --check checks.py:is_right --max-calls 100",
        more=_VALUES + _CHECKS,
        request=requests.Blame,
    )
    add("run", metavar="RUN", help=_RUN)
    add("--check", required=True, help="true of a good run")
    add("--max-forks", type=int, metavar="N", help="stop after so many forks (default: 60)")
    add("--confidence", type=float, metavar="P", help="stop when it is this sure (default: 0.9)")
    _add_model_edits(add, prompts=False)
    add("--workers", type=int, metavar="N", help="how many forks run at a time (default: 1)")
    _add_running(add)

    add = command(
        asking.work,
        "run today's code over recorded runs, and count those that it repairs and breaks",
        "agentvcr retest --where name=handle --check \"result == f'Refunded {expected}'\"",
        "agentvcr retest --check checks.py:is_right --system-append 'Never exceed the limit.'",
        more="An edit such as --model is tried as a variant, beside today's code.\n\n" + _VALUES + _CHECKS,
        request=requests.Retest,
    )
    _add_runs(add)
    _add_model_edits(add)
    add(
        "--variant",
        dest="variants",
        action=_Pairs,
        metavar="LABEL=JSON",
        help="a variant: those edits, by name",
    )
    add("--at", type=int, metavar="K", help="serve the steps before this one, whatever has changed")
    add("-n", "--tries", dest="n", type=int, metavar="N", help="forks of each run that the change touches")
    add("--rows", type=count, metavar="N", help="how many rows to list, the worst first (default: 20)")
    add("--workers", type=int, metavar="N", help="how many forks run at a time (default: 1)")
    _add_running(add)


def _add_runs(add: Add) -> None:
    add("runs", nargs="*", metavar="RUN", help="the runs (default: all recordings that meet --where)")
    add("--where", action="append", metavar="CONDITION", help=WHERE)
    add("--check", required=True, help="true of a good run")


def _add_model_edits(add: Add, *, prompts: bool = True) -> None:
    add("--model", help="the model of each live call")
    if prompts:
        add("--system", metavar="TEXT", help="replace the system prompt")
        add("--system-append", metavar="TEXT", help="add to the system prompt")
    add("--param", dest="params", action=_Pairs, metavar="KEY=VALUE", help="such as temperature=1")
    add("--role", help="limit this to the model calls of one role")


def _add_running(add: Add) -> None:
    add(
        "--stub", dest="stubs", action=_Pairs, metavar="TOOL=VALUE", help="its result, where none is recorded"
    )
    add(
        "--stub-with",
        action=_Pairs,
        const=str,
        metavar="TOOL=CODE",
        help="the same from file.py:function, or from an expression over its arguments",
    )
    add("--reuse", type=_words, action="extend", metavar="A,B", help="serve these although they are stale")
    add(
        "--rerun",
        type=_words,
        action="extend",
        metavar="A,B",
        help="really run these although they are recorded",
    )
    add(
        "--sandbox", type=_words, action="extend", metavar="A,B", help="run these confined to the run's state"
    )
    add("--max-calls", type=count, metavar="N", help="a cap on live model calls")
    add("--max-cost", type=float, metavar="USD", help="a cap on their cost")
    add("--trust", action="store_true", help="run the code of someone else's run")
    _add_notebook(add)
    add(
        "--unguarded",
        type=_unguarded,
        action="extend",
        metavar="N,imports",
        help="let these set-up cells, or the agent's imports, have effects and call models",
    )
    add("--dry-run", action="store_true", help="tell where it would run, and after which cells")


def _add_notebook(add: Add) -> None:
    add("--notebook", metavar="FILE", help="fork a notebook's run after its set-up cells, not in its kernel")
    add(
        "--cells",
        type=_numbers,
        metavar="1,3-5",
        help="the set-up cells (default: those before the recorded one)",
    )
