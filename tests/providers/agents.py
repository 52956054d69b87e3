"""One tiny refund agent for each SDK and API, as source text.

    namespace = {}
    exec(setup("gemini-stream", server.url, ledger), namespace)    # or run it as a notebook cell
    eval(AGENTS["gemini-stream"].call, namespace)                  # "Refunded 120"

Each is a plain loop in `run_agent(task)`, with a local `policy = {"limit": 500}` that goes into the system
prompt and two undecorated tools in a dispatch dict. Against the scripted server's default script it makes
five steps (model, `lookup_order`, model, `issue_refund`, model), and adds the line "992 120" to the ledger.
"""

from dataclasses import dataclass
from textwrap import dedent, indent

KEY = "test-key-0123456789abcdefghij"


@dataclass(frozen=True)
class Agent:
    module: str
    """What it needs installed, for `pytest.importorskip`."""
    api: str
    """The name of its model steps."""
    source: str
    streams: bool = False
    is_async: bool = False

    @property
    def call(self):
        """The expression that runs it."""
        return f'{"await " if self.is_async else ""}run_agent("Refund order 992")'


def setup(name, url, ledger):
    """The source that defines the tools, `client` and `run_agent`."""
    return f"URL = {url!r}\nLEDGER = {str(ledger)!r}\nKEY = {KEY!r}\n{TOOLS}\n{AGENTS[name].source}"


TOOLS = """
import json

def lookup_order(order_id):
    return {"order_id": order_id, "amount": 120}

def issue_refund(order_id, amount):
    with open(LEDGER, "a") as ledger:
        ledger.write(f"{order_id} {amount}\\n")
    return {"refunded": amount}

DISPATCH = {"lookup_order": lookup_order, "issue_refund": issue_refund}
ORDER_ID, AMOUNT = {"order_id": {"type": "string"}}, {"amount": {"type": "number"}}
SCHEMAS = {
    "lookup_order": {"type": "object", "properties": ORDER_ID},
    "issue_refund": {"type": "object", "properties": {**ORDER_ID, **AMOUNT}},
}
"""

# Each loop has a line ASK, for the statements that set `reply`.
_CHAT = """
tools = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()]
messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
while True:
    request = dict(model=MODEL, messages=messages, tools=tools)
    ASK
    said = reply.choices[0].message
    if not said.tool_calls:
        return said.content
    calls = [
        {"id": c.id, "type": "function", "function": c.function.model_dump(include={"name", "arguments"})}
        for c in said.tool_calls
    ]
    messages.append({"role": "assistant", "content": said.content, "tool_calls": calls})
    for call in said.tool_calls:
        result = DISPATCH[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
"""
_RESPONSES = """
tools = [{"type": "function", "name": n, "parameters": s} for n, s in SCHEMAS.items()]
messages = [{"role": "user", "content": task}]
while True:
    request = dict(model=MODEL, instructions=system, input=messages, tools=tools)
    ASK
    calls = [item for item in reply.output if item.type == "function_call"]
    if not calls:
        return reply.output_text
    for call in calls:
        result = json.dumps(DISPATCH[call.name](**json.loads(call.arguments)))
        messages.append(call.model_dump(include={"type", "call_id", "name", "arguments"}))
        messages.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
"""
_MESSAGES = """
tools = [{"name": n, "input_schema": s} for n, s in SCHEMAS.items()]
messages = [{"role": "user", "content": task}]
while True:
    request = dict(max_tokens=200, system=system, messages=messages, tools=tools)
    ASK
    calls = [block for block in reply["content"] if block["type"] == "tool_use"]
    if not calls:
        return reply["content"][0]["text"]
    messages.append({"role": "assistant", "content": reply["content"]})
    results = []
    for call in calls:
        result = DISPATCH[call["name"]](**call["input"])
        results.append({"type": "tool_result", "tool_use_id": call["id"], "content": json.dumps(result)})
    messages.append({"role": "user", "content": results})
"""
_GEMINI = """
tools = [{"function_declarations": [{"name": n, "parameters_json_schema": s} for n, s in SCHEMAS.items()]}]
messages = [{"role": "user", "parts": [{"text": task}]}]
while True:
    request = dict(model=MODEL, contents=messages, config={"system_instruction": system, "tools": tools})
    ASK
    parts = [part for chunk in reply for part in chunk.candidates[0].content.parts]
    calls = [part.function_call for part in parts if part.function_call]
    if not calls:
        return "".join(part.text for part in parts)
    messages.append(genai.types.Content(role="model", parts=parts))
    results = []
    for call in calls:
        result = DISPATCH[call.name](**call.args)
        results.append({"function_response": {"name": call.name, "response": result}})
    messages.append({"role": "user", "parts": results})
"""
_CONVERSE = """
tools = {"tools": [{"toolSpec": {"name": n, "inputSchema": {"json": s}}} for n, s in SCHEMAS.items()]}
messages = [{"role": "user", "content": [{"text": task}]}]
while True:
    request = dict(modelId=MODEL, system=[{"text": system}], messages=messages, toolConfig=tools)
    ASK
    calls = [block["toolUse"] for block in reply if "toolUse" in block]
    if not calls:
        return reply[0]["text"]
    messages.append({"role": "assistant", "content": reply})
    results = []
    for call in calls:
        result = DISPATCH[call["name"]](**call["input"])
        results.append({"toolResult": {"toolUseId": call["toolUseId"], "content": [{"json": result}]}})
    messages.append({"role": "user", "content": results})
"""
_CONVERSE_STREAM = """
reply, text, use = [], "", None
for event in client.converse_stream(**request)["stream"]:
    if "contentBlockStart" in event:
        use = event["contentBlockStart"]["start"]["toolUse"]
    elif "contentBlockDelta" in event:
        delta = event["contentBlockDelta"]["delta"]
        text += delta["toolUse"]["input"] if use else delta["text"]
    elif "contentBlockStop" in event:
        reply.append({"toolUse": {**use, "input": json.loads(text)}} if use else {"text": text})
        text, use = "", None
"""
_INVOKE = """
body = json.dumps({"anthropic_version": "bedrock-2023-05-31", **request})
reply = json.load(client.invoke_model(modelId=MODEL, body=body)["body"])
"""
_OLLAMA = """
tools = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()]
messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
while True:
    request = dict(model=MODEL, messages=messages, tools=tools)
    ASK
    text = "".join(chunk.message.content for chunk in reply)
    calls = [call for chunk in reply for call in chunk.message.tool_calls or []]
    if not calls:
        return text
    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
    for call in calls:
        result = DISPATCH[call.function.name](**call.function.arguments)
        messages.append({"role": "tool", "tool_name": call.function.name, "content": json.dumps(result)})
"""


def _agent(module, api, model, client, loop, ask):
    is_async = "await " in ask or "async " in ask
    imports = "from google import genai" if module == "google.genai" else f"import {module}"
    body = 'policy = {"limit": 500}\nsystem = f"You refund orders. The limit is {policy[\'limit\']}."'
    body += loop.replace("    ASK", indent(dedent(ask).strip(), "    "))
    source = (
        f"{imports}\n\nMODEL = {model!r}\nclient = {client}\n\n"
        f"{'async ' if is_async else ''}def run_agent(task):\n{indent(body, '    ')}"
    )
    return Agent(module, api, source, "stream" in ask, is_async)


def _openai(api, ask, client="OpenAI", address='base_url=URL + "/v1"'):
    loop = _CHAT if api == "chat" else _RESPONSES
    return _agent(
        "openai", f"openai.{api}", "gpt-4o-mini", f"openai.{client}({address}, api_key=KEY)", loop, ask
    )


def _anthropic(
    ask, client="Anthropic", access="api_key=KEY", api="anthropic.messages", model="claude-haiku-4-5"
):
    ask += "\nreply = reply.model_dump(exclude_none=True)"
    return _agent("anthropic", api, model, f"anthropic.{client}(base_url=URL, {access})", _MESSAGES, ask)


def _gemini(ask, vertex=False):
    client = f'genai.Client(vertexai={vertex}, api_key=KEY, http_options={{"base_url": URL}})'
    return _agent("google.genai", "gemini.generate", "gemini-2.5-flash", client, _GEMINI, ask)


def _boto(api, loop, ask):
    access = 'region_name="us-east-1", aws_access_key_id="test", aws_secret_access_key=KEY'
    client = f'boto3.client("bedrock-runtime", endpoint_url=URL, {access})'
    return _agent("boto3", api, _ON_BEDROCK, client, loop, ask)


def _ollama(ask, client="Client"):
    return _agent("ollama", "ollama.chat", "llama3.2", f"ollama.{client}(host=URL)", _OLLAMA, ask)


def _litellm(ask, provider="openai", api="openai.chat", model="gpt-4o-mini", path="/v1"):
    client = f"dict(api_base=URL + {path!r}, api_key=KEY, custom_llm_provider={provider!r})"
    return _agent("litellm", api, model, client, _CHAT, ask)


def _streamed(opening, final, is_async=False):
    prefix, wait = ("async ", "await ") if is_async else ("", "")
    return f"{prefix}with client.{opening} as stream:\n    reply = {wait}stream.get_final_{final}()"


_ON_BEDROCK = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
_AWS = 'aws_region="us-east-1", aws_access_key="test", aws_secret_key=KEY'
_GCP = 'region="global", project_id="shop", access_token=KEY'
_AZURE = 'azure_endpoint=URL, api_version="2024-10-21"'
_CHAT_STREAM = 'chat.completions.stream(**request, stream_options={"include_usage": True})'
_CREATE, _STREAM = "messages.create(model=MODEL, **request)", "messages.stream(model=MODEL, **request)"

AGENTS = {
    "openai-chat": _openai("chat", "reply = client.chat.completions.create(**request)"),
    "openai-chat-stream": _openai("chat", _streamed(_CHAT_STREAM, "completion")),
    "openai-chat-async": _openai(
        "chat", "reply = await client.chat.completions.create(**request)", "AsyncOpenAI"
    ),
    "openai-chat-async-stream": _openai("chat", _streamed(_CHAT_STREAM, "completion", True), "AsyncOpenAI"),
    "openai-azure": _openai(
        "chat", "reply = client.chat.completions.create(**request)", "AzureOpenAI", _AZURE
    ),
    "openai-responses": _openai("responses", "reply = client.responses.create(**request)"),
    "openai-responses-stream": _openai("responses", _streamed("responses.stream(**request)", "response")),
    "anthropic": _anthropic(f"reply = client.{_CREATE}"),
    "anthropic-stream": _anthropic(_streamed(_STREAM, "message")),
    "anthropic-async": _anthropic(f"reply = await client.{_CREATE}", "AsyncAnthropic"),
    "anthropic-async-stream": _anthropic(_streamed(_STREAM, "message", True), "AsyncAnthropic"),
    "anthropic-vertex": _anthropic(f"reply = client.{_CREATE}", "AnthropicVertex", _GCP, "anthropic.vertex"),
    "anthropic-bedrock-stream": _anthropic(
        _streamed(_STREAM, "message"), "AnthropicBedrock", _AWS, "bedrock.invoke", _ON_BEDROCK
    ),
    "gemini": _gemini("reply = [client.models.generate_content(**request)]"),
    "gemini-stream": _gemini("reply = list(client.models.generate_content_stream(**request))"),
    "gemini-async": _gemini("reply = [await client.aio.models.generate_content(**request)]"),
    "gemini-async-stream": _gemini(
        "reply = [chunk async for chunk in await client.aio.models.generate_content_stream(**request)]"
    ),
    "gemini-vertex": _gemini("reply = [client.models.generate_content(**request)]", vertex=True),
    "bedrock-converse": _boto(
        "bedrock.converse", _CONVERSE, 'reply = client.converse(**request)["output"]["message"]["content"]'
    ),
    "bedrock-converse-stream": _boto("bedrock.converse", _CONVERSE, _CONVERSE_STREAM),
    "bedrock-invoke": _boto("bedrock.invoke", _MESSAGES, _INVOKE),
    "ollama": _ollama("reply = [client.chat(**request)]"),
    "ollama-stream": _ollama("reply = list(client.chat(**request, stream=True))"),
    "ollama-async": _ollama("reply = [await client.chat(**request)]", "AsyncClient"),
    "litellm": _litellm("reply = litellm.completion(**request, **client)"),
    "litellm-async": _litellm("reply = await litellm.acompletion(**request, **client)"),
    "litellm-anthropic-async-stream": _litellm(
        "chunks = [chunk async for chunk in await litellm.acompletion(**request, **client, stream=True)]\n"
        "reply = litellm.stream_chunk_builder(chunks)",
        *("anthropic", "anthropic.messages", "claude-haiku-4-5", ""),
    ),
}
