"""The edits of a run, as they are stored with it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..state.codec.decode import Builder, Reviver
from ..state.codec.encode import document
from ..state.values.contents import MISSING
from .log import Log

OVERRIDES = ("model", "system", "params", "seed")


@dataclass
class ScheduledEdit:
    """An edit, and when it lands."""

    at: int
    kind: str
    path: str
    before: Any
    after: Any
    who: str
    when: float
    where: dict[str, Any] = field(default_factory=dict)
    """For state: the `function` and `lane`, or the `module`, that has the variable, and the fingerprint
    that it `was`. For input and output: the step's `name`, and the `key` of its call."""
    inherited: bool = False
    landed: bool = False


def stored_edit(edit: ScheduledEdit) -> dict[str, Any]:
    fields = {name: getattr(edit, name) for name in ("at", "kind", "path", "who", "when", "where")}
    # Under the path's last word, so that the value of a secret-named path is masked.
    word = edit.path.rstrip("'\"]").replace("'", ".").replace('"', ".").rpartition(".")[2]
    values = {
        part: document({word: value})
        for part in ("before", "after")
        if (value := getattr(edit, part)) is not MISSING
    }
    return {**fields, **values}


def edits_of(log: Log, reveal: Callable[[str], str] | None = None) -> list[ScheduledEdit]:
    """With `reveal`, their new values are made for the agent. Else they are to look at."""
    found = []
    for fields in [*log.body(0)["edits"], *(log.body(position) for position in log.positions["edit"])]:
        values = {"before": MISSING, "after": MISSING}
        for part in values.keys() & fields.keys():
            nodes = fields[part]
            live = reveal and part == "after" and fields["kind"] not in ("stubs", "code")
            builder = (
                Reviver(nodes, str, log.trusted, reveal)
                if live and reveal
                else Builder(nodes, str, log.trusted)
            )
            (values[part],) = builder.build(nodes[0]).values()
        found.append(ScheduledEdit(**{**fields, **values}, inherited=True))
    return found
