"""What a model call cost, at the list prices that ship with genai-prices. Nothing is fetched.

The library finds the model and its prices of the day. The sum is done here, because the library's
own takes hundreds of microseconds a call; the tests hold the two equal for every model it knows.
"""

from __future__ import annotations

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from ..data.chat import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, TieredPrices

# The first word of a step's name says whose price list to try first.
_SELLERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google", "bedrock": "aws"}
# A size tag, as in `deepseek-r1:8b`, marks a local model. The table would price it as a hosted one.
_LOCAL = re.compile(r":(latest|[\dx.]+[bm]\b.*)$|\.gguf$")


def cost_usd(model: str | None, usage: Usage, *, api: str = "", when: datetime | None = None) -> float | None:
    """The price of one call, or None if the model or its token counts are not known.

    `api` is the step's name, such as `openai.chat`. `when` picks the prices of that time; the default is now.
    """
    if not model or usage.input_tokens is None:
        return None
    listed = _listing(model, api.partition(".")[0])
    if listed is None:
        return None
    prices = vars(listed.get_prices(when or datetime.now(UTC)))
    sent = usage.input_tokens

    def rate(name: str, otherwise: float = 0.0) -> float:
        price = prices.get(name)
        return otherwise if price is None else _at_size(price, sent)

    if prices.get("input_mtok") is None or (usage.output_tokens is None and rate("output_mtok")):
        return None
    read, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    received, reasoned = usage.output_tokens or 0, usage.reasoning_tokens or 0
    reading, writing = rate("input_mtok"), rate("output_mtok")
    millionths = (
        max(sent - read - written, 0) * reading
        + read * rate("cache_read_mtok", reading)
        + written * rate("cache_write_mtok", reading)
        + max(received - reasoned, 0) * writing
        + reasoned * rate("output_reasoning_mtok", writing)
    )
    return millionths / 1e6 + rate("requests_kcount") / 1e3


def _at_size(price: Decimal | TieredPrices, input_tokens: int) -> float:
    """The price for a prompt of this size. A long one moves all of a call's tokens to a dearer tier."""
    if isinstance(price, Decimal | float | int):
        return float(price)
    for tier in reversed(price.tiers):
        if input_tokens > tier.start:
            return float(tier.price)
    return float(price.base)


@lru_cache(maxsize=4096)
def _listing(model: str, family: str) -> ModelInfo | None:
    """The table's entry for a model, or None."""
    if family == "ollama" or _LOCAL.search(model.lower()):
        return None
    from genai_prices.data_snapshot import get_snapshot

    name = model.removeprefix("models/")
    prefix, slash, rest = name.partition("/")
    if name.startswith("arn:"):
        places = [("aws", name.rpartition("/")[2])]
    elif slash:
        # `openai/gpt-4o` is OpenRouter's name, and `groq/llama-3.3-70b` is LiteLLM's.
        places = [("openrouter", name), (prefix, rest)]
    else:
        places = [(_SELLERS.get(family, ""), name), ("", name), ("openai", name), ("aws", name)]
    for seller, reference in places:
        try:
            return get_snapshot().find_provider_model(reference, None, seller or None, None)[1]
        except LookupError:
            continue
    return None
