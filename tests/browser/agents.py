"""Cells that set up an agent, on the real OpenAI SDK and the scripted server."""

REFUND = """
%load_ext agentvcr_nb
import json, pathlib
import agentvcr_nb as vcr
from agentvcr_nb import demo

client, model = demo.connect(model="gpt-4.1-mini")
pathlib.Path("ledger.txt").write_text("")

def lookup_order(order_id):
    return {"order_id": order_id, "amount": 120}

def issue_refund(order_id, amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\\n")
    return {"refunded": amount}

FUNCTIONS = {"lookup_order": lookup_order, "issue_refund": issue_refund}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in FUNCTIONS]

def run_agent(task):
    policy = {"limit": 500}
    messages = [{"role": "user", "content": task}]
    while True:
        system = {"role": "system", "content": f"You handle refunds, up to a limit of {policy['limit']}."}
        reply = client.chat.completions.create(model=model, tools=TOOLS, messages=[system, *messages])
        message = reply.choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            print("calling", call.function.name)
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
"""

GATED = """
%load_ext agentvcr_nb
import asyncio, os, pathlib, time
import agentvcr_nb as vcr

pathlib.Path("gate").unlink(missing_ok=True)

@vcr.tool(safe=True)
def quick(n):
    return f"quick {n}"

@vcr.tool(safe=True)
def gated(name):
    while name and not os.path.exists(name):
        time.sleep(0.02)
    return "let through"

@vcr.tool(safe=True)
async def awaited(name):
    while name and not os.path.exists(name):
        await asyncio.sleep(0.02)
    return "let through"
"""

RESEARCH = """
%load_ext agentvcr_nb
import json, openai, time
import agentvcr_nb as vcr
from agentvcr_nb import demo

def script(messages):
    turn = len(messages) // 2
    name = ["search", "read_page", "read_page", "take_note"][turn % 4]
    return {"tool_calls": [{"name": name, "arguments": {"topic": f"battery recycling, part {turn}"}}]}

server = demo.ScriptedServer(script)
client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
memory = {"notes": [], "pages": 0}

def search(topic):
    return {"hits": [f"{topic}: source {n}" for n in range(3)]}

def read_page(topic):
    memory["pages"] += 1
    if memory["pages"] % 100 == 7:
        raise TimeoutError("the page did not load")
    return f"What is known of {topic}. " * 12

def take_note(topic):
    memory["notes"].append(topic)
    return "noted"

FUNCTIONS = {"search": search, "read_page": read_page, "take_note": take_note}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in FUNCTIONS]

def research(steps):
    messages = [{"role": "user", "content": "Write a report on battery recycling."}]
    for _ in range(steps // 2):
        reply = client.chat.completions.create(model="gpt-4.1-mini", tools=TOOLS, messages=messages)
        messages.append(reply.choices[0].message.model_dump(exclude_none=True))
        call = reply.choices[0].message.tool_calls[0]
        try:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
        except TimeoutError as error:
            result = str(error)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    if steps % 2:
        client.chat.completions.create(model="gpt-4.1-mini", tools=TOOLS, messages=messages)
"""

CODER = r"""
%load_ext agentvcr_nb
import json, os, shutil, subprocess
from pathlib import Path

import agentvcr_nb as vcr
from agentvcr_nb import demo
from tests.files import coding

shutil.rmtree("repo", ignore_errors=True)
repo = coding.make_repository(".")
COMMANDS = [f"{coding.BREAK}; echo '- add() is faster' >> docs/notes.md", coding.RUN]

def script(messages):
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if len(results) == len(COMMANDS):
        return f"add(2, 3) is {results[-1]}"
    return {"tool_calls": [{"name": "bash", "arguments": {"command": COMMANDS[len(results)]}}]}

server = demo.ScriptedServer(script)
client, model = demo.connect(f"{server.url}/v1", model="scripted")

@vcr.tool
def bash(command):
    done = subprocess.run(command, shell=True, cwd="repo", capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()

def run_agent(task):
    messages = [{"role": "user", "content": task}]
    while True:
        said = client.chat.completions.create(model=model, messages=messages).choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            result = bash(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
"""
"""Step 1 breaks `add`, and step 3 runs it."""

NEWSROOM = r'''
%load_ext agentvcr_nb
import json, openai, time
from concurrent.futures import ThreadPoolExecutor
import agentvcr_nb as vcr
from agentvcr_nb import demo

RULES = "".join(
    f"\n\n## {n}. {topic}\n\nBefore you rely on a figure for **{topic.lower()}**, find its source."
    "\n\n- Prefer a regulator's filing to a press release.\n- Give units, such as `EUR/t`."
    "\n- If two sources differ by more than 10%, report both, and say which you trust and why."
    for n, topic in enumerate(["Capacity", "Recovery rates", "Costs", "Safety", "Transport"] * 4, 1)
)
DRAFT = """## Recycling in region {n}

Capacity grew by **{n}%** last year, led by *hydrometallurgy*. See [the filing](https://example.org/{n}).

| Plant | Process | Tonnes a year |
|---|---|---:|
| Northfield | hydro | 12,000 |
| Eastport | pyro | 7,500 |

```python
def recovery(mass, rate=0.95):
    return mass * rate  # nickel and cobalt
```

1. Check the figure for Eastport.
2. Ask for this year's prices."""

def script(messages):
    role, task = messages[0]["content"].split(".")[0].split()[-1], messages[1]["content"]
    turn, n = sum(message["role"] == "tool" for message in messages), int(task.split()[-1])
    common = {"index": "industry-reports-production", "language": "en"}
    plan = {
        "planner": [],
        "researcher": [
            ("search", {**common, "query": f"lithium battery recycling capacity and costs in region {n}"}),
            ("read_page", {**common, "url": f"https://example.org/reports/battery-recycling/region-{n}"}),
            ("take_note", {"text": f"Region {n} has two plants."}),
        ],
        "writer": [("plant_table", {"region": n})],
    }[role]
    if turn < len(plan):
        return {"tool_calls": [{"name": plan[turn][0], "arguments": plan[turn][1]}]}
    return DRAFT.format(n=n) if role == "writer" else f"Region {n} is next: look at **capacity** first."

server = demo.ScriptedServer(script)
client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
memory = {"notes": [], "seen": {}}

def search(index, language, query):
    return {"hits": [{"title": f"Report {n}", "year": 2020 + n, "score": 0.9 - n / 10} for n in range(3)]}

def read_page(index, language, url):
    if url.endswith("7"):
        raise TimeoutError("the page did not load")
    lines = [f"line {n}: throughput was steady" for n in range(1, 901)]
    lines[799] = "line 800: a Thermal Runaway stopped the shredder"
    return "\n".join(lines if url.endswith("-2") else lines[:30])

def take_note(text):
    memory["notes"].append(text)
    memory["seen"].update({f"{text} {n}": n for n in range(8)})
    return "noted"

def plant_table(region):
    return [{"plant": name, "tonnes": 1000 * region, "open": True} for name in ("Northfield", "Eastport")]

FUNCTIONS = {tool.__name__: tool for tool in (search, read_page, take_note, plant_table)}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in FUNCTIONS]

def work(role, model, task):
    messages = [{"role": "system", "content": f"You are the {role}.{RULES}"}]
    messages.append({"role": "user", "content": task})
    while True:
        said = client.chat.completions.create(model=model, tools=TOOLS, messages=messages).choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            try:
                result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            except TimeoutError as error:
                result = str(error)
            text = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})

@vcr.track
def planner(n):
    return work("planner", "gpt-4.1", f"Plan the report on region {n}")

@vcr.track
def researcher(n):
    return work("researcher", "gpt-4.1-mini", f"Research region {n}")

@vcr.track
def writer(n):
    return work("writer", "gpt-4.1", f"Write up region {n}")

def newsroom(rounds):
    for n in range(1, 2 * rounds, 2):
        planner(n)
        with ThreadPoolExecutor() as pool:
            list(pool.map(researcher, [n, n + 1]))
        draft = writer(n)
    return draft
'''
"""Three agents with long prompts. A round has 22 steps, and in it two researchers work side by side."""
