"""`agentvcr prune`."""

import argparse

from .. import stored_runs
from . import terminal
from .ls import listing, stored_rows


def prune(given: argparse.Namespace) -> int:
    limits = {name: getattr(given, name) for name in ("older_than", "keep", "max_bytes")}
    if not given.ids and all(limit is None for limit in limits.values()):
        given.refuse("say which runs go, with --older-than, --keep, --max-bytes or their ids")
    before = stored_rows(given.store)
    with terminal.progress("Pruning"):
        pruned = stored_runs.prune(**limits, ids=given.ids, dry_run=given.dry_run, store=given.store)
    if given.json:
        terminal.print_json(vars(pruned))
        return 0
    if given.dry_run and (removed := set(pruned.removed)):
        terminal.say(listing([row for row in before if row.id in removed]))
    terminal.say(str(pruned))
    return 0
