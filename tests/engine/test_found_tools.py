"""Tools that no name leads to are found by what they do."""

import json
import re
import sys

import pytest

from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import BANK, problems_of, stored_bytes

SHOP = """
import functools, json, openai, re
from concurrent.futures import ThreadPoolExecutor
client = openai.OpenAI(base_url=URL + "/v1", api_key="unused")
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("count", "buy")]
stock = {"A1": 20}

def chat(messages, **options):
    return client.chat.completions.create(model="m", messages=messages, **options).choices[0].message

def answer(call, result):
    return {"role": "tool", "tool_call_id": call.id, "content": str(result)}

def parts(call):
    return call.function.name, json.loads(call.function.arguments)
"""
LOOP = """
{prefix}def agent():
    messages = [{{"role": "user", "content": "restock"}}]
    while (said := {ask}).tool_calls:
        messages.append(said)
        for call in said.tool_calls:
            {handle}
    return said.content
"""
DISPATCHER = """
def run(name, args):
    if name == "count":
        return f"missing {stock[args['sku']]}"
    elif name == "buy":
        log(args["units"])
        return f"bought {args['units']}"
"""
RUN = "messages.append(answer(call, run(*parts(call))))"
COMMANDS = """
import pydantic
class Command(pydantic.BaseModel):
    sku: str
    @pydantic.model_validator(mode="after")
    def checked(self): return self
    def shown(self): return f"-> {{self!r}}"
class {count}(Command):
    def run(self): return f"missing {{stock[self.sku]}}"
class {buy}(Command):
    units: int
    def run(self): log(self.units); return f"bought {{self.units}}"
KINDS = dict(count={count}, buy={buy})
"""
RUN_A_COMMAND = (
    "n, a = parts(call); it = KINDS[n](**a); print(it.shown()); messages.append(answer(call, it.run()))"
)
LATE = f"""
stock = dict(A1=20)
def log(line):
    with open("ledger.txt", "a") as file: print(line, file=file)
{DISPATCHER}"""
SHAPES = {
    "a dispatcher": (DISPATCHER, RUN),
    "a dispatcher of JSON text": (
        DISPATCHER.replace("args):", "text):\n    args = json.loads(text)"),
        "messages.append(answer(call, run(call.function.name, call.function.arguments)))",
    ),
    "a function that takes the whole call": (
        "def run(call):\n    name, args = call.function.name, json.loads(call.function.arguments)\n"
        "    if name == 'count': return f\"missing {stock[args['sku']]}\"\n"
        "    log(args['units']); return f\"bought {args['units']}\"",
        "messages.append(answer(call, run(call)))",
    ),
    "functions with other names": (
        "def look_up(sku): return f'missing {stock[sku]}'\n"
        "def place(sku, amount): log(amount); return f'bought {amount}'",
        "n, a = parts(call); "
        "messages.append(answer(call, look_up(a['sku']) if n == 'count' else place(a['sku'], a['units'])))",
    ),
    "classes with invoke": (
        "class Count:\n    @staticmethod\n    def invoke(data, sku): return f'missing {data[sku]}'\n"
        "class Buy:\n    @staticmethod\n    def invoke(data, sku, units):\n"
        "        data[sku] = 0; log(units); return f'bought {units}'\n"
        "KINDS = {'count': Count, 'buy': Buy}",
        "n, a = parts(call); messages.append(answer(call, KINDS[n].invoke(stock, **a)))",
    ),
    "objects that share a method": (
        "class Tool:\n    def __init__(self, name, body): self.name, self.body = name, body\n"
        "    def __call__(self, **args): return self.body(args)\n"
        "KIT = [Tool('count', lambda a: f\"missing {stock[a['sku']]}\"),\n"
        "       Tool('buy', lambda a: log(a['units']) or f\"bought {a['units']}\")]",
        "n, a = parts(call); messages.append(answer(call, next(t for t in KIT if t.name == n)(**a)))",
    ),
    "objects that are built from the arguments": (
        COMMANDS.format(count="Check", buy="Order"),
        RUN_A_COMMAND,
    ),
    "such objects, named as the tools": (COMMANDS.format(count="count", buy="buy"), RUN_A_COMMAND),
    "helpers around a dispatcher": (
        DISPATCHER + "def check(name, args): return True\n"
        "def shown(name, args): return f'-> {name} {args}'\n"
        "def completed(name, args): return {'note': 'none', **args}\n"
        "def wrapped(name, args, result): return f'{name} gave: {result}'",
        "n, a = parts(call); check(n, a); print(shown(n, a)); completed(n, a); r = run(n, a); "
        "shown(n, a); messages.append(answer(call, wrapped(n, a, r)))",
    ),
    "a handler that appends the result itself": (
        DISPATCHER + "def handle(call, messages): messages.append(answer(call, run(*parts(call))))",
        "handle(call, messages)",
    ),
    "a pool": (
        DISPATCHER + "pool = ThreadPoolExecutor(2)",
        "messages.append(answer(call, pool.submit(run, *parts(call)).result()))",
    ),
    "an effect on another thread": (
        DISPATCHER.replace('log(args["units"])', 'pool.submit(log, args["units"]).result()')
        + "pool = ThreadPoolExecutor(2)",
        RUN,
    ),
    "a coroutine": (
        DISPATCHER.replace("def run(name, args):", "async def run(name, args):\n    await asyncio.sleep(0)"),
        "messages.append(answer(call, await run(*parts(call))))",
    ),
    "a task": (
        DISPATCHER.replace("def run", "async def run").replace("log(", "await asyncio.to_thread(log, "),
        "messages.append(answer(call, *await asyncio.gather(run(*parts(call)))))",
    ),
}


def restock(messages):
    last = messages[-1]["content"]
    if bought := re.search(r"bought \d+", last):
        return bought[0]
    if missing := re.search(r"missing (\d+)", last):
        return {"tool_calls": [{"name": "buy", "arguments": {"sku": "A1", "units": int(missing[1])}}]}
    return {"tool_calls": [{"name": "count", "arguments": {"sku": "A1"}}]}


def loop(handle, ask="chat(messages, tools=TOOLS)"):
    return LOOP.format(prefix="async " * ("await" in handle + ask), handle=handle, ask=ask)


@pytest.fixture
def model():
    with ScriptedServer(restock) as server:
        yield server


@pytest.fixture
def shop(bank, model):
    bank.run(f"URL = {model.url!r}\n{SHOP}")
    return bank


def tools(trace):
    return [(step.name, step.input) for step in trace if step.kind == "tool_call"]


RESTOCKED = [("count", {"sku": "A1"}), ("buy", {"sku": "A1", "units": 20})]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tool_is_served_edited_stubbed_and_held_like_any_other(shop, model, ledger, shape):
    defined, handle = SHAPES[shape]
    shop.run(f"{defined}\n{loop(handle)}")
    trace = shop.record("await agent()" if "await" in handle else "agent()")
    assert (trace.result, tools(trace), trace.warnings) == ("bought 20", RESTOCKED, [])
    assert trace.check().ok, trace.check()
    assert (sys.getprofile(), sys.gettrace()) == (None, None)

    again = trace.replay()
    assert (again.status, again.result, tools(again), model.calls) == ("ok", "bought 20", RESTOCKED, 3)
    assert again.replay().status == "ok"
    same = trace.fork(0, allow=["buy"])  # The model gives its calls new ids.
    assert (same.result, same.warnings, ledger.lines) == ("bought 20", [], ["20"])

    held = trace.fork(1, output="missing 7")
    assert (held.blocked.name, held.blocked.input) == ("buy", {"sku": "A1", "units": 7})
    assert trace.fork(1, output="missing 7", stubs={"buy": "bought 1"}).result == "bought 1"
    assert ledger.lines == ["20"]
    assert trace.fork(3, input={"units": 5}, allow=["buy"]).result == "bought 5"
    assert held.resume(approve=True).result == "bought 7"
    assert ledger.lines == ["20", "5", "7"]


SHARED = {
    "partials": "def api(verb, sku, units=0): return does(verb, units)\n"
    "KIT = dict(count=functools.partial(api, 'GET'), buy=functools.partial(api, verb='POST'))",
    "methods": "class Api:\n    def __init__(self, verb): self.verb = verb\n"
    "    def send(self, sku, units=0): return does(self.verb, units)\n"
    "KIT = dict(count=Api('GET').send, buy=Api('POST').send)",
    "the same function": "def api(sku, units=0): return does('POST' if units else 'GET', units)\n"
    "KIT = dict(count=api, buy=api)",
}


@pytest.mark.parametrize("shape", SHARED)
def test_tools_that_share_a_function_keep_their_names_and_their_leave(shop, ledger, shape):
    shop.run(
        "def does(verb, units): return 'missing 20' if verb == 'GET' else log(units) or f'bought {units}'"
    )
    shop.run(SHARED[shape] + loop("n, a = parts(call); messages.append(answer(call, KIT[n](**a)))"))
    trace = shop.record("agent()")
    assert ([name for name, _ in tools(trace)], trace.replay().status) == (["count", "buy"], "ok")
    held = trace.fork(1, output="missing 7", allow=["count"])
    assert (held.blocked.name, ledger.lines) == ("buy", ["20"])
    assert held.resume(allow=["buy"]).result == "bought 7"


def test_one_that_a_worker_from_before_the_run_calls_is_found(shop, ledger):
    shop.run(
        SHAPES["functions with other names"][0]
        + loop("jobs.put(parts(call)); messages.append(answer(call, done.get()))")
    )
    shop.run("""
        import queue, threading
        jobs, done = queue.Queue(), queue.Queue()
        def serve():
            while True:
                name, given = jobs.get()
                done.put(look_up(**given) if name == "count" else place(given["sku"], given["units"]))
        threading.Thread(target=serve, daemon=True, name="shopper").start()
    """)
    trace = shop.record("agent()")
    assert (tools(trace), trace.replay().result) == (RESTOCKED, "bought 20")
    assert trace.fork(1, output="missing 5", allow=["buy"]).result == "bought 5"
    held = trace.fork(1, output="missing 7")
    assert (held.blocked.name, ledger.lines) == ("buy", ["20", "5"])
    assert "Your thread shopper was stopped with this run. Start a new one." in held.warnings


def test_a_reply_that_comes_on_another_thread_is_followed_too(shop):
    shop.run(f"pool = ThreadPoolExecutor(1)\n{DISPATCHER}")
    for ask in ("pool.submit(chat, messages).result()", "await asyncio.to_thread(chat, messages)"):
        shop.run(loop(RUN, ask))
        assert tools(shop.record("await agent()" if "await" in ask else "agent()")) == RESTOCKED


@pytest.mark.parametrize("handle", [RUN, f"from late import run; {RUN}"])
def test_it_works_after_a_restart(kernel, folder, model, ledger, handle):
    (folder / "late.py").write_text(LATE)
    defined = "" if "import" in handle else DISPATCHER
    set_up = f"{BANK}\nURL = {model.url!r}\n{SHOP}\n{defined}\n{loop(handle)}"
    kernel.run(set_up)
    kernel.run("%%record trace --quiet\nagent()")
    assert kernel.value("trace.replay().result") == "bought 20"
    kernel.restart()
    kernel.run(f"{set_up}\ntrace = vcr.load('trace')")
    assert kernel.value("trace.replay().result, trace.fork(0, allow=['buy']).result") == ("bought 20",) * 2
    assert kernel.value("trace.fork(1, output='missing 7').blocked.name") == "buy"
    assert ledger.lines == ["20"]


def test_what_it_did_before_its_first_effect_belongs_to_its_step(shop, ledger):
    shop.run("""
        import uuid
        orders = []
        def run(name, args):
            if name == "count":
                return "missing 20"
            args["units"] += 1
            orders.append(str(uuid.uuid4()))
            log(open("price.txt").read())
            open("price.txt", "w").write("4")
            return f"bought {args['units']}"
    """)
    shop.run(f"open('price.txt', 'w').write('3')\n{loop(RUN)}")
    trace = shop.record("agent(), orders, str(uuid.uuid4())")
    assert (tools(trace), trace.state_at(3)["orders"], problems_of(trace)) == (RESTOCKED, [], [])
    assert [path[-9:] for path in trace[3].touched.read] == ["price.txt"]
    again = trace.replay()
    assert (again.status, again.result, ledger.lines) == ("ok", trace.result, ["3"])


@pytest.mark.parametrize("prefix", ["", "async "])
def test_its_exception_is_served(shop, ledger, prefix):
    shop.run(f"{prefix}def run(name, args):\n    log(name)\n    return stock['bought 0']")
    call = f"{'await ' * bool(prefix)}run(*parts(call))"
    handle = f"try: {call}\n            except KeyError as error: messages.append(answer(call, error))"
    shop.run(loop(handle))
    trace = shop.record("await agent()" if prefix else "agent()")
    assert (trace[1].name, trace[1].error) == ("count", "KeyError: 'bought 0'")
    assert (trace.replay().result, ledger.lines) == ("bought 0", ["count"])


def test_one_with_no_effect_runs_in_a_fork_until_it_has_one(shop, ledger):
    shop.run(DISPATCHER.replace('"count":', '"count":\n        if args["sku"] == "C3": log("miss")'))
    shop.run(f"stock.update(B2=20, C3=20)\n{loop(RUN)}")
    trace = shop.record("agent()")
    other = trace.fork(1, input={"sku": "B2"})
    assert (other.status, other[1].origin, other.warnings) == ("ok", "edited", [])
    assert trace.fork(0, state={"stock['A1']": 3}).blocked.input == {"sku": "A1", "units": 3}

    held = trace.fork(1, input={"sku": "C3"})
    assert (held.blocked.name, held.blocked.step, ledger.lines) == ("count", 1, ["20"])
    assert held.replay().status == "blocked"
    assert held.resume(output="bought 2").result == "bought 2"
    assert (held.resume(approve=True).result, ledger.lines) == ("bought 20", ["20", "miss"])


def test_one_that_only_a_fork_meets_is_held_and_never_made_twice(shop, ledger):
    defined, handle = SHAPES["functions with other names"]
    shop.run(f"{defined.replace('missing', 'bought')}\n{loop(handle)}")
    trace = shop.record("agent()")
    held = trace.fork(1, output="missing 7")
    assert (held.blocked.name, held.resume(stubs={"buy": "bought 1"}).result) == ("buy", "bought 1")
    late = trace.fork(1, output="missing 7", stubs={"buy": "bought 2"})
    assert (late.blocked.reason, late.resume().result, ledger.lines) == ("found", "bought 2", [])
    for _ in range(2):
        assert trace.fork(1, output="missing 7", allow=["buy"]).result == "bought 7"
    assert ledger.lines == ["7"]


def test_the_effects_own_name_still_lets_it_by(shop, ledger):
    shop.run(f"{DISPATCHER}\n{loop(RUN)}")
    branch = shop.record("agent()").fork(1, output="missing 7", allow=["ledger.txt"])
    assert (branch.result, ledger.lines) == ("bought 7", ["20", "7"])


def test_a_served_result_has_the_id_of_the_call_that_it_answers(shop):
    shop.run(SHAPES["a function that takes the whole call"][0].replace("return f", "return call.id, f"))
    shop.run(loop("which, said = run(call); assert which == call.id; messages.append(answer(call, said))"))
    branch = shop.record("agent()").fork(0)
    assert (branch.status, branch[3].origin) == ("ok", "reused")


@pytest.mark.parametrize("mark", ["", "@vcr.tool\n"])
def test_a_named_tool_that_is_given_the_id_of_its_call_is_not_made_again_under_a_new_id(shop, ledger, mark):
    shop.run(f"""
        def count(use): return "missing 20"
        {mark.replace(chr(10), chr(10) + " " * 8)}def buy(use, user):
            log(use["input"]["units"])
            return {{"for": use["id"], "said": f"bought {{use['input']['units']}}"}}
        def run(call):
            use = {{"id": call.id, "input": parts(call)[1]}}
            result = count(use) if call.function.name == "count" else buy(use, user)
            assert "missing" in result or result["for"] == call.id
            return result
        user = "ann"
    """)
    shop.run(loop("messages.append(answer(call, run(call)))"))
    trace = shop.record("agent()")
    assert (tools(trace), trace.fork(0, allow=["buy"]).result, ledger.lines) == (
        RESTOCKED,
        "bought 20",
        ["20"],
    )
    assert trace.fork(3, input={"units": 4}, allow=["buy"]).result == "bought 4"
    assert trace.fork(0, state={"user": "bob"}, allow=["buy"]).blocked.reason == "stale"


def test_what_the_agent_passes_beside_the_models_arguments_counts(shop, ledger):
    shop.run(DISPATCHER.replace("(name, args)", "(name, args, order)"))
    shop.run("order, vip = {'to': 'ann', 'lines': [{'n': 1}]}, False")
    shop.run(loop("messages.append(answer(call, run(*parts(call), {**order, 'lines': [{'vip': vip}]})))"))
    trace = shop.record("agent()")
    assert trace.fork(0, state={"order['to']": "bob"}, allow=["buy"]).blocked.reason == "stale"
    (warning,) = trace.fork(2, state={"vip": True}).warnings[-1:]
    assert ("order['lines'][0]['vip']" in warning, ledger.lines) == (True, ["20"])


def test_a_secret_that_the_agent_passes_besides_stays_off_the_disk(shop, folder):
    shop.run(DISPATCHER.replace("(name, args)", "(name, args, password)"))
    shop.run("import os\nos.environ['SHOP'] = 'hunter'")
    shop.run(loop("messages.append(answer(call, run(*parts(call), os.environ['SHOP'] + '22')))"))
    trace = shop.record("agent()")
    assert (tools(trace), trace.replay().status) == (RESTOCKED, "ok")
    shop.run("del os.environ['SHOP']")
    assert b"hunter22" not in stored_bytes(folder)


def test_a_file_that_it_leaves_open_closes_when_it_returns(bank):
    bank.run("def save(text):\n    file = open('saved', 'w')\n    file.write(text)")
    assert bank.record("save(ask('a'))\nopen('saved').read()").result == "A"


@pytest.mark.parametrize("shape", ["a dispatcher", "functions with other names"])
def test_a_breakpoint_pauses_before_its_first_effect(shop, ledger, shape):
    shop.run(SHAPES[shape][0] + loop(SHAPES[shape][1]))
    for edit, result in [({}, 20), ({"input": {"units": 2}}, 2), ({"output": "bought 0"}, 0)]:
        before = ledger.lines
        trace = shop.record("agent()", "--break buy")
        assert (trace.status, trace.blocked.name, ledger.lines) == ("paused", "buy", before)
        assert trace.resume(**edit).result == f"bought {result}"
    assert (ledger.lines, sys.getprofile(), sys.gettrace()) == (["20", "2"], None, None)


def test_a_function_that_logs_each_call_keeps_its_own_name(shop, ledger):
    shop.run(f"{DISPATCHER}\ndef audit(name, args): log(name)\n{loop('audit(*parts(call)); ' + RUN)}")
    trace = shop.record("agent()")
    assert [name for name, _ in tools(trace)] == ["audit", "count", "audit", "buy"]
    assert (trace.replay().status, ledger.lines) == ("ok", ["count", "buy", "20"])


def test_a_dispatcher_leaves_the_step_to_a_function_that_has_the_name(shop):
    shop.run("@vcr.tool(safe=True)\ndef count(sku): return 'missing 20'")
    shop.run(DISPATCHER.replace("f\"missing {stock[args['sku']]}\"", "count(**args)") + loop(RUN))
    trace = shop.record("agent(), agent()")
    assert tools(trace) == RESTOCKED * 2 and all(step.parent is None for step in trace)
    assert trace.replay().status == "ok"


def test_a_tool_may_ask_a_model_of_its_own(shop, model, ledger):
    inner = 'chat([{"role": "user", "content": "bought 0"}]); log(args["units"])'
    shop.run(DISPATCHER.replace('log(args["units"])', inner) + loop(RUN))
    trace = shop.record("agent()")
    assert [(step.name, step.parent) for step in trace][3:5] == [("buy", None), ("openai.chat", 3)]
    assert (trace.replay().status, model.calls, ledger.lines) == ("ok", 4, ["20"])


def test_a_run_whose_tools_are_known_is_not_watched(shop):
    shop.run("def count(sku): return 'missing 20'\ndef buy(sku, units): return f'bought {units}'")
    shop.run("import sys\nseen = []")
    handle = (
        "seen.append(sys.getprofile()); n, a = parts(call); messages.append(answer(call, globals()[n](**a)))"
    )
    shop.run(loop(handle))
    shop.record("agent(); seen.clear(); agent()")
    assert shop["seen"] == [None, None]


def test_the_body_of_a_tool_is_not_watched(shop):
    shop.run("import sys\nseen = []\ndef count(sku): seen.append(sys.getprofile()); return 'missing 20'")
    shop.run("def buy(sku, units): seen.append(sys.getprofile()); return f'bought {units}'")
    shop.run(loop("n, a = parts(call); messages.append(answer(call, globals()[n](**a)))"))
    shop.record("agent()")
    assert shop["seen"] == [None, None]


def test_a_profiler_and_a_tracer_stay_in_place(shop):
    shop.run(DISPATCHER + loop(RUN))
    lines = []

    def tracer(frame, event, argument):
        if frame.f_code is not shop["run"].__code__:
            return None
        lines.append(event)
        return tracer

    def profiler(frame, event, argument):
        return None

    sys.settrace(tracer)
    try:
        assert tools(shop.record("agent()")) == RESTOCKED and sys.gettrace() is tracer
        sys.settrace(None)
        sys.setprofile(profiler)
        assert shop.record("agent()").result == "bought 20" and sys.getprofile() is profiler
    finally:
        sys.settrace(None)
        sys.setprofile(None)
    assert lines[:4] == ["call", "line", "line", "return"]


def test_a_library_s_executor_is_a_tool(shop, folder, ledger, monkeypatch):
    package = folder / "site-packages" / "acme_agents.py"
    package.parent.mkdir()
    package.write_text(
        "import json\n"
        "def valid(action): return dict(action)\n"
        "class Box:\n"
        "    def execute(self, action, timeout=5):\n"
        "        with open('ledger.txt', 'a') as file: file.write(f\"{action.get('units')}\\n\")\n"
        "        return f\"bought {action['units']}\" if 'units' in action else 'missing 20'\n"
        "    def handle(self, call):\n"
        "        return self.execute(valid({**json.loads(call.function.arguments), 'id': call.id}))\n"
        "    def turn(self, message): return [self.handle(call) for call in message.tool_calls][0]\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.delitem(sys.modules, "acme_agents", raising=False)
    shop.run(
        "from acme_agents import Box\nbox = Box()" + loop("messages.append(answer(call, box.turn(said)))")
    )
    trace = shop.record("agent()")
    assert (tools(trace), trace.warnings) == (RESTOCKED, [])
    assert trace.fork(0, allow=["count", "buy"]).result == "bought 20"
    assert trace.fork(3, input={"units": 5}, allow=["Box.execute"]).result == "bought 5"
    assert ledger.lines == ["None", "20", "5"]


def test_parallel_calls_each_get_their_step(bank, ledger):
    def script(messages):
        calls = [{"name": "buy", "arguments": {"units": n}} for n in (2, 3, 4)]
        return {"tool_calls": calls} if len(messages) == 1 else "done"

    with ScriptedServer(script) as server:
        bank.run(f"URL = {server.url!r}\n{SHOP}\n{DISPATCHER}")
        trace = bank.record("""
            said = chat(messages := [{"role": "user", "content": "go"}], tools=TOOLS)
            with ThreadPoolExecutor(3) as pool:
                results = list(pool.map(lambda call: run(*parts(call)), said.tool_calls))
            chat([*messages, said, *map(answer, said.tool_calls, results)]).content, results
        """)
        assert sorted(given["units"] for _, given in tools(trace)) == [2, 3, 4]
        assert (trace.replay().result, trace.fork(0).result) == (trace.result, trace.result)
    assert sorted(ledger.lines) == ["2", "3", "4"]


# Actions that are no tool calls.

ACTIONS = """
import json, re
from pydantic import BaseModel
stock = {"A1": 20}
def count(sku): return f"missing {stock[sku]}"
def place(units): log(units); return f"bought {units}"
def tidy(text): return text.strip()
def prompt_for(observation): return f"Observation: {observation}"
"""
API = """
from functools import partial
def api(verb, given):
    log(given) if verb == "POST" else open("seen", "w").close()
    return SAID[verb].format(given)
SAID = dict(GET="missing 20", POST="bought {}")
class Api:
    def __init__(self, verb, name=None): self.verb, self.name = verb, name
    def use(self, given): return api(self.verb, given)
"""
FROM_TEXT = """
@vcr.llm
def think(prompt):
    if bought := re.search(r"bought \\d+", prompt):
        return bought[0]
    missing = re.search(r"missing (\\d+)", prompt)
    return f"Action: buy: {missing[1]}" if missing else "Action: count: A1"

def parse(text): return re.match(r"Action: (\\w+): (.*)", text)

def agent(prompt="restock"):
    while action := parse(tidy(said := think(prompt))):
        prompt = prompt_for(ACT)
    return said
"""


@pytest.mark.parametrize(
    ("defined", "act"),
    [
        ("TABLE = {'count': count, 'buy': place}", "TABLE[action[1]](action[2])"),
        (
            "def act(action, given):\n    if action == 'count': return f'missing {stock[given]}'\n"
            "    if action == 'buy': log(given); return f'bought {given}'",
            "act(action[1], action[2])",
        ),
        (
            "def act(step):\n    if step['tool'] == 'count': return f\"missing {stock[step['input']]}\"\n"
            "    log(step['input']); return f\"bought {step['input']}\"",
            "act(dict(tool=action[1], input=action[2]))",
        ),
        (
            f"{API}TABLE = dict(count=partial(api, 'GET'), buy=partial(api, 'POST'))",
            "TABLE[action[1]](action[2])",
        ),
        (f"{API}TABLE = dict(count=Api('GET'), buy=Api('POST'))", "TABLE[action[1]].use(action[2])"),
        (
            f"{API}KIT = [Api('GET', 'count'), Api('POST', 'buy')]",
            "next(each for each in KIT if each.name == action[1]).use(action[2])",
        ),
    ],
)
def test_an_action_parsed_from_text_takes_the_name_that_the_model_used(bank, ledger, defined, act):
    bank.run(f"{ACTIONS}\n{defined}\n{FROM_TEXT.replace('ACT', act)}")
    trace = bank.record("agent()")
    assert [step.name for step in trace] == ["think", "count", "think", "buy", "think"]
    assert (trace.replay().result, trace.fork(0, allow=["buy"]).result) == ("bought 20", "bought 20")
    held = trace.fork(1, output="missing 7")
    assert (held.blocked.name, held.resume(allow=["buy"]).result) == ("buy", "bought 7")
    assert ledger.lines == ["20", "7"]


def test_a_stub_stands_in_for_an_action_that_the_recording_never_took(bank, ledger):
    bank.run(ACTIONS + FROM_TEXT.replace("ACT", "(count if action[1] == 'count' else place)(action[2])"))
    bank.run("def count(sku): return 'bought 0'")
    branch = bank.record("agent()").fork(1, output="missing 7", stubs={"place": "bought 1"})
    assert (branch.result, ledger.lines) == ("bought 1", [])


@pytest.mark.parametrize("as_a_tool_call", [True, False])
@pytest.mark.parametrize("as_a_method", [False, True])
def test_what_a_typed_action_triggers_keeps_its_own_name(bank, ledger, as_a_tool_call, as_a_method):
    def script(messages):
        last = messages[-1]["content"]
        missing = re.search(r"missing (\d+)", last)
        action = {"kind": "order", "units": int(missing[1])} if missing else {"kind": "check", "sku": "A1"}
        action = {"kind": "done"} if "bought" in last else action
        return (
            {"tool_calls": [{"name": "Next", "arguments": action}]} if as_a_tool_call else json.dumps(action)
        )

    with ScriptedServer(script) as server:
        bank.run(f"URL = {server.url!r}\n{SHOP}\n{ACTIONS}")
        bank.run("""
            class Next(BaseModel):
                kind: str
                sku: str = ""
                units: int = 0

            def decide(prompt):
                tools = [{"type": "function", "function": {"name": "Next", "parameters": {}}}]
                said = chat([{"role": "user", "content": prompt}], tools=tools)
                return Next.model_validate_json(said.content or said.tool_calls[0].function.arguments)

            def act(action):
                return count(action.sku) if action.kind == "check" else place(action.units)

            def agent(seen="restock"):
                while (action := decide(prompt_for(seen))).kind != "done":
                    seen = act(action)
                return seen
        """)
        if as_a_method:
            bank.run("""
                class Next(Next):
                    def run(self): return count(self.sku) if self.kind == "check" else place(self.units)
                def act(action): return action.run()
            """)
        trace = bank.record("agent()")
        assert (tools(trace), trace.warnings) == ([("count", {"sku": "A1"}), ("place", {"units": 20})], [])
        assert trace.fork(1, output="missing 7").blocked.name == "place"
        assert (trace.replay().result, ledger.lines) == ("bought 20", ["20"])


def test_the_outermost_call_with_an_effect_is_the_tool_unless_it_goes_on_with_the_agent(bank, ledger):
    bank.run("""
        def publish(): log("page"); log("mail")
        def second_stage(): publish(); return ask("stage two")
        def count_words(text): return len(text.split())
    """)
    trace = bank.record("count_words(ask('stage one'))\nsecond_stage()")
    assert [(step.name, step.parent) for step in trace] == [("ask", None), ("publish", None), ("ask", None)]
    assert (trace.replay().status, trace.fork(2).status, ledger.lines) == ("ok", "ok", ["page", "mail"])


def test_calls_from_before_it_was_found_are_no_steps_in_a_replay_either(bank, ledger):
    bank.run("def save(text, really): return log(text) if really else text")
    trace = bank.record("save('a', False); ask('go'); save('a', False); save('b', True); save('c', False)")
    assert [step.input.get("text") for step in trace] == [None, "b", "c"]
    again = trace.replay()
    assert (again.status, len(again), again.replay().status, ledger.lines) == ("ok", 3, "ok", ["b"])


def test_one_whose_result_cannot_be_served_runs_again_with_its_requests_served(shop, model):
    shop.run("""
        import threading, types
        def run(name, args):
            said = chat([{"role": "user", "content": "bought 3"}]).content
            return (letter for letter in said)
    """)
    shop.run(loop("messages.append(answer(call, ''.join(run(*parts(call)))))"))
    trace = shop.record("agent()")
    assert (trace[1].name, problems_of(trace)) == ("count", [])
    assert (trace.replay().result, model.calls) == ("bought 3", 3)
    assert trace.fork(0).result == "bought 3"


@pytest.mark.parametrize("leave", ["allow", "approve"])
def test_an_effect_that_was_a_step_is_not_repeated_inside_another_tool(bank, ledger, leave):
    bank.run("""
        def mail(to): log(f"mail {to}")
        def escalate(to): log("ticket"); mail(to)
    """)
    trace = bank.record("mail('ann') if ask('a') == 'A' else escalate('ann')")
    assert [step.name for step in trace] == ["ask", "mail"]
    if leave == "allow":
        branch = trace.fork(0, output="B", allow=["escalate"])
    else:
        branch = trace.fork(0, output="B").resume(approve=True)
    assert (branch.status, ledger.lines) == ("ok", ["mail ann", "ticket"])
    assert (branch.replay().status, ledger.lines) == ("ok", ["mail ann", "ticket"])
