"""What a replay does for the parts of a reply that were kept off the disk, once the kernel is gone."""

from tests.capture.http.test_model_calls import streams
from tests.capture.transports.web import Site
from tests.notebooks import KEY

SETUP = """
import openai, os, requests
client = openai.OpenAI(base_url=URL + "/v1", api_key=KEY)
def listen():
    messages = [{"role": "user", "content": "Hi"}]
    stream = client.chat.completions.create(model="m", messages=messages, stream=True)
    return KEY in "".join(chunk.choices[0].delta.content or "" for chunk in stream)
"""


def test_a_lost_cookie_and_a_rebuilt_stream_are_reported(kernel):
    with Site() as site:
        setup = f"URL, KEY = {site.url!r}, {KEY!r}\n{SETUP}"
        site.script.append(streams(KEY[:12], KEY[12:]))
        site.heard.release(2)
        kernel.run(setup)
        kernel.run("%%record trace --quiet\nlisten(), requests.get(URL + '/login').json()")
        kernel.restart()
        kernel.run(f"{setup}\nagain = vcr.load('trace').replay()")
        assert kernel.value("again.status, again.result") == ("ok", (True, {"known": True}))
        chunks, cookie = kernel.value("again.warnings")
        assert "other chunks" in chunks and "Set-Cookie" in cookie
        assert len(site.seen) == 3
