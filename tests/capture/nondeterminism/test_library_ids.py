"""An id that a library draws is taped only if it reaches a model."""

import pytest

from agentvcr_nb.demo import ScriptedServer

LIBRARY = """
import uuid
def label(cut): return cut(uuid.uuid4())
def span(): return uuid.uuid4()
"""
CUTS = ["str", "lambda made: made.hex[-9:]", "lambda made: 'call_' + made.hex[:12]"]


@pytest.fixture
def model(shell):
    with ScriptedServer(lambda messages: "noted") as server:
        shell.run(f"""
            import openai
            client = openai.OpenAI(base_url={server.url!r} + "/v1", api_key="unused")
            library = {{"__name__": "acme", "__file__": "/site-packages/acme.py"}}
            exec(compile({LIBRARY!r}, library["__file__"], "exec"), library)
            label, span = library["label"], library["span"]
            def say(text):
                client.chat.completions.create(model="m", messages=[dict(role="user", content=text)])
                return text
        """)
        yield server


@pytest.mark.parametrize("cut", CUTS)
def test_one_in_a_request_is_served(shell, model, cut):
    trace = shell.record(f"label(str)\nsay(label({cut})), say('and ' + label({cut}))")
    again = trace.replay()
    assert (again.status, again.result, model.calls) == ("ok", trace.result, 2)
    assert again.replay().result == trace.fork(1).result == trace.result
    assert shell.record(f"say(label({cut}))").result != trace.result[0]


def test_one_in_no_request_is_drawn_anew(shell, model):
    trace = shell.record("say(label(str)), span()")
    (label, span), (same, other) = trace.result, trace.fork(0).result
    assert label == same and span != other
