"""DSPy has an HTTP client of its own, and caches each reply in memory and on disk."""

import importlib.util

import pytest

from tests.capture.test_reply_caches import is_bypassed
from tests.capture.transports.web import Site, certified
from tests.notebooks import KEY, stored_bytes

# Importing it would make its cache in the home folder.
pytestmark = pytest.mark.skipif(not importlib.util.find_spec("dspy"), reason="needs dspy")
SETUP = """
import os
os.environ["DSPY_CACHEDIR"] = "cache"
import dspy
lm = dspy.LM("openai/m", api_base=URL + "/v1", api_key=KEY, model_type="chat")
def clear():
    dspy.cache.reset_memory_cache()
    dspy.cache.disk_cache.clear()
async def ask(text):
    return ({call}(text))[0]
"""
CALLS = {"sync": "lm", "async": "await lm.acall"}


@pytest.mark.parametrize("style", CALLS)
def test_its_cache_is_bypassed(style, kernel):
    is_bypassed(kernel, SETUP.format(call=CALLS[style]))
