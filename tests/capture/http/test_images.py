"""Requests that carry images: their keys, and runs full of packed bytes."""

import hashlib
import json
import random

import pytest

from agentvcr_nb.secrets.vault import MASK
from agentvcr_nb.tape.requests import RequestEncoder
from tests.notebooks import stored_bytes

LONG = "A" * 9000
ASCII = "".join(map(chr, range(127)))


def stored_key(body):
    """The rule of the format, written out."""

    def hashed(previous, value):
        return hashlib.blake2b(previous + json.dumps(value, sort_keys=True).encode(), digest_size=10).digest()

    hashes = {}
    for name, value in body.items():
        chain = b"[" if type(value) is list else hashed(b"", value)
        for item in value if type(value) is list else ():
            chain = hashed(chain, item)
        hashes[name] = chain.hex()
    return hashed(b"", hashes).hex()


@pytest.mark.parametrize("end", ["", ASCII, "\x7f", "é日\U0001f600", "\ud800"], ids=ascii)
def test_a_long_text_gives_the_key_that_it_always_gave(end):
    text = LONG + end
    parts = [{"z": 1e16, "é\n": text, "a": [None, True, {}, [], 0.1, text]}, [[[[[[[text]]]]]]], {1: text}]
    body = {"system": text, "config": {"b": [text], "a": "x"}, "messages": [*parts, text, (text, 1), {}]}
    assert RequestEncoder().prepare(body).key == stored_key(body)


def test_screenshots_that_spell_a_short_name_by_chance_get_no_mask(shell, server, folder):
    dice = random.Random(0)
    shots = [
        dice.randbytes(20_000) + b"(pw=\xe8\xe27\xc8e\xfa\xaaRX" + dice.randbytes(20_000) for _ in range(5)
    ]
    shell.run(f"""
import base64, openai
client = openai.OpenAI(base_url={server.url + "/v1"!r}, api_key="none")
def camera():
    yield from {shots!r}
@vcr.tool
def screenshot():
    return next(shots)
def browse():
    messages = [{{"role": "user", "content": "Book a table."}}]
    for turn in range(5):
        url = "data:image/png;base64," + base64.b64encode(screenshot()).decode()
        messages.append({{"role": "user", "content": [{{"type": "image_url", "image_url": {{"url": url}}}}]}})
        del messages[1:-2]
        client.chat.completions.create(model="m", messages=messages)
shots = camera()
""")
    trace = shell.record("browse()")
    assert trace.status == "ok"
    assert [step.output for step in trace if step.name == "screenshot"] == shots
    assert [len(step.messages) for step in trace if step.name != "screenshot"] == [2, 3, 3, 3, 3]
    assert trace[-1].messages[1]["images"] == trace[-3].messages[2]["images"]
    assert not any(MASK.search(repr(step.output)) for step in trace)
    assert b"pw=[secret:" not in stored_bytes(folder)
    assert trace.replay().status == "ok"
