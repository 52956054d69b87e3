"""Turns the editor's drafts into the arguments of a fork, a diff to show, and a line of Python."""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from ...data.state import Change
from ...errors import EditError, VCRError
from ...state import paths
from ...state.compare import differences, same
from ...state.paths import Path
from ...state.values.contents import MISSING
from .. import inspector
from ..run_view import RunView
from ..values import is_idle_handle, type_label
from . import documents

_LONGEST = 20_000
_OPTIONS: dict[str, Any] = {
    **{"model": None, "system": None, "params": {}, "seed": None},
    **{"stubs": {}, "allow": [], "rerun": [], "max_calls": None, "max_cost": None},
}

EditDraft = dict[str, str]
"""`target` (`state`, `input`, `output` or `options`), the `path` within it, and the `text` as typed."""


@dataclass
class DraftedFork:
    options: dict[str, Any] = field(default_factory=dict)
    code: dict[str, Any] = field(default_factory=dict)
    """The same shape as `options`, with Python for each value."""
    before: list[str] = field(default_factory=list)
    """Lines of Python that must come before the call."""
    changes: list[dict[str, Any]] = field(default_factory=list)
    problems: list[dict[str, str]] = field(default_factory=list)

    def set(self, name: str, value: Any) -> None:
        self.options[name], self.code[name] = value, repr(value)

    def arguments(self) -> list[str]:
        def written(code: Any) -> str:
            return (
                code if type(code) is str else "{" + ", ".join(f"{k!r}: {c}" for k, c in code.items()) + "}"
            )

        return [f"{name}={written(code)}" for name, code in self.code.items()]


def document(reader: RunView, index: int, target: str, path: str) -> dict[str, Any]:
    _, shown, folded = _subject(reader, index, target, path)
    return {"text": documents.write(shown), "folded": folded}


def _subject(reader: RunView, index: int, target: str, path: str) -> tuple[Any, Any, list[str]]:
    """The value to edit, its picture, and the paths of the parts that are too large to be in the picture."""
    if target == "options":
        return _OPTIONS, _OPTIONS, []
    step = reader.steps[index] if index < len(reader.steps) else None
    if target == "output" and step and step.kind == "llm_call":
        calls = [{"name": call["name"], "arguments": call["arguments"]} for call in step.tool_calls]
        value: Any = {"text": step.text or "", "tool_calls": calls}
    else:
        value = inspector.root_of(reader, index, target)
    if path:
        value = paths.follow(value, paths.in_mapping(paths.parse(path)))
        if value is MISSING:
            raise EditError(f"There is no {path} at step {index}.")
    found = documents.named(value)
    if target == "output" or not found or documents.is_array(value):
        return value, documents.picture(value), []
    shown, folded = {}, []
    for name, (key, held) in found.items():
        if target != "state" or path or not is_idle_handle(held):
            shown[name] = _if_small(held)
            if shown[name] is MISSING:
                shown[name] = f"<{type_label(held)} of {len(paths.children(held)):,}>"
                folded.append(paths.join(path, key))
    return value, shown, folded


def _if_small(value: Any) -> Any:
    try:
        shown = documents.picture(value, _LONGEST // 4)
    except EditError:
        return MISSING
    return MISSING if paths.children(value) and len(documents.write(shown)) > _LONGEST else shown


def plan(reader: RunView, index: int, drafts: list[EditDraft], label: str) -> DraftedFork:
    made = DraftedFork()
    for draft in drafts:
        try:
            _add(made, reader, index, draft, label)
        except VCRError as error:
            made.problems.append({"target": draft["target"], "path": draft["path"], "text": str(error)})
    return made


def _add(made: DraftedFork, reader: RunView, index: int, draft: EditDraft, label: str) -> None:
    target, typed = draft["target"], documents.read(draft["text"])
    value, shown, _ = _subject(reader, index, target, draft["path"])
    if target == "options":
        return _add_options(made, typed)
    start = paths.in_mapping(paths.parse(draft["path"])) if draft["path"] else ()
    source = partial(
        _source, f"{label}.state_at({index})" if target == "state" else f"{label}[{index}].{target}"
    )
    if target == "output":
        return _add_output(made, value, shown, typed, source)
    for found in documents.differences(value, shown, typed, start, source):
        if not found.path:
            raise EditError(f"The {target} must stay a JSON object of names and values.")
        path = documents.written(found.path)
        if any(_overlap(path, other) for other in made.options.get(target, ())):
            raise EditError(f"{path} is edited in two places. Discard one of the edits.")
        made.options.setdefault(target, {})[path] = found.after
        made.code.setdefault(target, {})[path] = found.code
        _note(made, target, path, found.before, found.after)


def _add_output(made: DraftedFork, value: Any, shown: Any, typed: Any, source: partial[str]) -> None:
    """An output is given whole. An object's class is kept, since the agent will use its attributes."""
    try:
        new, code = documents.rebuild(value, typed, (), source)
    except EditError:
        edits = list(documents.differences(value, shown, typed, (), source))
        if not edits:
            raise
        new, code = value, "output"
        made.before.append(f"output = {source(())}")
        for found in edits:
            new = paths.assign(new, found.path, found.after, in_place=False)
            made.before.append(f"output{''.join(map(paths.suffix, found.path))} = {found.code}")
        documents.refuse_stand_ins(new, "The output")
    made.options["output"], made.code["output"] = new, code
    _note(made, "output", "", value, new)


def _add_options(made: DraftedFork, typed: Any) -> None:
    if type(typed) is not dict or typed.keys() - _OPTIONS.keys():
        raise EditError(f"The options are a JSON object with some of these keys: {', '.join(_OPTIONS)}.")
    for name, value in typed.items():
        if not same(value, _OPTIONS[name]):
            made.set(name, value)
            _note(made, "options", name, MISSING, value)


def _note(made: DraftedFork, target: str, path: str, before: Any, after: Any) -> None:
    found = [Change(path, "added", None, after)] if before is MISSING else differences(before, after, path)
    made.changes += [{"target": target, **inspector.change(each)} for each in islice(found, 50)]


def _source(root: str, path: Path) -> str:
    return root + "".join(map(paths.suffix, path))


def _overlap(a: str, b: str) -> bool:
    return all(x == y for x, y in zip(paths.parse(a), paths.parse(b), strict=False))
