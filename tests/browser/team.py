"""Records three agents, two of them side by side, and exports the run and a blocked fork of it.

python -m tests.browser.team
"""

import json
from concurrent.futures import ThreadPoolExecutor

import agentvcr_nb as vcr
from agentvcr_nb import demo

TURNS = {"researcher": 12, "critic": 12, "writer": 40}
PROMPT = "You are the {}.\n\n## Rules\n\n" + "- Check **every** fact twice.\n" * 60
REPLY = "Part {}:\n\n| page | fact |\n|---|---|\n| 1 | lithium |\n\n```python\nprint('ok')\n```"


def script(messages):
    turn = len(messages) // 2
    name = ("search", "read_page", "take_note")[turn % 3]
    return {"text": REPLY.format(turn), "tool_calls": [{"name": name, "arguments": {"part": turn}}]}


@vcr.tool(safe=True)
def search(part):
    hits = [{"rank": n, "about": {"title": f"Source {part}.{n}", "score": 1.0}} for n in range(70)]
    return {"10": "ten", "2": "two", "id": 2**60 + 1, "hits": hits}


@vcr.tool(safe=True)
def read_page(part):
    if part == 7:
        raise TimeoutError("the page did not load")
    return "\n".join(f"Line {n} of part {part}." for n in range(300))


@vcr.tool
def take_note(part):
    return "noted"


def work(role, turns):
    messages = [{"role": "system", "content": PROMPT.format(role)}, {"role": "user", "content": "Begin."}]
    for _ in range(turns):
        said = client.chat.completions.create(model=model, messages=messages).choices[0].message
        messages.append(said.model_dump(exclude_none=True))
        call = said.tool_calls[0]
        try:
            result = globals()[call.function.name](**json.loads(call.function.arguments))
        except TimeoutError as error:
            result = str(error)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)[:2000]})
    return said.content


@vcr.track
def researcher():
    return work("researcher", TURNS["researcher"])


@vcr.track
def critic():
    return work("critic", TURNS["critic"])


@vcr.track
def writer():
    return work("writer", TURNS["writer"])


@vcr.track
def team():
    with ThreadPoolExecutor(2) as pool:
        notes = list(pool.map(lambda agent: agent(), [researcher, critic]))
    return {"notes": notes, "report": writer()}


def record():
    global client, model
    server = demo.ScriptedServer(script)
    client, model = demo.connect(f"{server.url}/v1", model="gpt-4.1-mini")
    team()
    return vcr.last()


if __name__ == "__main__":
    trace = record()
    trace.note("Look here.", step=60)
    trace.score("quality", 0.5)
    trace.export("run.html")
    trace.save("run.avcr")
    writer()
    vcr.last().fork(3, input={"part": 99}).export("blocked.html")
