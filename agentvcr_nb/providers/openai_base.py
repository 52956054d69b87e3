"""What OpenAI's APIs share: Azure deployment URLs, content parts and token counts."""

import re
from urllib.parse import quote, unquote

from ..data.chat import Usage
from .base import Json, Provider, Request
from .shapes import array, count, obj, objs, string

_DEPLOYMENT = re.compile(r"(?<=/openai/deployments/)[^/]+")
# How the base URL of an OpenAI-compatible server ends.
_ROOT = re.compile(
    r"(^|/v\d+((alpha|beta)\d*)?|/open(ai|api)|/codex|/serving-endpoints|/inference|/compat|^/models"
    r"|/openai/deployments/[^/]+)$"
)


class OpenAIProvider(Provider):
    """The base of OpenAI's APIs that write text. On Azure, the URL names the model."""

    def model(self, request: Request) -> str | None:
        return deployment(request) or super().model(request)

    def with_model(self, request: Request, model: str) -> Request:
        if _DEPLOYMENT.search(request.path):
            request = request.with_path(_DEPLOYMENT.sub(quote(model, safe=""), request.path))
        return super().with_model(request, model)

    def acts(self, request: Request) -> bool:
        return any(tool.get("type") == "mcp" for tool in objs(request.body.get("tools")))


def deployment(request: Request) -> str | None:
    """The model in an Azure URL. Azure goes by that, whatever the body says."""
    found = _DEPLOYMENT.search(request.path)
    return unquote(found[0]) if found else None


def is_endpoint(request: Request, name: str) -> bool:
    """Other services have a `/responses` or `/completions` too, under the id of a survey or a task."""
    return request.path.endswith(f"/{name}") and bool(_ROOT.search(request.path.removesuffix(f"/{name}")))


def text_of(content: object, separator: str = "\n") -> str:
    if isinstance(content, str):
        return content
    texts = (string(part.get("text")) or string(part.get("refusal")) for part in objs(content))
    return separator.join(filter(None, texts))


def images_of(content: object) -> list[str]:
    urls = (part.get("image_url") for part in objs(content))
    return [string(url) or string(obj(url).get("url")) for url in urls]


def is_system(item: object) -> bool:
    return obj(item).get("role") in ("system", "developer")


def with_system_message(messages: object, system: str) -> list[object]:
    """Replace the first system message only: frameworks keep memories and summaries in later ones."""
    edited = list(array(messages))
    for index, item in enumerate(edited):
        if is_system(item):
            edited[index] = {**obj(item), "content": system}
            return edited
    return [{"role": "system", "content": system}, *edited]


def usage_of(reply: Json, sent: str = "prompt", received: str = "completion") -> Usage:
    usage = obj(reply.get("usage"))
    details = obj(usage.get(f"{sent}_tokens_details"))
    inputs, outputs = count(usage.get(f"{sent}_tokens")), count(usage.get(f"{received}_tokens"))
    reasoning = count(obj(usage.get(f"{received}_tokens_details")).get("reasoning_tokens"))
    # Some compatible servers count reasoning apart from the output, which shows in their total.
    if (
        reasoning
        and inputs
        and outputs is not None
        and usage.get("total_tokens") == inputs + outputs + reasoning
    ):
        outputs += reasoning
    return Usage(
        input_tokens=inputs,
        output_tokens=outputs,
        cached_tokens=count(details.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))),
        cache_write_tokens=count(details.get("cache_write_tokens")),
        reasoning_tokens=reasoning,
    )


def token_counts(inputs: int, outputs: int) -> Json:
    return {"prompt_tokens": inputs, "completion_tokens": outputs, "total_tokens": inputs + outputs}
