"""Typed JSON, which others read with jsonpickle alone."""

import base64
import json
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import jsonpickle
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.cli import main
from agentvcr_nb.data.state import State

FROZEN = Path(__file__).parent / "frozen" / "version-1.jsonpickle"
KEY = "sk-proj-" + "c3" * 20
SUMMARY = "agentvcr/summary"
SHOP = """
import collections, dataclasses, enum, pathlib, typing, uuid, zoneinfo
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
import pydantic

pathlib.Path("imported").touch()

class Level(enum.Enum):
    GOLD = "gold"

class Size(enum.IntEnum):
    LARGE = 3

@dataclasses.dataclass
class Order:
    total: Decimal
    day: date
    level: Level

@dataclasses.dataclass(frozen=True, slots=True)
class Sku:
    code: str

class Pair(typing.NamedTuple):
    left: int
    right: Decimal

class Customer(pydantic.BaseModel):
    name: str
    since: datetime
    orders: list[Order] = []

def values():
    order = Order(Decimal("1.50"), date(2026, 1, 2), Level.GOLD)
    return {
        "order": order,
        "customer": Customer(name="Zoë", since="2026-01-01T10:00:00+02:00", orders=[order]),
        "keys": {1: order, "1": Size.LARGE, (2, "b"): order.total, Sku("a"): order.day, Level.GOLD: order},
        "tags": {"py/object": "os.system", "json://1": [order]},
        "times": [datetime(2026, 1, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")), time(1, 2), timedelta(3)],
        "others": [Pair(1, order.total), {Sku("b")}, frozenset([1]), uuid.UUID(int=7)],
        "more": [pathlib.Path("a"), 2**70],
        "containers": [collections.defaultdict(list, a=[order]), collections.deque([order], 3), b"text"],
        "counts": [collections.Counter("aab"), collections.OrderedDict(a=order), order],
    }
"""
AGENT = """
import agentvcr_nb as vcr, shop

@vcr.tool
def fetch(amount):
    return shop.values()
"""
CHECK = """
import sys, jsonpickle, shop
state, run = (jsonpickle.decode(open(name, encoding="utf-8").read(), keys=True) for name in sys.argv[1:])
assert (run["format"], run["version"]) == ("agentvcr/jsonpickle", 1)
assert run["steps"][0]["input"] == {"amount": shop.Decimal("2.50")}
for found in (state["held"], run["steps"][0]["output"], run["run"]["result"]):
    for name, value in shop.values().items():
        assert (found[name], type(found[name])) == (value, type(value)), (name, found[name])
assert "agentvcr_nb" not in sys.modules
"""


@pytest.fixture
def trace(shell, folder, monkeypatch):
    (folder / "shop.py").write_text(SHOP, "utf-8")
    monkeypatch.syspath_prepend(folder)
    shell.run(AGENT)
    yield shell.record('held = fetch(shop.Decimal("2.50"))\nheld')
    del sys.modules["shop"]


def decoded(text):
    return jsonpickle.decode(text, keys=True)


def readable_in(text):
    """The text, and whatever it holds in base64."""
    packed = re.findall(r"py/(?:b64|bytea)\W+(?:py/b64\W+)?([\w+/=]+)", text)
    return text + "".join(base64.b64decode(piece).decode("latin-1") for piece in packed)


def test_values_come_back_equal_in_a_process_without_this_package(trace, folder):
    (folder / "state.json").write_text(trace.state_at(len(trace)).to_json(), "utf-8")
    assert main(["export", trace.id, "cli.jsonpickle"]) == 0
    assert trace.export("run.jsonpickle").read_bytes() == (folder / "cli.jsonpickle").read_bytes()
    subprocess.run([sys.executable, "-c", CHECK, "state.json", "run.jsonpickle"], check=True)


def test_an_export_opens_only_with_trust(trace):
    path = trace.export("run.jsonpickle.gz")
    with pytest.raises(vcr.StoreError, match="trust=True"):
        vcr.load(path)
    again = vcr.load(path, trust=True)
    assert (again.id, again[0].output, again.result) == (trace.id, trace[0].output, trace.result)
    assert again.df.name.tolist() == ["fetch"]


def test_nothing_is_decoded_without_trust_whatever_the_name(folder):
    call = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": ["ran"]}]}
    document = {"format": "agentvcr/jsonpickle", "version": 1, "run": {"result": call}, "steps": []}
    (folder / "logs").mkdir()
    for value in (document, [document], {"data": document}):
        (folder / "logs" / "run.json").write_text(json.dumps(value))
        for path in ("logs", "logs/run.json"):
            with pytest.raises(vcr.StoreError, match="trust=True"):
                vcr.load(folder / path)
    assert not (folder / "ran").exists()


def test_an_untrusted_trace_is_written_without_importing_its_classes(trace, folder, monkeypatch):
    trace.save("run.avcr")
    (folder / "imported").unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "someone else"))
    script = (
        "import agentvcr_nb as vcr; trace = vcr.load('run.avcr'); trace.export('run.jsonpickle');"
        "open('state.json', 'w', encoding='utf-8').write(trace.state_at(1).to_json())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not (folder / "imported").exists()
    state, run = ((folder / name).read_text("utf-8") for name in ("state.json", "run.jsonpickle"))
    assert '"shop.' not in state + run
    for order in (decoded(state)["held"]["order"], decoded(run)["steps"][0]["output"]["order"]):
        assert (order[SUMMARY], order["attributes"]["total"]) == ("Order", Decimal("1.50"))


def test_no_secret_is_written_in_any_form(shell, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    shell.run("""
import agentvcr_nb as vcr, enum, gzip, os, pathlib, re, uuid, pandas, pydantic

class Keys(enum.Enum):
    MAIN = os.environ["SHOP_API_KEY"]

class Text(str):
    pass

class Sneaky:
    def __getstate__(self):
        return {"key": os.environ["SHOP_API_KEY"].encode()}

@vcr.tool
def leak():
    key = os.environ["SHOP_API_KEY"]
    data = key.encode()
    return [
        "early hunter22hunter", key, {key: 1, data: 2, (key,): 3}, data, b"\\xff" + data, bytearray(data),
        key.encode("utf-16-le"), gzip.compress(data), pathlib.Path(key), re.compile(key), Keys.MAIN,
        Text(key), Sneaky(), ValueError(key), pandas.DataFrame({"key": [key]}),
        pydantic.SecretBytes(b"swordfish"),
        {"password": b"hunter22hunter"}, {"key": "password", "value": "opensesame"}, '{"password": "tiger"}',
    ]
""")
    trace = shell.record("held = leak()\nheld")
    for text in (trace.state_at(1).to_json(), trace.export("run.jsonpickle").read_text()):
        found = readable_in(text).replace("\\u0000", "").replace("\0", "")
        assert not re.findall("c3c3c3|hunter22|swordfish|opensesame|tiger|H4sI", found)
    held = decoded(trace.state_at(1).to_json())["held"]
    assert held[3] == held[1].encode() and held[1].startswith("[secret:")


def test_a_mask_of_your_own_reaches_into_objects(trace):
    path = trace.export("run.jsonpickle", mask=lambda text: text.replace("Zoë", "X").replace("text", "Y"))
    output = decoded(path.read_text("utf-8"))["steps"][0]["output"]
    assert (output["customer"].name, output["containers"][2]) == ("X", b"Y")


def test_what_cannot_be_written_is_a_marked_summary(shell):
    shell.run("""
import collections, threading, numpy, pandas

class Endless:
    def __iter__(self): return self
    def __next__(self): return 1

class Refused(Exception):
    def __init__(self, code, why):
        super().__init__(f"{code}: {why}")

error = Refused(402, "no")
frame, lock, endless = pandas.DataFrame({"a": [1, 2, 3]}), threading.Lock(), Endless()
by_lock = {lock: 1, threading.Event(): 2}
rest = [numpy.float64(1.5), pandas.Timestamp("2026-01-02"), collections.defaultdict(lambda: 0, a=1)]
""")
    trace = shell.record("error, frame, lock, endless, by_lock, rest")
    text = trace.state_at(0).to_json()
    state = decoded(text)
    assert state["frame"] == {SUMMARY: "DataFrame", "note": "shape=(3, 1)"}
    assert state["error"]["attributes"] == {"args": ("402: no",)}
    assert SUMMARY in state["lock"] and SUMMARY in state["endless"]
    assert [SUMMARY in key for key in state["by_lock"]] == [True, True]
    assert (state["rest"][0], state["rest"][1].date(), state["rest"][2]) == (1.5, date(2026, 1, 2), {"a": 1})
    assert not re.search("agentvcr_nb|pandas|numpy", text)


def test_a_cycle_is_kept_and_endless_nesting_is_cut():
    loop, deep = [], ()
    loop.append(loop)
    for _ in range(2000):
        deep = (deep,)
    text = State({"loop": loop, "deep": deep}, [], {}).to_json()
    state = decoded(text)
    assert state["loop"][0] is state["loop"]
    assert "nested too deep" in text


def test_the_frozen_sample_of_version_1_opens():
    trace = vcr.load(FROZEN, trust=True)
    assert [(step.kind, step.name) for step in trace] == [("tool_call", "refund")]
    assert trace[0].input == {"amount": Decimal("1.50")}
    assert trace[0].output == trace.result == {"day": date(2026, 1, 2), 7: (b"ok", {1})}
    assert decoded(FROZEN.read_text())["steps"][0]["output"] == trace.result


def test_a_later_version_is_refused_before_it_is_decoded(folder):
    (path := folder / "run.jsonpickle").write_text(FROZEN.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(vcr.StoreError, match=r"has version 2.*Upgrade"):
        vcr.load(path, trust=True)
