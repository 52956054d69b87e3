"""What looking for tools costs: `python -m benchmarks.finding`.

Each agent is recorded with the search and without it, in turns. It prints the median ratio of CPU times.
"""

import argparse
import contextlib
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import openai

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.engine.tools.finder import ToolFinder

_TURNS = 20
_TOOLS: Any = [{"type": "function", "function": {"name": "lookup", "parameters": {}}}]
_OTHER: Any = [{"type": "function", "function": {"name": "search", "parameters": {}}}]


def _script(messages: list[dict[str, Any]]) -> object:
    name = messages[0]["content"]
    if name == "chat" or len(messages) > 2 * _TURNS:
        return "Here is a reply."
    return {"tool_calls": [{"name": name, "arguments": {"page": len(messages)}}]}


def lookup(page: int) -> str:
    return f"page {page} of the catalogue"


def dispatch(name: str, arguments: dict[str, int]) -> str:
    return f"{name} found page {arguments['page']}"


def _with_tools(client: openai.OpenAI, name: str, run: Callable[[str, Any], str]) -> None:
    messages: list[Any] = [{"role": "user", "content": name}]
    tools = _TOOLS if name == "lookup" else _OTHER
    while True:
        said: Any = (
            client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        )
        if not said.tool_calls:
            return
        call = said.tool_calls[0]
        result = run(name, json.loads(call.function.arguments))
        messages += [said, {"role": "tool", "tool_call_id": call.id, "content": result}]


def known(client: openai.OpenAI) -> None:
    """Its tool has the name in the schema"""
    _with_tools(client, "lookup", lambda name, arguments: lookup(**arguments))


def chat(client: openai.OpenAI) -> None:
    """It has no tools, so each reply is watched for an action"""
    messages: list[Any] = [{"role": "user", "content": "chat"}]
    for _ in range(_TURNS):
        said = client.chat.completions.create(model="m", messages=messages).choices[0].message
        messages += [said, {"role": "user", "content": "Go on."}]


def found(client: openai.OpenAI) -> None:
    """Its tool is behind a dispatcher, which `--tools` names when there is no search"""
    _with_tools(client, "search", dispatch)


def _seconds(agent: Callable[[openai.OpenAI], None], client: openai.OpenAI, *, searches: bool) -> float:
    tracked = vcr.track(agent, tools=[] if searches or agent is not found else ["dispatch"])
    no_search = mock.patch.object(ToolFinder, "_needs_watching", return_value=False)
    with contextlib.nullcontext() if searches else no_search:
        started = time.thread_time()
        tracked(client)
        seconds = time.thread_time() - started
    assert len(vcr.last()) == (_TURNS if agent is chat else 2 * _TURNS + 1)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home), ScriptedServer(_script) as server:
        os.environ["XDG_DATA_HOME"] = home
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
        print("| Agent | Time with the search |\n|---|---|")
        for agent in (known, chat, found):
            _seconds(agent, client, searches=True)
            ratios = [
                _seconds(agent, client, searches=True) / _seconds(agent, client, searches=False)
                for _ in range(rounds)
            ]
            print(f"| {agent.__doc__} | {statistics.median(ratios):.2f} |")


if __name__ == "__main__":
    main()
