"""The model APIs that are recognised. Any other request is a plain HTTP call."""

from .anthropic import AnthropicMessages
from .anthropic_clouds import AnthropicOnBedrock, AnthropicOnVertex
from .base import Provider, Request
from .bedrock_converse import BedrockConverse
from .embeddings import GeminiEmbeddings, OllamaEmbeddings, OpenAIEmbeddings, TitanEmbeddings
from .gemini import Gemini
from .ollama import OllamaChat, OllamaGenerate
from .openai_chat import OpenAIChat
from .openai_completions import OpenAICompletions
from .openai_responses import OpenAIResponses
from .token_counts import AnthropicTokenCount, BedrockTokenCount, GeminiTokenCount, OpenAITokenCount

__all__ = ["Provider", "Request", "find", "named"]

_PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        OpenAIChat(),
        OpenAIResponses(),
        OpenAICompletions(),
        OpenAIEmbeddings(),
        OpenAITokenCount(),
        AnthropicMessages(),
        AnthropicOnVertex(),
        AnthropicTokenCount(),
        Gemini(),
        GeminiEmbeddings(),
        GeminiTokenCount(),
        BedrockConverse(),
        AnthropicOnBedrock(),
        TitanEmbeddings(),
        BedrockTokenCount(),
        OllamaChat(),
        OllamaGenerate(),
        OllamaEmbeddings(),
    )
}


def find(request: Request) -> Provider | None:
    """The API that a POST is a call of, if it is a model call."""
    if not isinstance(request.body, dict):
        return None
    return next((provider for provider in _PROVIDERS.values() if provider.matches(request)), None)


def named(name: str) -> Provider | None:
    """The API whose steps have this name."""
    return _PROVIDERS.get(name)
