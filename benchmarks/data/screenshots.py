"""A computer-use agent on the real SDKs, whose history gains a screenshot at each step.

At scale 1 it takes 200 screenshots of 300 KB and keeps the last three, as such agents do. An agent that sends
its whole history sends the square of their number, so it takes 60. Ten times that is 2,000 and 190, which
both send ten times the bytes.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

IMAGE_BYTES = 300_000
AGENT = """
import base64

@vcr.tool
def screenshot(turn):
    png = camera(turn)
    if form == "bytes":
        return png
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"

def look(turn):
    shot = screenshot(turn)
    return base64.b64encode(shot).decode() if form == "bytes" else shot

def openai_agent(steps, kept):
    messages, images = [{"role": "user", "content": "Book a table for two."}], []
    for turn in range(steps):
        reply = client.chat.completions.create(model="gpt-4o", messages=messages)
        images.append([{"type": "image_url", "image_url": {"url": look(turn)}}])
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        messages.append({"role": "user", "content": images[-1]})
        if len(images) > kept:
            images.pop(0)[0] = {"type": "text", "text": "(an earlier screenshot)"}

def anthropic_agent(steps, kept):
    messages, images = [{"role": "user", "content": "Book a table for two."}], []
    for turn in range(steps):
        reply = client.messages.create(model="claude-haiku-4-5", max_tokens=1000, messages=messages)
        source = {"type": "base64", "media_type": "image/png", "data": look(turn)}
        images.append([{"type": "image", "source": source}])
        messages.append({"role": "assistant", "content": reply.content[0].text})
        messages.append({"role": "user", "content": images[-1]})
        if len(images) > kept:
            images.pop(0)[0] = {"type": "text", "text": "(an earlier screenshot)"}
"""
FORMS = [("openai", "data URL"), ("anthropic", "bytes")]


class _Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        text = f"I will click at ({size % 1280}, {size % 720}), and then look at the screen again."
        if self.path.endswith("/messages"):
            reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5"}
            reply |= {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            reply |= {"usage": {"input_tokens": size // 300, "output_tokens": 20}}
        else:
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "gpt-4o"}
            reply |= {"choices": [choice], "usage": {"prompt_tokens": size // 300, "completion_tokens": 20}}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def serving() -> Iterator[str]:
    """The model's URL. It runs in another process, so that its time is not counted."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def client_of(sdk: str, url: str) -> Any:
    key = "sk-" + os.urandom(16).hex()
    if sdk == "openai":
        import openai

        return openai.OpenAI(base_url=f"{url}/v1", api_key=key)
    import anthropic

    return anthropic.Anthropic(base_url=url, api_key=key)


def camera() -> Callable[[int], bytes]:
    """Screenshots that nothing compresses. Each is a cut of one noise, which costs the plain run little."""
    noise = os.urandom(2 * IMAGE_BYTES)
    return lambda turn: b"\x89PNG\r\n\x1a\n" + noise[turn * 97 : turn * 97 + IMAGE_BYTES - 8]


def one_case(notebook: Any, sdk: str, steps: int, kept: int) -> dict[str, float]:
    from shell import disk_kb, timed

    cell = f"{sdk}_agent({steps}, {kept})"
    notebook.record(f"{sdk}_agent(3, 1)")
    notebook.variables["camera"] = camera()  # so that the store has none of them yet
    before, disk = timed(lambda: notebook.cell(cell)), disk_kb()
    recorded = notebook.record(cell)
    disk = (disk_kb() - disk) * 1000 / (steps * IMAGE_BYTES)
    plain = (before + timed(lambda: notebook.cell(cell))) / 2
    return {"plain ms a step": plain / steps, "recorded to plain": recorded / plain, "disk to images": disk}


def measure(scale: int) -> dict[str, float]:
    from shell import Notebook

    notebook, found, whole = Notebook(AGENT), {}, round(60 * scale**0.5)
    with serving() as url:
        for sdk, form in FORMS:
            for history, steps, kept in ("last 3", 200 * scale, 3), ("all", whole, whole):
                with client_of(sdk, url) as client:
                    notebook.variables.update(client=client, form=form, camera=camera())
                    figures = one_case(notebook, sdk, steps, kept)
                found |= {f"{sdk}, {form}, {history}: {name}": figure for name, figure in figures.items()}
    return found


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), _Model) as model:
        print(model.server_port, flush=True)
        model.serve_forever()
