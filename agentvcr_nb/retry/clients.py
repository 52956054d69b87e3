"""The client that `step.retry` sends with. Its address is the user's, never the trace's."""

import importlib
import inspect
import os
import re
from typing import Any

from ..engine import exceptions
from ..engine.concurrency import event_loop
from ..errors import VCRError
from .requests import ANTHROPIC, CHAT, RESPONSES, Json

_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|chatgpt-|o\d|ft:|codex-")
_DEFAULTS = {"openai": "OpenAI", "anthropic": "Anthropic"}


def sdk_of(client: object) -> str:
    for cls in type(client).__mro__:
        sdk = cls.__module__.partition(".")[0]
        if sdk in _DEFAULTS and cls.__name__ == "SyncAPIClient":
            return sdk
    raise VCRError(
        f"client= takes the trace, or a plain OpenAI or Anthropic client, not {type(client).__name__}. "
        "For another provider, give openai.OpenAI(base_url=...) its compatible address."
    )


def default_sdk(model: str, api: str) -> str:
    """The SDK for a model's name. A conversation with an unknown model goes to no vendor by a guess."""
    if model.startswith("claude"):
        return "anthropic"
    if _OPENAI_MODEL.match(model):
        return "openai"
    sdk = "anthropic" if api == ANTHROPIC else "openai"
    if not os.environ.get(f"{sdk.upper()}_BASE_URL"):
        raise VCRError(
            f"{model!r} is not known as a model of OpenAI or Anthropic, so nothing was sent. "
            "Pass the client that serves it as client=, or another model as model=."
        )
    return sdk


def default(sdk: str) -> Any:
    key = f"{sdk.upper()}_API_KEY"
    try:
        module = importlib.import_module(sdk)
    except ImportError:
        raise VCRError(f"retry needs the {sdk} package for this model: pip install {sdk}") from None
    if not os.environ.get(key):
        raise VCRError(f"Nothing was sent: {key} is not set. Set it, or pass client=.")
    return getattr(module, _DEFAULTS[sdk])()


def send(client: Any, api: str, body: Json) -> Json:
    """Sends the body as `extra_body`, so that no field of a trace becomes an option of the SDK."""
    needed: Json = {} if api == RESPONSES else {"model": body.get("model"), "messages": []}
    if api == ANTHROPIC:
        # With no timeout of its own, the SDK refuses a long reply that is not streamed.
        resource, needed = client.messages, {**needed, "max_tokens": 1, "timeout": client.timeout}
    else:
        resource = client.chat.completions if api == CHAT else client.responses
    # A client for Bedrock or Vertex moves the model into the URL, and the body must not name it again.
    body = {name: value for name, value in body.items() if name != "model" or api != ANTHROPIC}
    try:
        response = resource.with_raw_response.create(**needed, extra_body=body)
        if inspect.iscoroutine(response):
            response = event_loop.complete(response)
        reply = response.http_response.json()
    except Exception as error:
        raise VCRError(f"The request failed: {exceptions.describe(error)}") from None
    return reply if isinstance(reply, dict) else {}
