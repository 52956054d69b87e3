"""Turns the editor's drafts into the arguments of a fork, a diff to show, and a line of Python."""

from functools import partial
from typing import Any, NamedTuple

from ...errors import EditError, VCRError
from ...state import paths
from ...state.compare import same
from ...state.values.contents import MISSING
from .. import inspector, lineage
from ..answers.branches import DraftProblem, EditableText
from ..arguments import EditDraft, Target
from ..run_view import RunView
from ..values import is_idle_handle, type_label
from . import documents, drafted_fork, prompts, sandbox
from .documents import CodeAt
from .drafted_fork import DraftedFork
from .file_drafts import file_edit
from .python import loading
from .typed import PromptDraft, Typed

_LONGEST = 20_000
_OPTIONS: dict[str, object] = {
    **{"model": None, "system": None, "params": {}, "seed": None, "role": None},
    **{"stubs": {}, "allow": [], "rerun": [], "reuse": [], "sandbox": []},
    **{"max_calls": None, "max_cost": None},
}
"""The arguments of `fork` that the target `options` offers, each with the value that leaves it unset."""


class _Subject(NamedTuple):
    """What a draft edits."""

    value: object
    shown: object
    """The picture of the value that the editor starts with."""
    folded: list[str]
    """The paths of the parts that are too large to be in the picture."""


def document(view: RunView, index: int, target: Target, path: str) -> EditableText:
    subject = _subject(view, index, target, path)
    return EditableText(text=documents.write(subject.shown), folded=subject.folded)


def _subject(view: RunView, index: int, target: Target, path: str) -> _Subject:
    if target == "options":
        return _Subject(_OPTIONS, _OPTIONS, [])
    if target == "files":
        raise EditError("A file is edited as text, not as JSON.")
    step = view.steps[index] if index < len(view.steps) else None
    value: object
    if target == "output" and step and (counterpart := lineage.counterpart(view, index)):
        step = counterpart.step
    if target == "output" and step and step.kind == "llm_call":
        calls = [{"name": call["name"], "arguments": call["arguments"]} for call in step.tool_calls]
        value = {"text": step.text or "", "tool_calls": calls}
    elif target == "output" and step:
        value = step.output
    else:
        value = inspector.root_of(view, index, target)
    if path:
        value = paths.follow(value, paths.in_mapping(paths.parse(path)))
        if value is MISSING:
            raise EditError(f"There is no {path} at step {index}.")
    found = documents.named(value)
    if target == "output" or not found or documents.is_array(value):
        return _Subject(value, documents.picture(value), [])
    is_all_variables = target == "state" and not path
    shown, folded = {}, []
    for name, (key, held) in found.items():
        if is_all_variables and is_idle_handle(held):
            continue
        shown[name] = _picture_if_small(held)
        if shown[name] is MISSING:
            shown[name] = f"<{type_label(held)} of {len(paths.children(held)):,}>"
            folded.append(paths.join(path, key))
    return _Subject(value, shown, folded)


def _picture_if_small(value: object) -> object:
    """`MISSING` for a large value that has parts, since the user can then pick a part to edit."""
    try:
        shown = documents.picture(value, _LONGEST // 4)
    except EditError:
        return MISSING
    if paths.children(value) and len(documents.write(shown)) > _LONGEST:
        return MISSING
    return shown


def plan(
    view: RunView,
    index: int,
    drafts: list[EditDraft],
    label: str,
    *,
    force: bool = False,
    sandboxed: bool = False,
    prompt: PromptDraft | None = None,
    one_call: bool = False,
) -> DraftedFork:
    """`label` is Python for the run. A draft that is refused becomes one of the fork's `problems`.

    With `one_call` no later call follows, so each message is edited in the request.
    """
    fork = DraftedFork()
    for draft in drafts:
        try:
            _add(fork, view, index, draft, label)
        except VCRError as error:
            fork.problems.append(DraftProblem(draft.target, draft.path, str(error)))
    if prompt:
        prompts.add(fork, view, index, prompt, label, one_call=one_call)
    if force and fork.options.keys() & {"state", "input"}:
        fork.set("force", True)
    if sandboxed:
        fork.add_names("sandbox", sandbox.tools_of(view))
    return fork


def plan_typed(view: RunView, typed: Typed, label: str, *, one_call: bool = False) -> DraftedFork:
    choices = {"force": typed.force, "sandboxed": typed.sandbox, "one_call": one_call}
    return plan(view, typed.index, typed.drafts, label, prompt=typed.prompt, **choices)


def _code_of(view: RunView, label: str, index: int, target: Target) -> str:
    if target == "output" and (counterpart := lineage.counterpart(view, index)):
        label, index = loading(counterpart.run) or label, counterpart.step.index
    return drafted_fork.code_of_target(label, index, target)


def _add(fork: DraftedFork, view: RunView, index: int, draft: EditDraft, label: str) -> None:
    if draft.target == "files":
        files = view.needed_files(index)
        if edit := file_edit(files, index, draft, label):
            fork.edit_file(files.shown_name(edit.name), edit)
        return None
    target, typed = draft.target, documents.read(draft.text)
    value, shown, _ = _subject(view, index, target, draft.path)
    if target == "options":
        return _add_options(fork, typed)
    code_at = partial(drafted_fork.code_at, _code_of(view, label, index, target))
    if target == "output":
        return _add_output(fork, value, shown, typed, code_at)
    start = paths.in_mapping(paths.parse(draft.path)) if draft.path else ()
    for found in documents.differences(value, shown, typed, start, code_at):
        if not found.path:
            raise EditError(f"The {target} must stay a JSON object of names and values.")
        fork.edit(target, found)


def _add_output(fork: DraftedFork, value: object, shown: object, typed: object, code_at: CodeAt) -> None:
    """An output is given whole. An object's class is kept, since the agent will use its attributes."""
    try:
        new, code = documents.rebuild(value, typed, (), code_at)
    except EditError:
        edits = list(documents.differences(value, shown, typed, (), code_at))
        if not edits:
            raise
        new, code = value, "output"
        fork.before.append(f"output = {code_at(())}")
        for found in edits:
            new = paths.assign(new, found.path, found.after, in_place=False)
            fork.before.append(_assignment(value, found))
        documents.refuse_stand_ins(new, "The output")
    fork.set("output", new, code)
    fork.show("output", "", value, new)


def _assignment(output: object, edit: documents.Difference) -> str:
    *to_the_holder, key = edit.path
    holder: Any = type(paths.follow(output, tuple(to_the_holder)))
    if isinstance(key, paths.Attr) and holder.__setattr__ is not object.__setattr__:  # it may be frozen
        code = drafted_fork.code_at("output", tuple(to_the_holder))
        return f"object.__setattr__({code}, {key.name!r}, {edit.code})"
    return f"{drafted_fork.code_at('output', edit.path)} = {edit.code}"


def _add_options(fork: DraftedFork, typed: object) -> None:
    if type(typed) is not dict or typed.keys() - _OPTIONS.keys():
        raise EditError(f"The options are a JSON object with some of these keys: {', '.join(_OPTIONS)}.")
    for name, value in typed.items():
        if not same(value, _OPTIONS[name]):
            fork.set(name, value)
            fork.show("options", name, MISSING, value)
