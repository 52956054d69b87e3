"""Finding the functions behind tool names."""

import pytest

from agentvcr_nb.demo import ScriptedServer

SETUP = """
import functools, inspect, openai
client = openai.OpenAI(base_url=URL + "/v1", api_key="unused")
def offer(name):
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}}]
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": name}], tools=tools)
def retrying(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs): return function(*args, **kwargs)
    return wrapper
"""


@pytest.fixture
def offering(bank):
    with ScriptedServer(lambda messages: {"tool_calls": [{"name": messages[0]["content"]}]}) as server:
        bank.run(f"URL = {server.url!r}\n{SETUP}")
        yield bank


@pytest.mark.parametrize(
    ("defined", "called"),
    [
        ("def send(to): log(to)", "send('a')"),
        ("def send(to): log(to)", "globals()['se' + 'nd']('a')"),
        ("@retrying\ndef send(to): log(to)", "send('a')"),
        ("@retrying\nasync def send(to): log(to)", "await send('a')"),
        ("def other(to): log(to)\ntable = {'send': other}", "table['send']('a')"),
        ("table = {'send': lambda to: log(to)}", "table['send']('a')"),
        (
            "def other(how, /, *, to): log(to)\ntable = {'send': functools.partial(other, 1)}",
            "table['send'](to='a')",
        ),
        ("class Mail:\n    def send(self, to): log(to)\nmail = Mail()", "getattr(mail, 'send')('a')"),
        ("def make(out):\n    def send(to): out(to)\n    return send\ntools = [make(log)]", "tools[0]('a')"),
        ("def agent():\n    def send(to): log(to)\n    offer('send'); send('a')", "agent()"),
    ],
)
def test_a_tool_is_found_from_the_requests_schemas(offering, ledger, defined, called):
    offering.run(defined)
    trace = offering.record(f"offer('send')\n{called}")
    (step,) = trace.where(kind="tool_call")
    assert (step.name, step.input["to"]) == ("send", "a")
    assert (trace.replay().status, trace.fork(0).status, ledger.lines) == ("ok", "ok", ["a"])


def test_a_hooked_tool_inspects_as_before_and_is_unhooked_afterwards(offering):
    offering.run("def send(to: str, *more, copy=None, **rest) -> None:\n    'Sends.'\ncode = send.__code__")
    look = "(str(inspect.signature(send)), send.__doc__, send.__name__, inspect.getsource(send))"
    assert offering.record(f"offer('send')\n{look}").result == offering.value(look)
    assert offering.value("send.__code__ is code")


def test_tools_names_functions_and_methods_also_when_the_cell_defines_them(bank, ledger):
    bank.run("class Mail:\n    def send(self, to): log(to)")
    trace = bank.record(
        "def wire(to): log(to)\nwire('a'); Mail().send('b')", "--tools wire,Mail.send,nothing"
    )
    assert [step.name for step in trace] == ["wire", "Mail.send"]
    assert trace.warnings == ["--tools nothing: no Python function of that name was found."]
    assert (trace.replay().status, ledger.lines) == ("ok", ["a", "b"])


def test_a_tool_that_the_model_called_and_that_was_not_found_is_reported(offering):
    (warning,) = offering.record("offer('ghost'); offer('ghost')").warnings
    assert "ghost" in warning and "--tools" in warning


def test_an_agent_in_a_module_is_recorded_with_its_globals(offering, folder, ledger, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    (folder / "mailer.py").write_text(
        "SENT, SIGN = [], 'x'\n"
        "def send(to):\n    open('ledger.txt', 'a').write(to + '\\n'); SENT.append(to); return len(SENT)\n"
        "def run(offer):\n    offer('send'); return send(SIGN)\n"
    )
    for count in (1, 2):  # the first run is the one that imports it
        trace = offering.record("import mailer\nmailer.run(offer)")
        assert (trace.result, trace.replay().result, trace.state_at(1)["SIGN"]) == (count, count, "x")
        assert trace.fork(0, state={"SIGN": "y"}).blocked.input == {"to": "y"}
    assert (ledger.lines, offering.value("mailer.SENT, mailer.SIGN")) == (["x", "x"], (["x", "x"], "x"))
    offering.run("import sys; del sys.modules['mailer']")
