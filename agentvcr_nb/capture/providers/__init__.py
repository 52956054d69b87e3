"""The model APIs that are recognised. Any other request is a plain HTTP call."""

from .anthropic import AnthropicMessages
from .base import Provider, Request
from .openai_chat import OpenAIChat
from .openai_responses import OpenAIResponses

__all__ = ["Provider", "Request", "find", "named"]

_PROVIDERS: dict[str, Provider] = {
    provider.name: provider for provider in (OpenAIChat(), OpenAIResponses(), AnthropicMessages())
}


def find(request: Request) -> Provider | None:
    """The API that a POST is a call of, if it is a model call."""
    if not isinstance(request.body, dict):
        return None
    return next((provider for provider in _PROVIDERS.values() if provider.matches(request)), None)


def named(name: str) -> Provider | None:
    """The API whose steps have this name."""
    return _PROVIDERS.get(name)
