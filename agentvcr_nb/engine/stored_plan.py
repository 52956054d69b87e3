"""The part of a plan that is stored with its run, and that branches inherit."""

from collections.abc import Callable
from typing import Any

from ..state.build import Builder, Reviver
from ..state.compare import brief
from ..state.contents import MISSING
from ..state.encode import document, find_named
from ..state.identity import user_name
from ..state.kinds import type_name
from . import memory
from .boundary import LOST
from .log import Log
from .plan import Plan, Scheduled
from .program import Program


def stored_edit(edit: Scheduled) -> dict[str, Any]:
    fields = {name: getattr(edit, name) for name in ("at", "kind", "path", "who", "when", "where")}
    # Under the path's last word, so that the value of a secret-named path is masked.
    word = edit.path.rstrip("'\"]").replace("'", ".").replace('"', ".").rpartition(".")[2]
    values = {
        part: document({word: value})
        for part in ("before", "after")
        if (value := getattr(edit, part)) is not MISSING
    }
    return {**fields, **values}


def _stored_stub(stub: Any) -> dict[str, Any]:
    if stub is LOST:
        return {}
    if not callable(stub):
        return {"value": document(stub)}
    name = type_name(stub) if hasattr(stub, "__qualname__") else ""
    return {"function": name} if find_named(name) is stub else {}


def stored(plan: Plan, program: Program) -> dict[str, Any]:
    permits = {"allow": plan.allow, "rerun": plan.rerun, "approve": plan.approve and plan.approve["name"]}
    return {
        "program": program.spec,
        "tools": plan.tools,
        **({"imported": plan.imported.stored()} if plan.imported else {}),
        "edits": [stored_edit(edit) for edit in plan.edits],
        "stubs": [[name, _stored_stub(stub)] for name, stub in plan.stubs.items()],
        "permits": {name: value for name, value in permits.items() if value},
        "who": user_name(),
        "modes": [mode for mode in ("loose", "lenient", "free", "resuming") if getattr(plan, mode)],
    }


def edits(log: Log, reveal: Callable[[str], str] | None = None) -> list[Scheduled]:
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
        found.append(Scheduled(**{**fields, **values}, inherited=True))
    return found


def stubs(log: Log, reveal: Callable[[str], str]) -> dict[str, Any]:
    found = {}
    for name, kept in log.body(0)["stubs"]:
        named = find_named(kept.get("function", ""))
        if "value" in kept:
            found[name] = Reviver(kept["value"], str, log.trusted, reveal).build(kept["value"][0])
        else:
            found[name] = named if named is not MISSING else memory.stubs.get(log.id, {}).get(name, LOST)
    return found


def shown(stub: Any) -> str:
    return f"<function {getattr(stub, '__name__', type(stub).__name__)}>" if callable(stub) else brief(stub)
