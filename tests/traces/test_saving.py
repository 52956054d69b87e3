"""What a saved file holds: a plain `save` says it, and `state=False` leaves every variable out."""

import base64
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from tests.notebooks import RECORD, refund_agent
from tests.store.elsewhere import file_bytes, python

SERVICE = """
import copy, dataclasses, functools, os
import pandas as pd

SESSIONS = {"alice-PRIVATE": [{"role": "user", "content": "my diagnosis is PRIVATE"}], "bob": []}
ORDERS = {"992": {"item": "a red bag", "amount": 120}, "993": {"item": "PRIVATE pills", "amount": 5}}
TABLE = pd.DataFrame({"name": ["PRIVATE", "bob"]})
LONG = ["PRIVATE " * 100]

@dataclasses.dataclass
class Context:
    user: str
    sessions: dict

class Desk:
    shelf = ["PRIVATE on the class"]

    def __init__(self):
        self.sessions = {"carol": ["PRIVATE of carol"]}

    @vcr.tool
    def remember(self, user):
        self.sessions[user] = ["seen"]
        return self

    @vcr.tool
    def everyone(self):
        return self.sessions

desk = Desk()

@vcr.tool
def use(value, user="bob"):
    return "used"

@vcr.tool
def give(what):
    return {
        "all": lambda: SESSIONS,
        "copy": lambda: dict(SESSIONS),
        "deep": lambda: copy.deepcopy(SESSIONS),
        "values": lambda: list(SESSIONS.values()),
        "inside": lambda: {"ok": True, "data": SESSIONS},
    }[what]()

@vcr.tool
def change(user):
    SESSIONS[user].append("new")
    SESSIONS["dave-PRIVATE"] = SESSIONS["alice-PRIVATE"] + ["PRIVATE too"]
    return len(SESSIONS)

@vcr.tool
def change_and_give(data):
    data["erin"], data["frank"], data["gus"] = ["a"], ["b"], ["c"]
    return data

@vcr.tool
def fail():
    return desk.missing

@vcr.tool
def lookup(order):
    return ORDERS[order]

@vcr.llm
def chat(messages, sessions=None):
    return "hello bob"

def load():
    return {"users": {"zoe": {"card": "PRI" + "VATE"}}}

def closure():
    kept = ["PRI" + "VATE"]
    return lambda: kept
"""
WAYS = {
    "a global": "use(len(SESSIONS))",
    "a local": "mine = 'PRI' + 'VATE'; use(1)",
    "the environment": "use(len(os.environ['TEAM_NOTE']))",
    "an argument": "use(SESSIONS)",
    "an entry as an argument": "use(ORDERS['993'])",
    "an argument inside a new object": "use(Context('bob', SESSIONS))",
    "a copy as an argument": "use(copy.deepcopy(SESSIONS))",
    "a table as an argument": "use(TABLE)",
    "a long text": "use(LONG)",
    "data that the run has loaded": "data = load(); use(data)",
    "the records of such data": "data = load(); use(list(data['users'].values()))",
    "an object as an argument": "use(desk)",
    "a bound method": "use(desk.everyone)",
    "a partial": "use(functools.partial(use, SESSIONS))",
    "a closure": "use(closure())",
    "a class": "use(Desk)",
    "self": "desk.remember('bob')",
    "an attribute of self": "desk.everyone()",
    "a result": "give('all')",
    "a shallow copy as a result": "give('copy')",
    "a deep copy as a result": "give('deep')",
    "its values as a result": "give('values')",
    "a part of a result": "give('inside')",
    "a tool's changes": "change('bob')",
    "a changed argument as a result": "change_and_give(SESSIONS)",
    "an exception's object": "fail()",
    "the run's result": "use(1); return SESSIONS",
    "a model's other argument": "chat([{'role': 'user', 'content': 'hi'}], SESSIONS)",
    "an inner agent": "vcr.track(lambda data: (use(1), data)[1])(SESSIONS)",
}


@pytest.fixture
def service(shell, monkeypatch):
    monkeypatch.setenv("TEAM_NOTE", "PRIVATE plans")
    shell.run(SERVICE)
    return shell


def handled(shell, body):
    shell.run(f"@vcr.track\ndef handle(user):\n    {body}")
    shell.run("handle('bob')", fails="fail()" in body)
    return vcr.last()


def is_private(file):
    data = file_bytes(file)
    in_base64 = (base64.b64encode(b"PRIVATE"[skip:])[:4] for skip in range(2))
    return b"PRIVATE" in data or any(part in data for part in in_base64) or b"gAWV" in data


@pytest.mark.parametrize("way", WAYS)
def test_no_way_leads_to_a_variable(service, way):
    trace = handled(service, WAYS[way])
    assert is_private(trace.save("whole"))
    assert not is_private(trace.save("calls", state=False))
    saved = vcr.load("calls.avcr")
    assert [step.name for step in saved] == [step.name for step in trace]
    assert (saved.status, saved.error, len(saved.to_df())) == (trace.status, trace.error, len(trace))
    assert dict(saved.state_at(0)) == dict(saved.state_at(len(saved))) == {}
    assert saved.state_at(0).frames == [] and saved.to_df("changes").empty


def test_the_calls_keep_what_is_their_own(service, capsys):
    body = """payload = {"to": "bob", "amount": 5}; use(payload); use([1, {"a": [2]}])
    order = lookup("992"); use(order)
    SESSIONS["bob"].append({"role": "user", "content": "where is my bag?", "name": "bob"})
    chat(SESSIONS["bob"]); use(SESSIONS["bob"]); return {"order": order}"""
    trace = handled(service, body)
    saved = vcr.load(trace.save("calls", state=False))
    assert [(step.input, step.output, step.preview) for step in saved] == [
        (step.input, step.output, step.preview) for step in trace
    ]
    assert saved.result == trace.result and not is_private("calls.avcr")
    assert capsys.readouterr().out.endswith("with 6 calls, and no variables.\n")


def test_it_says_from_which_calls_a_variable_was_taken(service, capsys):
    saved = vcr.load(handled(service, "use(Context('bob', SESSIONS))").save("calls", state=False))
    assert "also taken out of use." in capsys.readouterr().out
    assert saved[0].input["value"].user == "bob"
    assert repr(saved[0].input["value"].sessions) == "<live dict: left out with the state>"


def test_a_branch_brings_no_relative_old_value_stub_or_warning(service):
    trace = handled(service, "use(SESSIONS); use(ORDERS['993']['amount']); return use(2)")
    trace.fork(1, input={"value": "PRIVATE payment"}, allow=["use"], force=True)
    service.run("SESSIONS['alice-PRIVATE'].append('since')")
    with pytest.warns(vcr.VCRWarning):
        branch = trace.fork(
            0,
            state={"ORDERS['993']['item']": "PRIVATE too"},
            input={"value": {"nobody": []}},
            stubs={"other": "PRIVATE stub"},
            force=True,
        )
    assert branch.status == "blocked" and "PRIVATE" in str(branch.warnings)
    saved = vcr.load(branch.save("calls", state=False))
    assert not is_private("calls.avcr") and len(vcr.runs("calls.avcr")) == 1
    assert [edit.kind for edit in saved.edits] == [edit.kind for edit in branch.edits]
    assert (saved.blocked.name, saved.blocked.input["value"]) == ("use", {"nobody": []})


@pytest.mark.filterwarnings("ignore")
def test_a_blocked_or_diverged_run_quotes_no_variable(service):
    trace = handled(service, "use(1); use(SESSIONS)")
    blocked = trace.fork(1, input={"user": "eve"})
    service.run("@vcr.track\ndef handle(user):\n    use(next(iter(SESSIONS)))")
    diverged = trace.fork(1)
    for run, status in ((blocked, "blocked"), (diverged, "diverged")):
        saved = vcr.load(run.save("calls", state=False))
        assert saved.status == status and not is_private("calls.avcr")
        assert saved.blocked or saved.divergence


def test_files_and_the_cells_source_stay_out(service, capsys):
    Path("repo").mkdir()
    Path("repo/PRIVATE.txt").write_text("PRIVATE " * 50)
    service.run("%%record trace --files repo\nmine = 'PRIVATE'\nuse(1)")
    service["trace"].save("whole")
    assert "; 1 file." in capsys.readouterr().out
    assert not is_private(service["trace"].save("calls", state=False))


def test_such_a_file_refuses_to_run(service):
    saved = vcr.load(handled(service, "use(1)").save("calls", state=False), trust=True)
    again = vcr.load(saved.save("again"))
    for run in (saved.replay, lambda: saved.fork(0), saved.resume, lambda: again.fork(0)):
        with pytest.raises(vcr.VCRError, match=r"saved with state=False.*plain save"):
            run()
    assert len(vcr.runs()) == 1
    shown = vcr.load(saved.export("shown.avcr", mask=lambda text: text.replace("bob", "X")))
    assert shown[0].input == {"value": 1, "user": "X"}
    with pytest.raises(vcr.VCRError, match="True or False"):
        saved.save("x", state="no")


def test_a_real_agents_calls_read_as_before(shell, server, ledger):
    shell.run(refund_agent(server))
    shell.run(RECORD)
    trace = shell["trace"]
    trace.note("The limit is too high", step=2)
    saved = vcr.load(trace.save("calls", state=False))
    for part in ("input", "output", "messages", "text", "tool_calls", "usage", "role", "data"):
        assert [getattr(step, part) for step in saved] == [getattr(step, part) for step in trace], part
    assert saved.summary().cost_usd == trace.summary().cost_usd and saved.diff(trace).first is None
    assert "Refunded 120" in saved.export("page.html").read_text()
    assert (
        python("print(vcr.load('calls.avcr').notes[0].text)", AGENTVCR_STORE="other")
        == "The limit is too high"
    )


def test_a_plain_save_says_what_it_holds(service, capsys, recwarn):
    trace = handled(service, "use(len(SESSIONS) + len(LONG))")
    trace.fork(0, input={"value": 9}, allow=["use"])
    trace.save("whole")
    (line,) = capsys.readouterr().out.splitlines()
    assert (
        line.startswith("Saved whole.avcr (")
        and "with 1 call, and the variables LONG (800 B), SESSIONS (" in line
    )
    assert "environment variable" in line and "1 other run of its tree" in line and "state=False" in line
    assert "PRIVATE" not in line and not recwarn


def test_a_script_keeps_its_stdout_for_itself(folder):
    assert python("shop.browse(); vcr.last().save('run')") == ""
