"""`step.retry`: sends one model step again, edited. It runs no tool, and changes no trace."""

import contextlib
import json
import os
from typing import Any

from ..analysis import markup
from ..analysis.words import word_diff
from ..data.chat import Reply
from ..data.json_values import map_text
from ..data.step import Retry, Step
from ..data.step_kinds import MODEL
from ..errors import EditError, VCRError
from ..providers import Request
from ..providers.repairs import Repair, Repairer
from ..providers.repairs.thinking import has_thinking
from ..providers.shapes import obj
from ..runner.imported.replies import writes_text
from ..runner.options import Options
from ..secrets.vault import MissingSecret, vault
from ..traces.base import RunHolder
from . import clients, own_client, requests
from .earlier import past_of
from .rehearsal import rehearse
from .requests import ANTHROPIC, CHAT, ON_A_CLOUD, RESPONSES, Json


class _ShownRetry(Retry):
    """A `Retry` that shows its two replies side by side."""

    def _sides(self) -> list[tuple[str, str]]:
        before = vault.mask(f"raised {self.step.error}") if self.step.error else _said(self.before)
        return [(_title("before", self.before), before), (_title("after", self.after), _said(self.after))]

    def _headline(self) -> str:
        return f"Step {self.step.index} sent again: {'the same' if self.same else 'another'} reply."

    def __repr__(self) -> str:
        sides = (f"{title}\n  " + said.replace("\n", "\n  ") for title, said in self._sides())
        return "\n".join([self._headline(), *sides, *self.warnings])

    def _repr_html_(self) -> str:
        (first, before), (second, after) = self._sides()
        pieces = [(op, markup.text(words)) for op, words in word_diff(before, after)]

        def cell(own: str, tag: str) -> str:
            shown = (w if op == "same" else f"<{tag}>{w}</{tag}>" for op, w in pieces if op in ("same", own))
            return f'<td><div class="text">{"".join(shown)}</div></td>'

        return markup.page(
            f"<p>{self._headline()}</p>",
            f'<table class="halves"><tr><th>{markup.text(first)}</th><th>{markup.text(second)}</th></tr>',
            f"<tr>{cell('removed', 'del')}{cell('added', 'ins')}</tr></table>",
            *(f'<p class="quiet">{markup.text(warning)}</p>' for warning in self.warnings),
        )


def _title(when: str, reply: Reply) -> str:
    tokens = reply.usage.output_tokens
    return vault.mask(
        ", ".join(filter(None, [when, reply.model, f"{tokens:,} tokens out" if tokens else ""]))
    )


def _said(reply: Reply) -> str:
    asked = ((call["name"], vault.learn_json(call["arguments"])) for call in reply.tool_calls)
    calls = (f"{name}({json.dumps(given, sort_keys=True, ensure_ascii=False)})" for name, given in asked)
    return vault.mask("\n".join(filter(None, [reply.text, *calls])))


def retry(step: Step, client: object, given: dict[str, Any]) -> Retry:
    """`client` may be the step's own trace. With that, `rehearse_from` sends nothing: see `rehearse`."""
    options = Options(**{name: value for name, value in given.items() if name != "rehearse_from"})
    if isinstance(client, RunHolder) and "rehearse_from" in given:
        return rehearse(client, step, given["rehearse_from"], options)
    if step.kind != MODEL or not writes_text(step):
        raise VCRError(f"retry is for a model's reply, and step {step.index} is {step.kind} {step.name}.")
    model = options.model or step.model
    if not model:
        raise EditError(f"The trace does not say which model step {step.index} asked. Pass model=.")
    if isinstance(client, RunHolder):
        with own_client.of(client, step) as found:
            return _send_again(step, found, own_client.SDKS[step.name], options)
    sdk = clients.default_sdk(model, step.name) if client is None else clients.sdk_of(client)
    return _send_again(step, client, sdk, options)


def _send_again(step: Step, client: object, sdk: str, options: Options) -> Retry:
    if sdk == "anthropic":
        api = ANTHROPIC
    elif step.name == RESPONSES:
        api = RESPONSES
    else:
        api = CHAT
    repair = _repaired(step, api, options)
    body, warnings = requests.sendable(repair.body), repair.warnings
    revealed = _revealed(step, body)
    with contextlib.ExitStack() as opened:
        sender = opened.enter_context(clients.default(sdk)) if client is None else client
        output = clients.send(sender, api, revealed)
    is_rebuilt = not _takes_its_own_request(step, api)
    if is_rebuilt and has_thinking(obj(step.input)):
        warnings.append(
            "The request was rebuilt for another API, so it went without the model's earlier reasoning."
        )
    if is_rebuilt and not requests.has_schemas(step) and "tools" not in (options.params or {}):
        warnings.append(
            "The trace has no tool schemas, so the model was offered only the tools that it had called, "
            'with no descriptions. params={"tools": [...]} gives the real ones.'
        )
    before = Reply(step.text or "", step.tool_calls, step.usage, step.model)
    after = requests.provider_for(api).read(output)
    same = not step.error and _said(before) == _said(after)
    return _ShownRetry(step, before, after, map_text(body, vault.mask), output, warnings, same)


def _takes_its_own_request(step: Step, api: str) -> bool:
    is_the_same_api = api == step.name or (api == ANTHROPIC and step.name in ON_A_CLOUD)
    return is_the_same_api and isinstance(step.input, dict)


def _repaired(step: Step, api: str, options: Options) -> Repair:
    edits = dict(options.input or {})
    if _takes_its_own_request(step, api):
        request = Request("", requests.own(step, edits, options.force))
    else:
        request = Request("", requests.rebuilt(step, api, edits, options.force))
    provider = requests.provider_for(api)
    if options.model or not request.body.get("model"):
        request = provider.with_model(request, options.model or step.model or "")
    if options.system is not None:
        request = provider.with_system(request, options.system)
    request = provider.with_params(request, dict(options.params or {}))
    requests.check_inert(step, request.body, api)
    return Repairer(past_of(step)).repair(provider, request, is_edited=True)


def _revealed(step: Step, body: Json) -> Json:
    vault.learn_environment(os.environ)
    try:
        return map_text(body, vault.reveal)
    except MissingSecret as missing:
        raise VCRError(
            f"Step {step.index} was not sent: its request holds {missing.mask}, the mask of a secret that "
            "is not in this process. Set the secret as it was, or replace that text with input= or system=."
        ) from None
