"""One call of each text API through its real SDK. Each gives the reply's text and tool calls."""

import json

import anthropic
import boto3
import ollama
import openai
from google import genai

KEY = "test-key"


def openai_client(url, root="/v1"):
    return openai.OpenAI(base_url=url + root, api_key=KEY, _strict_response_validation=True)


def azure_client(url):
    return openai.AzureOpenAI(azure_endpoint=url, api_key=KEY, api_version="2024-10-21")


def anthropic_client(url):
    return anthropic.Anthropic(base_url=url, api_key=KEY, _strict_response_validation=True)


def anthropic_vertex_client(url):
    return anthropic.AnthropicVertex(base_url=url, region="global", project_id="shop", access_token=KEY)


def anthropic_bedrock_client(url):
    return anthropic.AnthropicBedrock(
        base_url=url, aws_region="us-east-1", aws_access_key="id", aws_secret_key=KEY
    )


def gemini_client(url, vertex=False):
    return genai.Client(vertexai=vertex, api_key=KEY, http_options={"base_url": url})


def bedrock_client(url):
    access = {"region_name": "us-east-1", "aws_access_key_id": "id", "aws_secret_access_key": KEY}
    return boto3.client("bedrock-runtime", endpoint_url=url, **access)


def _given(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def _conversation(system):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": "Hi"}]


def chat(url, stream, model="one", system=None, limit=None, stop=None, seed=None, client=openai_client):
    api = client(url).chat.completions
    request = _given(model=model, messages=_conversation(system), max_tokens=limit, stop=stop, seed=seed)
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_completion()
    else:
        reply = api.create(**request)
    said = reply.choices[0].message
    return said.content, [(c.function.name, json.loads(c.function.arguments)) for c in said.tool_calls or []]


def responses(url, stream, model="one", system=None, limit=None, stop=None, seed=None):
    api = openai_client(url).responses
    request = _given(model=model, input="Hi", instructions=system, max_output_tokens=limit)
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_response()
    else:
        reply = api.create(**request)
    return reply.output_text, [
        (i.name, json.loads(i.arguments)) for i in reply.output if i.type == "function_call"
    ]


def completions(url, stream, model="one", system=None, limit=None, stop=None, seed=None):
    # Not strict: the SDK's type has no room for the null finish_reason that OpenAI itself streams.
    api = openai.OpenAI(base_url=url + "/v1", api_key=KEY).completions
    prompt = f"{system}\n\nHi" if system else "Hi"
    reply = api.create(
        **_given(model=model, prompt=prompt, max_tokens=limit, stop=stop, seed=seed), stream=stream
    )
    return "".join(chunk.choices[0].text for chunk in (reply if stream else [reply])), []


def messages(
    url, stream, model="one", system=None, limit=None, stop=None, seed=None, client=anthropic_client
):
    api = client(url).messages
    request = _given(
        model=model, messages=_conversation(None), system=system, max_tokens=limit or 99, stop_sequences=stop
    )
    if stream:
        with api.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(**request)
    text = "".join(block.text for block in reply.content if block.type == "text")
    return text, [(block.name, block.input) for block in reply.content if block.type == "tool_use"]


def gemini(url, stream, model="one", system=None, limit=None, stop=None, seed=None, vertex=False):
    config = _given(max_output_tokens=limit, stop_sequences=stop, seed=seed)
    config |= {"system_instruction": genai.types.Content(parts=[{"text": system}])} if system else {}
    with gemini_client(url, vertex) as client:
        request = {"model": model, "contents": "Hi", "config": config}
        models = client.models
        chunks = (
            list(models.generate_content_stream(**request))
            if stream
            else [models.generate_content(**request)]
        )
    parts = [part for chunk in chunks for part in chunk.parts]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    return "".join(part.text or "" for part in parts), calls


def converse(url, stream, model="one", system=None, limit=None, stop=None, seed=None):
    request = _given(
        modelId=model,
        messages=[{"role": "user", "content": [{"text": "Hi"}]}],
        system=system and [{"text": system}],
        inferenceConfig=_given(maxTokens=limit, stopSequences=stop) or None,
    )
    if not stream:
        blocks = bedrock_client(url).converse(**request)["output"]["message"]["content"]
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        return "".join(block.get("text", "") for block in blocks), [
            (use["name"], use["input"]) for use in uses
        ]
    text, calls = "", []
    for event in bedrock_client(url).converse_stream(**request)["stream"]:
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text", "")
        if "contentBlockStart" in event:
            calls.append([event["contentBlockStart"]["start"]["toolUse"]["name"], ""])
        elif "toolUse" in delta:
            calls[-1][1] += delta["toolUse"]["input"]
    return text, [(name, json.loads(given)) for name, given in calls]


def ollama_chat(url, stream, model="one", system=None, limit=None, stop=None, seed=None):
    options = _given(num_predict=limit, stop=stop, seed=seed) or None
    reply = ollama.Client(host=url).chat(model, _conversation(system), stream=stream, options=options)
    said = [chunk.message for chunk in (reply if stream else [reply])]
    calls = [(call.function.name, call.function.arguments) for part in said for call in part.tool_calls or []]
    return "".join(part.content for part in said), calls


def ollama_generate(url, stream, model="one", system=None, limit=None, stop=None, seed=None):
    options = _given(num_predict=limit, stop=stop, seed=seed) or None
    reply = ollama.Client(host=url).generate(model, "Hi", system=system, stream=stream, options=options)
    return "".join(chunk.response for chunk in (reply if stream else [reply])), []


def _through(call, **fixed):
    return lambda *args, **options: call(*args, **fixed, **options)


# By the name of their steps, and after a space the route where there are several.
CALLS = {
    "openai.chat": chat,
    "openai.chat azure": _through(chat, client=azure_client),
    "openai.responses": responses,
    "openai.completions": completions,
    "anthropic.messages": messages,
    "anthropic.vertex": _through(messages, client=anthropic_vertex_client),
    "bedrock.invoke": _through(messages, client=anthropic_bedrock_client),
    "bedrock.converse": converse,
    "gemini.generate": gemini,
    "gemini.generate vertex": _through(gemini, vertex=True),
    "ollama.chat": ollama_chat,
    "ollama.generate": ollama_generate,
}
NO_TOOLS = ("openai.completions", "ollama.generate")
