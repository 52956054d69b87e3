"""What was kept off the disk in a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..secrets.vault import MASK
from ..tape.blobs import REFERENCE
from ..tape.event_lines import BODY, DELTA, HEAD
from ..tape.events import EndEvent, OpenEvent, SecretsEvent, StartEvent
from ..tape.log import Log

if TYPE_CHECKING:
    import pandas as pd


def masked(log: Log) -> pd.DataFrame:
    import pandas as pd

    events = log.events
    names: dict[str, str] = {}
    steps: dict[str, set[int]] = {}
    in_state: set[str] = set()
    for position, head in enumerate(list(events.heads)):
        if isinstance(head, SecretsEvent):
            names.update(head.names)
            continue
        for part in (HEAD, BODY, DELTA):
            line = events.line(position, part)
            for text in (line, *map(events.text, REFERENCE.findall(line))):
                for mask in MASK.findall(text):
                    found = steps.setdefault(mask, set())
                    if part == DELTA:
                        in_state.add(mask)
                    elif isinstance(head, StartEvent | OpenEvent | EndEvent):
                        found.add(head.index)
    rows = [(names.get(mask, mask), mask, sorted(at), mask in in_state) for mask, at in steps.items()]
    frame = pd.DataFrame(rows, columns=["name", "mask", "steps", "in_state"])
    return frame.astype({"name": "string", "mask": "string", "in_state": "bool"})
