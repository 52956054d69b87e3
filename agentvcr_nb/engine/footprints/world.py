"""The files and tables as a fork should find them, beside how they really are.

Files are not rewound. So a real file may hold what a later step of the recording wrote, or another branch,
while this run should see it as its own steps have left it. The stamps in the footprints tell the two apart.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...secrets.vault import MissingSecret, vault
from ...tape.bodies import Touch
from ...tape.log import Entry, Log
from . import stamps
from .recording import READS, WRITES

_ANY_FILE = ""
"""Stands for all that a command can read: the work of every call that wrote something or ran a command."""
_NEVER_SEEN = "never seen"
"""The stamp of content that no run has had."""


def _entries_of(folder: str) -> str:
    """Stands for the making and the removing of files in a folder."""
    return os.path.join(folder, "")


class Change(NamedTuple):
    """One call's touch that has changed something, or may have."""

    log: Log
    entry: Entry
    touch: Touch

    def __str__(self) -> str:
        run, step = self.log.identity(self.entry)
        return f"{self.entry.name} (step {step} of run {run})"


class _Changes:
    """What the steps of one run have changed, by the file, table or host. Served steps count."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._found: dict[str, list[Change]] = defaultdict(list)
        self._read = 0
        self._unended: list[Entry] = []

    def of(self, what: str, before: Entry | None = None) -> list[Change]:
        """In the order in which they ended."""
        self._catch_up()
        found = self._found.get(what, [])
        return [each for each in found if before is None or (each.entry.ended or 0) < before.started]

    def _catch_up(self) -> None:
        log = self._log
        waiting, self._read = self._unended + log.entries[self._read :], len(log.entries)
        self._unended = [entry for entry in waiting if entry.ended is None]
        changing = (entry for entry in waiting if entry.end.touched == "more")
        for entry in sorted(changing, key=lambda entry: entry.ended or 0):
            local = None
            for touch in log.outcome_body(entry).touched:
                if touch.how in WRITES or touch.how == "host":
                    self._found[touch.what].append(Change(log, entry, touch))
                if touch.how == "write" and (touch.before == stamps.ABSENT) != (touch.after == stamps.ABSENT):
                    self._found[_entries_of(os.path.dirname(touch.what))].append(Change(log, entry, touch))
                if touch.how in WRITES or touch.how == "command":
                    local = Change(log, entry, touch)
            if local and entry.head.unsafe:
                self._found[_ANY_FILE].append(local)


def _calls(changes: list[Change]) -> Counter[tuple[str, str]]:
    return Counter((change.entry.name, change.entry.head.key) for change in changes)


def _shown(touch: Touch) -> str:
    return f"the table {touch.what.rpartition('#')[2]}" if touch.how.endswith("table") else touch.what


class World:
    """Says whether what a call read is still what this run should find."""

    def __init__(
        self, own: Log, others: Mapping[str, Log], written: set[str], reveal: Callable[[str], str]
    ) -> None:
        """`others` are the tape and the runs of the tree that had effects.

        `written` is what this run has really written. Both grow.
        """
        self._own, self._others, self._reveal = own, others, reveal
        self._changes: dict[str, _Changes] = {}
        self._written = written
        self._built_on: dict[str, Change | None] = {}
        """For what this run has really written, the write of another branch that it then held."""

    def _of(self, log: Log, what: str, before: Entry | None = None) -> list[Change]:
        if log.id not in self._changes:
            self._changes[log.id] = _Changes(log)
        return self._changes[log.id].of(what, before)

    def _in_the_tree(self, what: str) -> list[Change]:
        return [change for log in self._others.values() for change in self._of(log, what)]

    def _expected(self, what: str, now: str) -> str:
        """The stamp that a file or a table should have for this run."""
        writes = self._in_the_tree(what)
        # Content that no step found or left is the user's own later work, and they mean it to be used.
        if not any(now in (write.touch.before, write.touch.after) for write in writes):
            return now
        expected, of_others = writes[0].touch.before, {write.touch.after for write in self._foreign(what)}
        for _, _, touch in self._of(self._own, what):
            # A served write may have added to the work of a step that this run has not made.
            built_on_others = expected == _NEVER_SEEN or touch.before in of_others - {expected}
            expected = _NEVER_SEEN if built_on_others and not touch.replaces else touch.after
        return expected

    def _foreign(self, what: str) -> list[Change]:
        """The writes of the tree that are not part of this run."""
        own = {self._own.identity(change.entry) for change in self._of(self._own, what)}
        return [write for write in self._in_the_tree(what) if write.log.identity(write.entry) not in own]

    def _misplaced(self, folder: str) -> dict[str, Change]:
        """By name, the files that a folder really has and should not have for this run, or the reverse."""
        found = {}
        for change in self._in_the_tree(_entries_of(vault.mask(folder))):
            name = os.path.basename(change.touch.what)
            now = stamps.of_file(real := os.path.join(folder, name))
            expected = now if real in self._written else self._expected(change.touch.what, now)
            if (now == stamps.ABSENT) != (expected == stamps.ABSENT):
                found[name] = change
        return found

    def _misplaces(self, file: str) -> Change | None:
        folder, name = os.path.split(file)
        return self._misplaced(folder).get(name)

    def _came_after_others(self, log: Log, entry: Entry, what: str) -> bool:
        return _calls(self._of(log, what, entry)) != _calls(self._of(self._own, what))

    def changed_for(self, log: Log, entry: Entry) -> str:
        """Says what a recorded call would find otherwise in this run. It is empty if there is nothing."""
        for touch in log.outcome_body(entry).touched if entry.end.touched else ():
            if touch.how == "command" and self._came_after_others(log, entry, _ANY_FILE):
                return "it runs a command, and other commands or writes came before it then"
            if touch.how == "read table" and self._came_after_others(log, entry, touch.what):
                return f"it reads {_shown(touch)}, and other writes to that came before it then"
            if touch.how in READS and self._differs(touch):
                return f"it reads {_shown(touch)}, which has other content now"
        return ""

    def _differs(self, read: Touch) -> bool:
        if not stamps.is_comparable(read.before):
            return False
        try:
            real = self._reveal(read.what)
        except MissingSecret:
            return False
        stamp = stamps.of(read.how, real)
        if read.how == "exists":
            stamp = stamps.of_presence((stamp != stamps.ABSENT) != bool(self._misplaces(real)))
        elif os.path.isdir(real) and (misplaced := self._misplaced(real)):
            stamp = stamps.of_listing(set(os.listdir(real)) ^ misplaced.keys())
        elif stamp != stamps.UNKNOWN and real not in self._written:
            stamp = self._expected(read.what, stamp)
        return stamp not in (read.before, stamps.UNKNOWN)

    def host_with_other_requests(self, log: Log, entry: Entry) -> str:
        """A host that the call used, and that had got other calls before it than it has in this run."""
        touched = log.outcome_body(entry).touched if entry.end.touched == "more" else []
        hosts = (touch.what for touch in touched if touch.how == "host")
        return next((host for host in hosts if self._came_after_others(log, entry, host)), "")

    def before_writing(self, how: str, real: str, *, replaces: bool) -> None:
        """This run is about to really change a file or a table. With `replaces`, nothing of it stays."""
        if replaces:
            self._built_on[real] = None
        elif real not in self._written:
            self._built_on[real] = self.overwritten_by(how.replace("write", "read"), real)

    def mixture_in(self, real: str) -> str:
        """Says why what this run has really written to is not as its steps alone would have left it."""
        if real not in self._written:
            return ""
        if write := self._built_on.get(real):
            return f"It also holds what {write} wrote in another branch."
        own = self._of(self._own, vault.mask(real))
        if own and own[-1].entry.head.source:
            return f"{own[-1].entry.name} was served, so its write has not been made again."
        return ""

    def overwritten_by(self, how: str, real: str) -> Change | None:
        """A write that a file or a table really holds, and that is not part of this run."""
        if how == "exists":
            return self._misplaces(real)
        what = vault.mask(real)
        for change in self._misplaced(real).values():
            return change
        if real in self._written or not (foreign := self._foreign(what)):
            return None
        now = stamps.of(how, real)
        if stamps.is_comparable(now) and self._expected(what, now) != now:
            return next((write for write in foreign if write.touch.after == now), foreign[-1])
        if how == "read table":
            # The stamps cannot tell: it is a server's table, or the write was committed only later.
            return next((write for write in foreign if write.touch.before == write.touch.after), None)
        return None

    def unowned_write(self, how: str, real: str) -> str:
        """Names a run whose write outside any step still shows in a file, a table or a folder's listing."""
        what = vault.mask(real)
        for log in self._others.values():
            for write in (problem for problem in log.problems if problem.wrote):
                is_an_entry = how == "read" and os.path.dirname(write.wrote) == what
                if write.wrote != what and not is_an_entry:
                    continue
                path = os.path.join(real, os.path.basename(write.wrote)) if is_an_entry else real
                if path in self._written:
                    continue
                if is_an_entry or how == "exists":
                    differs = os.path.lexists(path) == (write.before == stamps.ABSENT)
                else:
                    differs = not stamps.is_comparable(write.before) or stamps.of(how, real) != write.before
                if differs:
                    return f"Code outside the steps of run {log.id}"
        return ""
