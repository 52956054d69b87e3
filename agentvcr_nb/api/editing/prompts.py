"""Turns what was typed in a model call's conversation and fields into the arguments of a fork."""

import math

from ...data.chat import Message
from ...data.step import Step
from ...data.step_kinds import MODEL
from ...errors import EditError, VCRError
from ...providers import shapes
from ...secrets.vault import vault
from ...state import paths
from ...state.paths import Path
from ...state.previews import clip
from ...state.values.contents import MISSING
from ...traces import states
from ...traces.recorded import RecordedRun
from ..answers.branches import DraftProblem
from ..answers.playground import CallSettings, EditableMessage
from ..arguments import Target
from ..run_view import RunView
from . import documents
from .drafted_fork import DraftedFork, code_at, code_of_target
from .message_places import SentRequest, in_variables, parts_of, read_json
from .python import edited_text
from .typed import MessageDraft, PromptDraft

_OVERRIDES = {"model", "system", "params", "seed"}
_NUMBERS = {
    "temperature": ("temperature",),
    "top_p": ("top_p", "topP", "p"),
    "max_tokens": (
        *("max_tokens", "max_completion_tokens", "max_output_tokens"),
        *("maxOutputTokens", "maxTokens", "num_predict"),
    ),
}
"""The parameters that every call has a field for, each with the names that the APIs give it."""
_GROUPS = ("generationConfig", "generation_config", "inferenceConfig", "options")
_NO_PARAMETERS = {"model", "stream", "system", "instructions", "input", "prompt", "message", "preamble"}
_NO_HOME = (
    "No variable holds this message as it was sent: the agent builds it anew for each call. "
    "Edit it for this call, or edit what it is built from under State."
)


def model_step(view: RunView, index: int) -> Step:
    step = view.step(index)
    if step.kind != MODEL:
        raise EditError(f"Step {index} is no model call.")
    return step


def settings(view: RunView, index: int) -> CallSettings:
    step = model_step(view, index)
    body = shapes.obj(step._shared("input"))
    grouped = {name: value for group in _GROUPS for name, value in shapes.obj(body.get(group)).items()}
    given = {**grouped, **body}
    params = {name: next((given[n] for n in names if n in given), None) for name, names in _NUMBERS.items()}
    known = _NO_PARAMETERS.union(*_NUMBERS.values())
    for name, value in body.items():
        if name not in known and isinstance(value, str | int | float) and len(str(value)) < 40:
            params[name] = value
    shown = [(name, "" if value is None else shapes.as_text(value)) for name, value in params.items()]
    return CallSettings(
        model=clip(step.model or ""),
        params=[(clip(name), vault.mask(value)) for name, value in shown],
        role=step.role,
        url=vault.mask(str(step.data.get("url", "")).partition("?")[0]),
    )


def _reply(step: Step) -> Message:
    return {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}


def editable(view: RunView, index: int, at: int) -> EditableMessage:
    step = model_step(view, index)
    request = SentRequest(step)
    message = _message(step, request, at)
    calls = [clip(call["name"]) for call in message.get("tool_calls", ())]
    found = EditableMessage(parts=parts_of(message), calls=calls, is_reply=at == len(request.messages))
    if found.is_reply:
        return found
    if view.is_imported:
        found.refusal = "An imported run cannot be forked, so no later call follows."
    elif _is_the_system_prompt(request, at):
        whose = f"each later call of the role {step.role}" if step.role else "each later call"
        found.reach = f"It is the system prompt of this and {whose}."
    else:
        try:
            place = _home(view, index, request, at)
            found.reach = f"It changes {vault.mask(documents.path_text(place))} in the agent's variables."
        except EditError as error:
            found.refusal = str(error)
    return found


def _message(step: Step, request: SentRequest, at: int) -> Message:
    if at > len(request.messages):
        raise EditError(f"Step {step.index} has no message {at}.")
    return [*request.messages, _reply(step)][at]


def _is_the_system_prompt(request: SentRequest, at: int) -> bool:
    """`system=` replaces the first one only."""
    return at == 0 and request.messages[0]["role"] == "system"


def _home(view: RunView, index: int, request: SentRequest, at: int) -> Path:
    """Where an edit of the message would land. Any change at its end will show that."""
    parts = parts_of(request.messages[at])
    if parts[0] or len(parts) == 1:
        parts[0] += " "
    else:
        parts[1] += " "
    ((place, _),) = request.edits(at, parts)
    return _home_of(view, index, request, place)


def _home_of(view: RunView, index: int, request: SentRequest, place: Path) -> Path:
    later = next_call_like(view, view.steps[index])
    if later and isinstance(view.run, RecordedRun):
        now, then = states.walk(view.run.log, (index, later.index))
    else:
        now, then = dict(view.state_at(index)), {}
    if (home := in_variables(now, then, request, place)) is None:
        raise EditError(_NO_HOME)
    return home


def next_call_like(view: RunView, step: Step) -> Step | None:
    """The next model call of the same role."""
    later = (each for each in view.steps[step.index + 1 :] if each.kind == MODEL)
    return next((each for each in later if each.role == step.role and view.look(each) != "held"), None)


def add(
    fork: DraftedFork, view: RunView, index: int, prompt: PromptDraft, label: str, *, one_call: bool
) -> None:
    """The drafts that are typed as JSON have been added before."""
    of_the_options = fork.options.keys() & _OVERRIDES
    for draft in prompt.messages:
        try:
            _add_message(fork, view, index, draft, label, onward=draft.onward and not one_call)
        except VCRError as error:
            fork.problems.append(DraftProblem(None, "", f"Message {draft.at}: {error}"))
    try:
        step = model_step(view, index)
        _add_settings(fork, view, step, prompt)
        if step.role and not one_call and (fork.options.keys() & _OVERRIDES) - of_the_options:
            if of_the_options and fork.options.get("role") != step.role:
                raise EditError(
                    f"These edits are for the role {step.role}, and {min(of_the_options)}= under Options "
                    f'is not. Set "role" there to "{step.role}", or discard one of them.'
                )
            fork.set("role", step.role)
    except VCRError as error:
        fork.problems.append(DraftProblem(None, "", str(error)))


def _add_message(
    fork: DraftedFork, view: RunView, index: int, draft: MessageDraft, label: str, *, onward: bool
) -> None:
    step, at = model_step(view, index), draft.at
    request = SentRequest(step)
    message = _message(step, request, at)
    before = parts_of(message)
    if len(draft.parts) != len(before):
        raise EditError(f"It has {len(before) - 1} tool calls, and the edit has {len(draft.parts) - 1}.")
    if any(part.encode(errors="replace").decode() != part for part in draft.parts):
        raise EditError("The text has half of a surrogate pair, which UTF-8 cannot hold.")
    parts = [_with_its_line_ends(old, new) for old, new in zip(before, draft.parts, strict=True)]
    if parts == before:
        return
    if at == len(request.messages):
        _add_reply(fork, message, parts)
    elif onward and _is_the_system_prompt(request, at):
        source = f"{label}[{index}].messages[0]['content']"
        fork.set_once("system", parts[0], edited_text(source, message["content"], before[0], parts[0]))
        fork.show("options", "system", before[0], parts[0])
    elif onward:
        for place, new in request.edits(at, parts):
            home = _home_of(view, index, request, place)
            _edit(fork, "state", label, index, home, paths.follow(request.body, place), new)
        fork.rewritten.append(before)
    else:
        for place, new in request.edits(at, parts):
            _edit(fork, "input", label, index, place, paths.follow(request.body, place), new)


def _with_its_line_ends(before: str, typed: str) -> str:
    """A browser's text box has only line feeds."""
    if typed == before.replace("\r\n", "\n").replace("\r", "\n"):
        return before
    if "\r" not in typed and 0 < before.count("\r\n") == before.count("\n"):
        return typed.replace("\n", "\r\n")
    return typed


def _edit(
    fork: DraftedFork, target: Target, label: str, index: int, path: Path, before: object, after: object
) -> None:
    code = repr(after)
    if isinstance(before, str) and isinstance(after, str):
        source = code_at(code_of_target(label, index, target), path)
        code = edited_text(source, before, vault.mask(before), after)
    fork.edit(target, documents.Difference(path, before, after, code))


def _add_reply(fork: DraftedFork, reply: Message, parts: list[str]) -> None:
    asked = reply["tool_calls"]
    before = [{"name": call["name"], "arguments": call["arguments"]} for call in asked]
    calls = [
        {"name": call["name"], "arguments": read_json(text, f"The arguments of {call['name']}")}
        for call, text in zip(asked, parts[1:], strict=True)
    ]
    output = {"text": parts[0], "tool_calls": calls}
    fork.set_once("output", output)
    fork.show("output", "", {"text": reply["content"], "tool_calls": before}, output)


def _add_settings(fork: DraftedFork, view: RunView, step: Step, prompt: PromptDraft) -> None:
    if (model := prompt.model.strip()) and model != step.model:
        fork.set_once("model", model)
        fork.show("options", "model", step.model or MISSING, model)
    recorded, params = dict(settings(view, step.index).params), {}
    for name, text in prompt.params:
        was = recorded.get(name, "")
        if text.strip() not in ("", was):
            params[name] = _parameter(name, text.strip())
            fork.show("options", name, _json_or_text(was) if was else MISSING, params[name])
    if params:
        fork.set_once("params", params)


def _json_or_text(text: str) -> object:
    value = shapes.parse(text)
    return text if value is None and text != "null" else value


def _parameter(name: str, text: str) -> object:
    value = _json_or_text(f"0{text}" if text[:1] == "." and text[1:].isdigit() else text)
    if name == "max_tokens" and (type(value) is not int or value < 1):
        raise EditError(f"max_tokens takes a whole number above 0, not {clip(text, 40)}.")
    is_a_number = type(value) is int or (type(value) is float and math.isfinite(value))
    if (name in _NUMBERS or type(value) is float) and not is_a_number:
        raise EditError(f"{clip(name, 40)} takes a number, not {clip(text, 40)}.")
    return value
