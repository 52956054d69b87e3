"""The part of a plan that is stored with its run, and that branches inherit."""

from collections.abc import Callable
from typing import Any

from ..secrets.key import user_name
from ..state.codec.decode import Reviver
from ..state.codec.encode import document, find_named
from ..state.previews import brief
from ..state.values.contents import MISSING
from ..state.values.kinds import type_name
from ..tape.edits import stored_edit
from ..tape.log import Log
from . import live_objects
from .boundary.rules import LOST
from .plan import Plan
from .program import Program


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


def stubs(log: Log, reveal: Callable[[str], str]) -> dict[str, Any]:
    found = {}
    for name, kept in log.body(0)["stubs"]:
        named = find_named(kept.get("function", ""))
        if "value" in kept:
            found[name] = Reviver(kept["value"], str, log.trusted, reveal).build(kept["value"][0])
        else:
            found[name] = (
                named if named is not MISSING else live_objects.stubs.get(log.id, {}).get(name, LOST)
            )
    return found


def shown(stub: Any) -> str:
    return f"<function {getattr(stub, '__name__', type(stub).__name__)}>" if callable(stub) else brief(stub)
