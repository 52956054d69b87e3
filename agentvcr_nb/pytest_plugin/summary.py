"""The part of pytest's summary that says what `--agentvcr=update` did.

A test's text rides on its report, which xdist carries from a worker to the terminal.
"""

from __future__ import annotations

from typing import Any

ATTRIBUTE = "agentvcr_update"
"""On an item and its report: what became of the recording, and the diff."""
UNCHANGED, UPDATED, KEPT = "unchanged", "updated", "not updated"
_COLOURS = {"-": {"red": True}, "+": {"green": True}}


def write(terminal: Any) -> None:
    reports = (report for listed in terminal.stats.values() for report in listed)
    found = {report.nodeid: getattr(report, ATTRIBUTE) for report in reports if hasattr(report, ATTRIBUTE)}
    if not found:
        return
    terminal.section("agentvcr")
    for test, (outcome, text) in sorted(found.items()):
        if outcome != UNCHANGED:
            terminal.line(f"{test}: {outcome}", bold=True)
            for line in text.splitlines():
                terminal.line(f"  {line}", **_COLOURS.get(line[:1], {}))
    outcomes = [outcome for outcome, _ in found.values()]
    counts = (f"{outcomes.count(name)} {name}" for name in (UPDATED, KEPT, UNCHANGED) if name in outcomes)
    terminal.line(f"Recordings: {', '.join(counts)}")
