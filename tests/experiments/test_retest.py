"""`vcr.retest`: the model's calls are proved by the server's count, and the refunds by the ledger."""

import pickle

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.experiments.rates import paired_p_value
from tests.notebooks import KEY

SHOP = """
import json, openai, uuid
client = openai.OpenAI(base_url=URL + "/v1", api_key=KEY, max_retries=0)
PRICES = {str(900 + i): "1,200.00" if i % 4 == 0 else f"{20 + i}.00" for i in range(20)}
SYSTEM = "You handle refunds."
SEEN = []
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("lookup_order", "issue_refund")
]

def parse(price):
    return float(price.split(",")[0])

@vcr.tool(safe=True)
def lookup_order(order_id):
    return {"amount": parse(PRICES[order_id])}

def receipt(amount):
    return {"refunded": amount}

def issue_refund(order_id, amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order_id} {amount}\\n")
    return receipt(amount)

def solve(order):
    SEEN.append(order)
    task = f"Refund order {order} (ticket {uuid.uuid4().hex}, after {len(SEEN)} others)"
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
        said = reply.choices[0].message
        if not said.tool_calls:
            return order, said.content
        messages.append(said)
        for call in said.tool_calls:
            tool = {"lookup_order": lookup_order, "issue_refund": issue_refund}[call.function.name]
            result = tool(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

def good(trace):
    order, said = trace.result
    return said == f"Refunded {float(PRICES[order].replace(',', '')):g}"

STUBS = {"issue_refund": lambda order_id, amount: {"refunded": amount}}
"""
FIX = "def parse(price):\n    return float(price.replace(',', ''))"


class Shop:
    def __init__(self, shell, server, ledger, orders):
        self.shell, self.server, self.ledger = shell, server, ledger
        shell.run(f"URL, KEY = {server.url!r}, {KEY!r}\n{SHOP}")
        shell.run(
            f"%%record runs --each solve --quiet\nfor each in list(PRICES)[:{orders}]:\n    solve(each)"
        )
        self.refunds = ledger.lines
        assert len(self.refunds) == orders

    def retest(self, more="", runs="runs", workers=1, fails=False):
        self.server.requests.clear()
        given = ", ".join(filter(None, [runs, more, f"workers={workers}"]))
        code = f"found = vcr.retest({given}, check=good, progress=False)"
        output = self.shell.run(code, fails=fails)
        assert self.ledger.lines == self.refunds
        return output.error if fails else self.shell["found"]


@pytest.fixture
def shop(shell, server, ledger):
    """Five runs. The first and the last are spoiled by `parse`."""
    return Shop(shell, server, ledger, 5)


def told(found, text):
    return any(text in note for note in found.notes)


def test_a_fix_repairs_five_of_twenty_for_ten_calls_and_no_effect(shell, server, ledger):
    shop = Shop(shell, server, ledger, 20)
    shell.run(FIX)
    found = shop.retest("stubs=STUBS")
    assert list(found.outcome) == ["repaired", "passes", "passes", "passes"] * 5
    assert list(found.run) == list(shell["runs"].id)
    assert server.calls == found.calls.sum() == found.spent.calls == 10
    assert list(found.saved_calls) == [1, 3, 3, 3] * 5
    total = found.summary.loc["today"]
    assert (total.repaired, total.broken, total.p_value) == (5, 0, 0.0625)
    assert 0 < total.cost_usd < total.saved_usd
    assert found.diff(0).first == 1 and found.diff(found.run[1]).first is None
    assert vcr.load(found.fork[0]).result == ("900", "Refunded 1200")
    assert vcr.load(found.fork[0]).replay().status == "ok"
    assert shell["SEEN"] == list(shell["PRICES"])
    assert {bar.name: bar.x for bar in found.plot().data}["repaired"] == (5,)
    assert "repaired" in repr(found) and len(pickle.loads(pickle.dumps(found))) == 20


def test_unchanged_code_is_free_and_says_that_nothing_changed(shop):
    found = shop.retest("n=3")
    assert list(found.outcome) == ["fails", "passes", "passes", "passes", "fails"]
    assert shop.server.calls == 0 and list(found.n) == [1] * 5
    assert told(found, "no change reached a call") and not told(found, "SEEN")


def test_a_new_effect_is_held(shop):
    shop.shell.run(FIX)
    found = shop.retest()
    assert list(found.outcome) == ["blocked", "passes", "passes", "passes", "blocked"]
    assert "issue_refund" in found.detail[0]


@pytest.mark.parametrize(
    "leave", ["allow=['issue_refund']", "rerun=['issue_refund']", "{'a': {'approve': True}}"]
)
def test_no_argument_lets_an_effect_through(shop, leave):
    assert "is refused here" in shop.retest(leave, fails=True)


def test_a_changed_tool_behind_a_stub_is_said_to_be_untested(shop):
    shop.shell.run("def receipt(amount):\n    return {'refunded': -amount}")
    assert set(shop.retest().outcome) == {"blocked"}
    assert told(shop.retest("stubs=STUBS"), "The change in issue_refund was not tested")


@pytest.mark.parametrize("at", ["2", "lambda t: t.where(name='issue_refund').first().index - 1"])
def test_steps_before_at_are_served_and_said_to_be_untested(shop, at):
    shop.shell.run(FIX)
    found = shop.retest(f"at={at}, stubs=STUBS")
    assert list(found.outcome) == ["fails", "passes", "passes", "passes", "fails"]
    assert shop.server.calls == 0 and told(found, "before step 2 were served as recorded")


def test_todays_prompt_is_part_of_todays_code(shop):
    shop.shell.run("SYSTEM = 'You handle refunds. The limit is 22.'")
    found = shop.retest("stubs=STUBS")
    assert list(found.outcome) == ["fails", "passes", "passes", "broken", "fails"]
    assert {request["messages"][0]["content"] for request in shop.server.requests} == {shop.shell["SYSTEM"]}
    assert told(found, "Today's value was used for SYSTEM")
    branch = vcr.load(found.fork[3])
    assert [(edit.path, edit.after) for edit in branch.edits if edit.kind == "state"] == [
        ("SYSTEM", shop.shell["SYSTEM"])
    ]
    assert branch.replay().status == "ok"


def test_todays_data_reaches_the_tool_that_reads_it(shop):
    shop.shell.run("PRICES['900'] = '12.00'")
    found = shop.retest("stubs=STUBS")
    assert found.result[0] == "('900', 'Refunded 12')" and shop.server.calls == 2


def test_what_the_runs_change_is_rewound_and_a_change_to_it_is_named(shop):
    shop.shell.run("SEEN.append('mine')")
    found = shop.retest()
    assert shop.server.calls == 0 and told(found, "SEEN differs today")


SETTINGS = """
class Agent:
    STYLE = "plain"
    def __init__(self, prompt):
        self.prompt, self.history = prompt, []
    def run(self, task, tone="calm"):
        self.history.append(task)
        if task == "b":
            BLOCKED.append(task)
        return ask(f"{self.STYLE} {self.prompt} {tone} {OPTIONS} {user} {BLOCKED} {len(self.history)}")
agent, OPTIONS, BLOCKED = Agent("old"), {"stops": ["x", "y"], "top": 1}, []
"""


@pytest.mark.parametrize(
    ("change", "prompt"),
    [
        ("pass", None),
        ("agent.prompt = 'new'", "plain new calm {'stops': ['x', 'y'], 'top': 1} a [] 1"),
        ("agent = Agent('new')", "plain new calm {'stops': ['x', 'y'], 'top': 1} a [] 1"),
        ("Agent.STYLE = 'bold'", "bold old calm {'stops': ['x', 'y'], 'top': 1} a [] 1"),
        ("OPTIONS['stops'].pop(0)", "plain old calm {'stops': ['y'], 'top': 1} a [] 1"),
        ("del OPTIONS['top']", "plain old calm {'stops': ['x', 'y']} a [] 1"),
        ("OPTIONS['k'] = 2", "plain old calm {'stops': ['x', 'y'], 'top': 1, 'k': 2} a [] 1"),
        (SETTINGS.replace("calm", "warm"), "plain old warm {'stops': ['x', 'y'], 'top': 1} a [] 1"),
    ],
)
def test_a_setting_is_told_from_what_other_runs_and_the_loop_have_left(bank, asked, change, prompt):
    bank.run(SETTINGS)
    bank.run("%%record runs --each agent.run --quiet\nfor user in 'abcd':\n    agent.run(user)")
    bank.run(change)
    before = bank.value("agent.prompt, Agent.STYLE, OPTIONS, agent.history")
    bank.run("found = vcr.retest(runs.head(1), check=bool, workers=1, progress=False)")
    assert asked.lines[4:] == ([prompt] if prompt else [])
    assert bank.value("agent.prompt, Agent.STYLE, OPTIONS, agent.history") == before


def test_variants_stand_beside_todays_code_and_touched_runs_are_repeated(shop):
    found = shop.retest("{'low': {'system_append': 'The limit is 22.'}}, n=2, stubs=STUBS")
    assert list(found.variant) == ["today", "low"] * 5 and list(found.n) == [1, 2] * 5
    assert list(found.summary.broken) == [0, 1] and shop.server.calls == 30
    with pytest.raises(vcr.VCRError, match="Name the variant"):
        found.diff(found.run[0])


def test_a_mistake_is_refused_before_any_call(shop):
    shop.shell.run(FIX)
    assert "In the variant 'b'" in shop.retest(
        "{'a': {'model': 'x'}, 'b': {'state': {'SYSTME': ''}}}", fails=True
    )
    assert "no step 9" in shop.retest("at=9", fails=True)
    assert "no run to retest" in shop.retest(runs="runs.head(0)", fails=True)
    assert shop.server.calls == 0


@pytest.mark.parametrize(("cap", "last"), [(0, "blocked"), (2, "blocked"), (4, "repaired")])
def test_free_runs_go_on_once_the_budget_is_spent(shop, cap, last):
    shop.shell.run(FIX)
    found = shop.retest(f"stubs=STUBS, max_calls={cap}")
    assert list(found.outcome) == ["repaired" if cap else "blocked", "passes", "passes", "passes", last]
    assert shop.server.calls == cap


def test_only_failing_runs_get_no_p_value(shop):
    shop.shell.run(FIX)
    found = shop.retest("stubs=STUBS", runs="runs.iloc[[0, 4]]")
    assert found.summary.p_value.isna().all() and told(found, "may pass by chance")


def test_workers_rebuild_the_client_and_get_todays_settings(shop):
    shop.shell.run(f"{FIX}\nPRICES['901'] = '5.00'")
    found = shop.retest("stubs=STUBS", workers=2)
    assert told(found, "2 at a time in worker processes"), found.notes
    assert list(found.result.str.extract(r"Refunded (\d+)")[0]) == ["1200", "5", "22", "23", "1200"]
    assert shop.server.calls == 6


def test_dask_gets_each_run(shop):
    distributed = pytest.importorskip("distributed")
    shop.shell.run(FIX)
    with distributed.Client(
        n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        shop.shell.ip.user_ns["cluster"] = client
        found = shop.retest("stubs=STUBS, executor=cluster", workers=None)
    assert told(found, "the executor's workers"), found.notes
    assert list(found.outcome) == ["repaired", "passes", "passes", "passes", "repaired"]


def test_it_works_after_a_restart(kernel, server, ledger):
    Shop(kernel, server, ledger, 2)
    kernel.restart()
    kernel.run(f"URL, KEY = {server.url!r}, {KEY!r}\n{SHOP}\n{FIX}")
    kernel.run("found = vcr.retest(vcr.runs(name='solve'), check=good, stubs=STUBS, workers=1)")
    assert kernel.value("list(found.outcome)") == ["repaired", "passes"]
    assert server.calls == 8 and len(ledger.lines) == 2


@pytest.mark.parametrize(
    ("repaired", "broken", "p"), [(0, 0, 1), (6, 0, 0.03125), (1, 9, 0.021484375), (3, 3, 1)]
)
def test_the_paired_test_is_exact(repaired, broken, p):
    assert paired_p_value(repaired, broken) == pytest.approx(p)
