"""How a framework wants tools to be called and the answer given: natively, as ReAct text, or as code."""

import json
import re
from collections.abc import Sequence

from ..data.chat import Message

_OBSERVATION = re.compile(r"\A(Call id: .*\n)?(Observation|Error):")


def is_result(message: Message) -> bool:
    """Whether a message is a tool's result. smolagents sends those as the user."""
    return message["role"] == "tool" or (
        message["role"] == "user" and bool(_OBSERVATION.match(message["content"]))
    )


def results(messages: list[Message]) -> list[str]:
    found = []
    for message in messages:
        if is_result(message):
            found.append(message["content"])
        elif message["role"] == "assistant":
            # In ReAct, the result is added to the model's own message.
            found += message["content"].split("\nObservation:")[1:]
    return found


def call(
    name: str, arguments: dict[str, object], messages: list[Message], tools: Sequence[str]
) -> str | dict[str, object]:
    dialect = _dialect(messages, tools)
    if dialect == "react":
        return f"Thought: I need {name}.\nAction: {name}\nAction Input: {json.dumps(arguments)}"
    if dialect == "code":
        given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        return f"Thought: I need {name}.\n<code>\nprint({name}({given}))\n</code>"
    # A tool from an MCP server or a plug-in may have a prefix.
    if name not in tools:
        name = next((tool for tool in tools if tool.endswith(name)), name)
    return {"tool_calls": [{"name": name, "arguments": arguments}]}


def say(text: str, messages: list[Message], tools: Sequence[str]) -> str | dict[str, object]:
    dialect = _dialect(messages, tools)
    if dialect == "react":
        return f"Thought: I now know the final answer\nFinal Answer: {text}"
    if dialect == "code":
        return f"Thought: I am done.\n<code>\nfinal_answer({text!r})\n</code>"
    if "final_answer" in tools:
        return {"tool_calls": [{"name": "final_answer", "arguments": {"answer": text}}]}
    return text


def _dialect(messages: list[Message], tools: Sequence[str]) -> str:
    if tools or not messages:
        return "native"
    prompt = messages[0]["content"]
    if "<code>" in prompt and "final_answer" in prompt:
        return "code"
    return "react" if "Action Input:" in prompt else "native"
