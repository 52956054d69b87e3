"""DSPy has an HTTP client of its own, and caches each reply in memory and on disk."""

import importlib.util

import pytest

from tests.capture.test_reply_caches import is_bypassed
from tests.capture.transports.test_sockets import shouts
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


@pytest.mark.parametrize("style", CALLS)
def test_its_calls_over_tls_are_model_steps(style, kernel, folder):
    pytest.importorskip("trustme")
    with Site(certified(folder, "127.0.0.1")) as site:
        site.script += [shouts] * 4
        trust = "import os\nos.environ['SSL_CERT_FILE'] = 'ca.pem'"
        kernel.run(f"URL, KEY = {site.url!r}, {KEY!r}\n{trust}\n{SETUP.format(call=CALLS[style])}")
        kernel.run("%%record trace --quiet\n[await ask('a'), await ask('b')]")
        assert kernel.value("[step.name for step in trace], trace.check().ok") == (["openai.chat"] * 2, True)
        assert (kernel.value("(await trace.areplay()).status"), len(site.seen)) == ("ok", 2)
        edit = """input={"messages[0]['content']": "edited"}"""
        assert kernel.value(f"(await trace.afork(1, {edit})).result") == ["A", "EDITED"]
        assert (kernel.value("await ask('b'), await ask('after')"), len(site.seen)) == (("B", "AFTER"), 4)
    assert KEY.encode() not in stored_bytes(folder)
