"""What a test says when it has no recording, or leaves it."""

import os
import re
import shlex
from itertools import islice
from pathlib import Path

import pytest

from ..data.run import Divergence
from ..engine.stop import Latch
from ..state.compare import differences
from ..state.previews import around_difference
from ..tape.log import Log
from .matching import Matcher

_SHOWN = 3
_CHANGED_CODE = re.compile(r"The code of .*? has changed since the recording\.|Only the order.*?sorted\(\)\.")


def _near(item: pytest.Item, path: Path) -> str:
    try:
        return os.path.relpath(path, item.config.invocation_params.dir)
    except ValueError:  # on another drive
        return str(path)


def _test(item: pytest.Item) -> str:
    inside = (node.name for node in item.listchain() if node is item or isinstance(node, pytest.Class))
    return shlex.quote("::".join([_near(item, item.path), *inside]))


def _command(item: pytest.Item) -> str:
    return f"This makes real model calls and runs real tools:\n  pytest --agentvcr=record {_test(item)}"


def _update(item: pytest.Item, *more: str) -> str:
    """The command, with the permissions that this one was given."""
    given = [
        f"--agentvcr-{option}={name}"
        for option in ("allow", "rerun", "reuse")
        for name in item.config.getoption(f"agentvcr_{option}")
    ]
    return f"  {shlex.join(['pytest', '--agentvcr=update', *given, *more])} {_test(item)}"


def missing(item: pytest.Item, file: Path) -> str:
    return f"No recording at {_near(item, file)}.\nRecord the test. {_command(item)}"


def unusable(item: pytest.Item, problem: Exception) -> str:
    return f"{problem}\nRecord the test again. {_command(item)}"


def _differences(found: Divergence, tape: Log, matcher: Matcher) -> list[tuple[str, str, str]]:
    """How a call differs from the recorded one, leaving out secrets and paths that only vary by machine."""
    entry = tape.entries[found.step] if found.step < len(tape.entries) else None
    given = entry and found.path != "the call" and matcher.unmatched.get((entry.kind, entry.name))
    if not entry or not given:
        return [(found.path, found.recorded, found.got)]
    rows = []
    for change in islice(differences(matcher.recorded(tape, entry).value(), given.value()), _SHOWN):
        then, now = around_difference(change.before, change.after)
        absent = {"added": ("nothing", now), "removed": (then, "nothing")}
        rows.append((change.path, *absent.get(change.change, (then, now))))
    return rows or [
        ("the target of the call", found.recorded, "the same input, to another object or address")
    ]


def _diverged(found: Divergence, tape: Log, matcher: Matcher) -> list[str]:
    name = f" ({tape.entries[found.step].name})" if found.step < len(tape.entries) else ""
    lines = []
    for path, recorded, now in _differences(found, tape, matcher):
        lines += [
            f"Step {found.step}{name}: {path} differs.",
            f"  recorded: {recorded}",
            f"  now:      {now}",
        ]
    return lines + _CHANGED_CODE.findall(found.hint)


def _blocked(latch: Latch) -> list[str]:
    assert latch.call
    call = latch.call
    ways = {
        "effect": f"Or let it really happen: @pytest.mark.agentvcr(allow=[{call.input.get('target')!r}])",
        "handle": "A test is served plain data, and data classes and exceptions that are imported already.\n"
        f"Import the class, return plain data, or run it: @pytest.mark.agentvcr(rerun=[{call.name!r}])",
        "secret": "secrets= is an argument of @pytest.mark.agentvcr, and any stand-in will do.",
    }
    return [f"Stopped before {call.name}({call.preview()}). {latch.why}", ways.get(latch.reason or "", "")]


def held(item: pytest.Item, file: Path, latch: Latch) -> str:
    """For an update that has stopped before a call."""
    assert latch.call
    call = latch.call
    first, *of_a_replay = _blocked(latch)
    allow, rerun, reuse = (f"--agentvcr-{option}={call.name}" for option in ("allow", "rerun", "reuse"))
    if latch.reason in ("unsafe", "acts", "found"):
        ways = ["To let it really run:", _update(item, allow)]
        if call.function:
            ways.append("If it has no side effect, mark it with @vcr.tool(safe=True).")
    elif latch.reason == "stale":
        ways = ["To take the old result all the same:", _update(item, reuse)]
        ways += ["To really run it a second time:", _update(item, rerun)]
    elif latch.reason == "unsettled":
        ways = ["To really run it again:", _update(item, rerun)]
    else:
        ways = of_a_replay
    lines = [first, *ways, f"Or record it all again. {_command(item)}"]
    return "\n".join([*filter(None, lines), f"{_near(item, file)} is as it was."])


def stopped(item: pytest.Item, file: Path, latch: Latch, tape: Log, matcher: Matcher) -> str:
    where = f"Recording: {_near(item, file)}"
    if latch.divergence:
        again = (
            "If the change is meant, update the recording. This makes real model calls from that step on, "
            f"and repeats no side effect:\n{_update(item)}\nOr record it all again. {_command(item)}"
        )
        return "\n".join([*_diverged(latch.divergence, tape, matcher), where, again])
    lines = _blocked(latch) if latch.call else [f"The replay ended as {latch.status}: {latch.error}"]
    return "\n".join([*filter(None, lines), where])
