"""Libraries' caches of a model's replies. DSPy's is in frameworks/test_dspy.py."""

import pytest

from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import KEY

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
LANGCHAIN = """
from langchain_core.globals import set_llm_cache
from langchain_openai import ChatOpenAI
set_llm_cache(cache)
model, clear = ChatOpenAI(model="m", base_url=URL + "/v1", api_key=KEY), cache.clear
async def ask(text):
    return ({call}(text)).content
"""
IN_MEMORY = "from langchain_core.caches import InMemoryCache\ncache = InMemoryCache()"
IN_SQLITE = "from langchain_community.cache import SQLiteCache\ncache = SQLiteCache('cache.db')"
LITELLM = """
import asyncio, litellm
litellm.cache = litellm.Cache()
clear = litellm.cache.cache.flush_cache
async def ask(text):
    reply = {call}("openai/m", [{{"role": "user", "content": text}}], api_base=URL + "/v1", api_key=KEY)
    await asyncio.sleep(0.2)  # An async call stores its reply in the background.
    return reply.choices[0].message.content
"""
LIBRARY = """
import diskcache, json, urllib.request
cache = diskcache.Cache("cache")
def complete(url, text):
    if text not in cache:
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
        with urllib.request.urlopen(url + "/v1/chat/completions", body) as reply:
            cache[text] = said = json.load(reply)["choices"][0]["message"]["content"]
        return said
    return cache[text]
"""
OF_A_LIBRARY = f"""
library = {{"__name__": "acme", "__file__": "/site-packages/acme.py"}}
exec({LIBRARY!r}, library)
complete, clear = library["complete"], library.pop("cache").clear
library["cache"] = clear.__self__
async def ask(text):
    return complete(URL, text)
"""
CACHES = {
    "langchain": ("langchain_openai", IN_MEMORY + LANGCHAIN.format(call="model.invoke")),
    "langchain-async": ("langchain_openai", IN_MEMORY + LANGCHAIN.format(call="await model.ainvoke")),
    "langchain-sqlite": ("langchain_community", IN_SQLITE + LANGCHAIN.format(call="await model.ainvoke")),
    "litellm": ("litellm", LITELLM.format(call="litellm.completion")),
    "litellm-async": ("litellm", LITELLM.format(call="await litellm.acompletion")),
    "diskcache": ("diskcache", OF_A_LIBRARY),
}


def shouts(messages):
    return messages[-1]["content"].upper()


def is_bypassed(kernel, setup):
    """`setup` defines `await ask(text)`, whose replies are cached, and `clear()`."""
    with ScriptedServer(shouts) as server:
        setup = f"URL, KEY = {server.url!r}, {KEY!r}\n{setup}"
        kernel.run(f"{setup}\nawait ask('old')")
        kernel.run("%%record trace --quiet\n[await ask(text) for text in ('old', 'a', 'a', 'b')]")
        said = ["OLD", "A", "A", "B"]
        assert kernel.value("trace.result, [step.text for step in trace]") == (said, ["A", "B"])
        assert (kernel.value("trace.check().ok"), server.calls) == (True, 3)

        def replays():
            calls = server.calls
            kernel.run("again = await trace.areplay()")
            assert kernel.value("again.status, again.result, again.warnings") == ("ok", said, [])
            assert server.calls == calls

        replays()  # The cache has been filled since.
        assert (kernel.value("(await trace.afork(1)).result"), server.calls) == (said, 4)
        kernel.run("clear()")
        replays()
        assert kernel.value("(await trace.afork(1, output='mine')).result") == [*said[:3], "mine"]
        assert (kernel.value("await ask('a'), await ask('b')"), server.calls) == (("A", "B"), 6)

        kernel.restart()
        kernel.run(f"{setup}\ntrace = vcr.load('trace')")
        replays()
        assert (kernel.value("(await trace.afork(1)).result"), server.calls) == (said, 7)


@pytest.mark.parametrize("cache", CACHES)
def test_a_replay_and_a_fork_neither_read_nor_fill_the_cache(cache, kernel):
    library, setup = CACHES[cache]
    pytest.importorskip(library)
    is_bypassed(kernel, setup)


def test_other_data_in_a_librarys_diskcache_is_there_in_a_fork(bank):
    pytest.importorskip("diskcache")
    bank.run(f"{OF_A_LIBRARY}\nlibrary['cache'].set('FACT', 'known')")
    bank.run("shout = vcr.llm(lambda text: text.upper())")
    assert bank.record("complete('', shout('fact'))").fork(0).result == "known"


def test_a_diskcache_of_the_users_own_is_an_ordinary_effect(shell):
    pytest.importorskip("diskcache")
    shell.run("import diskcache\norders = diskcache.FanoutCache('orders')")
    shell.run("@vcr.tool\ndef order(sku):\n    orders[sku] = 1")
    trace = shell.record("orders['A1'] = 1")
    assert (trace.check().ok, trace.replay().status) == (False, "blocked")
    assert shell.record("order('A1')").fork(0, input={"sku": "B2"}, allow=["order"]).status == "ok"
    assert shell.value("sorted(orders)") == ["A1", "B2"]
