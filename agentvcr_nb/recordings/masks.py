"""What was kept off the disk in a run, and what follows from that for a fork."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..engine.log import Log
from ..engine.plan import Plan, matches
from ..model.errors import VCRError
from ..state.secrets import MASK
from ..store.blobs import REFERENCE
from ..store.events import BODY, DELTA, HEAD

if TYPE_CHECKING:
    import pandas as pd


def masked(log: Log) -> pd.DataFrame:
    import pandas as pd

    events = log.events
    names: dict[str, str] = {}
    steps: dict[str, set[int]] = {}
    in_state: set[str] = set()
    for position, head in enumerate(list(events.heads)):
        if head["e"] == "secrets":
            names.update(head["names"])
            continue
        for part in (HEAD, BODY, DELTA):
            line = events.line(position, part)
            for text in (line, *map(events.text, REFERENCE.findall(line))):
                for mask in MASK.findall(text):
                    found = steps.setdefault(mask, set())
                    if part == DELTA:
                        in_state.add(mask)
                    elif "i" in head:
                        found.add(head["i"])
    rows = [(names.get(mask, mask), mask, sorted(at), mask in in_state) for mask, at in steps.items()]
    frame = pd.DataFrame(rows, columns=["name", "mask", "steps", "in_state"])
    return frame.astype({"name": "string", "mask": "string", "in_state": "bool"})


def check_allow(plan: Plan) -> None:
    """Masks hang on who recorded. So someone else's call with one matches none here, and would run again."""
    for log in plan.tree() if plan.allow else ():
        for entry in log.entries:
            if entry.head.get("effect") and matches(plan.allow, entry.name):
                masked = "hides" in entry.head or MASK.search(str(log.body(entry.started).get("in")))
                if masked and not log.events.signed_by_user():
                    raise VCRError(
                        f"{entry.name} ran at step {entry.index} of run {log.id}, under another identity and "
                        "with a masked argument, so allow= cannot tell a repeat of it from a new call. Fork "
                        "without it, look at the blocked call, and then resume(approve=True)."
                    )
