"""Looks at the bytes. Each test has secrets of its own, since the process remembers those it has met."""

import base64
import json
import re
import uuid
from textwrap import dedent

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import KEY, refund_agent, stored_bytes
from tests.store.elsewhere import file_bytes, python, reopened

EXPORTS = ("jsonl", "csv", "html", "otlp.json", "chrome.json")
TOOLS = """
@vcr.tool
def send(text):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{text}\\n")
    return f"sent {text}"
"""


def fresh():
    return f"z{uuid.uuid4().hex}9"


def written(trace, folder):
    """The store, a file, and each export."""
    found = stored_bytes(folder) + file_bytes(trace.save("run"))
    return found + b"".join(trace.export(f"run.{ending}").read_bytes() for ending in EXPORTS)


def leaked(secrets, data):
    """Also half of one, and one inside base64."""
    for run in re.findall(rb"[A-Za-z0-9+/]{40,}", data):
        data += base64.b64decode(run[: len(run) // 4 * 4])
    return [s for s in secrets if s[:12].encode() in data or s[-12:].encode() in data]


def test_no_secret_is_written_wherever_it_turns_up(shell, server, folder, monkeypatch):
    secrets = env, variable, entry, source, url, local = [fresh() for _ in range(6)]
    monkeypatch.setenv("SHOP_API_TOKEN", env)
    shell.run(refund_agent(server) + TOOLS)
    shell.run(f"""
        import os, pandas
        db_password, config = {variable!r}, {{"client_secret": {entry!r}, "key": "plain", "max_tokens": 77}}
        table, blob = pandas.DataFrame({{"a": [db_password]}}, dtype=object), b"\\xff" + db_password.encode()
        @vcr.tool
        def fail(link):
            raise ValueError("no access with " + os.environ["SHOP_API_TOKEN"])
        def work():
            auth_token = {local!r}
            send(f"{{auth_token}} {{config}} {{len(table)}} {{len(blob)}}")
            run_agent("Refund order 992 " + db_password + os.environ["SHOP_API_TOKEN"])
    """)
    shell.run(f"%%record --quiet\napi_key = {source!r}\nwork()\nfail('ftp://me:{url}@host')", fails=True)
    trace = shell["trace"]
    data = written(trace, folder)
    assert (trace.status, leaked([*secrets, KEY], data)) == ("error", [])
    assert b"Refund order 992" in data
    assert leaked(secrets, trace.export("run.chat.jsonl").read_bytes()) == []
    config = trace.state_at(0)["config"]
    assert (config["key"], config["max_tokens"]) == ("plain", 77)
    assert trace.replay().status == "error"
    masked = trace.masked().set_index("name")
    assert {"SHOP_API_TOKEN", "db_password", "client_secret", "api_key", "auth_token"} <= set(masked.index)
    assert (masked.steps["auth_token"], masked.in_state["client_secret"]) == ([0], True)


@pytest.mark.parametrize("known", ["before", "after"])
def test_a_secret_that_a_stream_spells_out_is_not_written(shell, folder, known):
    secret = " ".join(fresh()[:12] for _ in range(3))
    with ScriptedServer(lambda messages: f"It is {secret}.") as server:
        shell.run(refund_agent(server) + TOOLS + f"\npassword = {secret!r}\n" * (known == "before"))
        trace = shell.record(f"""
            said = {"password and" * (known == "before")} ""
            chunks = client.chat.completions.create(model="m", messages=[], stream=True)
            said = "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
            password = said[6:-1]
        """)
    assert (shell["said"], leaked([secret], written(trace, folder))) == (f"It is {secret}.", [])
    assert reopened("trace").replay().status == "ok"


def test_a_secret_that_is_named_only_later_is_masked_in_the_earlier_steps(shell, folder, ledger):
    secret = fresh()
    shell.run(f"""{TOOLS}
import pandas
@vcr.tool
def fetch():
    it = {secret!r}
    return ["x" * 50 + it + "y" * 200, it, b"\\xfe" + it.encode(), pandas.Series([it], dtype=object)]
""")
    trace = shell.record(
        "got = fetch()\nsend(got[1])\nsend('x' * 55 + got[1])\npassword = got[1]\nsend('end')"
    )
    assert leaked([secret], stored_bytes(folder)) == []
    for run in (trace, reopened("trace")):
        assert run[1].input["text"].startswith("[secret:")
        assert (run.replay().status, run.fork(0, allow=["send"]).status) == ("ok", "ok")
    assert (len(ledger.lines), leaked([secret], written(trace, folder))) == (3, [])


def test_a_secret_met_after_the_run_is_masked_in_its_file_and_repeats_no_effect(shell, ledger, monkeypatch):
    secret = fresh()
    shell.run(TOOLS)
    trace = shell.record(f"send({secret!r})")
    monkeypatch.setenv("LATE_PASSWORD", secret)
    file = trace.save("run")
    assert leaked([secret], file_bytes(file)) == []
    assert [run.fork(0, allow=["send"]).status for run in (trace, vcr.load(file))] == ["ok", "ok"]
    assert ledger.lines == [secret]


def test_after_a_restart_the_tool_gets_the_secret_or_the_run_stops_and_names_it(folder, ledger):
    secret = fresh()
    agent = f"""import agentvcr_nb as vcr{TOOLS}
@vcr.tool
def log_in():
    return {{"session_token": open("token.txt").read()}}
@vcr.track
def work():
    return send(log_in()["session_token"])[:4]
"""
    (folder / "agent.py").write_text(agent)
    (folder / "token.txt").write_text(secret)
    python("import agent; agent.work()")
    printed = python(f"""
        trace = vcr.load("work")
        stopped = trace.fork(1, rerun=["send"])
        print(stopped.status, "secrets={{'session_token': ...}}" in str(stopped.blocked))
        print(trace.fork(1, rerun=["send"], secrets={{"session_token": {secret!r}}}).result)
    """)
    assert (printed.split(), ledger.lines) == (["blocked", "True", "sent"], [secret, secret])
    assert leaked([secret], stored_bytes(folder)) == []


def test_the_model_gets_the_real_text_in_a_fork(shell, folder):
    heard, secret = [], fresh()
    vcr.configure(mask=["email"])
    with ScriptedServer(lambda messages: heard.append(messages[-1]["content"]) or "ok") as server:
        shell.run(refund_agent(server) + f"password, who = {secret!r}, 'ann@example.com'")
        trace = shell.record("run_agent(f'{who} has {password}')")
        reopened(trace.id).fork(0, model="gpt-4o")
    assert heard == [f"ann@example.com has {secret}"] * 2
    assert leaked([secret, "ann@example.com"], written(trace, folder)) == []


def test_the_users_patterns_paths_and_exclusions_hold(shell, folder, ledger):
    street, other, excluded = fresh(), fresh(), fresh()
    vcr.configure(
        mask=["phone", "card"],
        secret_patterns=[r"PAT-\d{3}"],
        secret_paths=["customer['address']", "pin"],
        exclude=["notes"],
    )
    shell.run(f"""{TOOLS}
customer = {{"address": {{"lines": [{street!r}, "Zq5Qz"]}}, "name": "Ann"}}
shop, notes, pin = {{"address": {other!r}}}, [{excluded!r}], "W#7#W"
""")
    trace = shell.record("""
        send("PAT-123"), send("+44 20 7946 0958 pays with 4111 1111 1111 1111")
        send(customer["address"]["lines"][0] + str(len(notes) + len(shop) + len(pin)))
    """)
    hidden = [street, "Zq5Qz", "W#7#W", excluded, "PAT-123", "7946 0958", "4111 1111 1111"]
    assert leaked([*hidden, other], written(trace, folder)) == [other]
    assert trace.state_at(0)["customer"]["name"] == "Ann"
    assert (reopened("trace").fork(0, allow=["send"]).status, len(ledger.lines)) == ("ok", 3)


def test_the_hash_of_a_call_cannot_confirm_a_guess_at_what_is_masked_in_it(shell, folder):
    vcr.configure(mask=["card"])
    shell.run(TOOLS)
    trace = shell.record("send('4111 1111 1111 1111'), send('hello')")
    trace.fork(2)
    hashes = [entry.head.key.encode() for entry in trace._run.log.entries]
    assert [known in written(trace, folder) for known in hashes] == [False, True]


def test_an_export_masks_more_than_was_recorded_and_cannot_be_run(shell, server, ledger):
    shell.run(refund_agent(server) + "import datetime, pandas")
    trace = shell.record("""
        table = pandas.Series(["Annabel"], dtype=object)
        people = {"Annabel": [b"\\xffAnnabel", table, datetime.date(2020, 1, 2)]}
        run_agent("Refund order 992, please, as soon as you can, and write about it to Annabel")
    """)
    file = trace.export("shared.avcr", mask=lambda text: text.replace("Annabel", "X"))
    assert (leaked(["Annab"], file_bytes(file)), b"Annabel" in file_bytes(trace.save("run"))) == ([], True)
    shared = vcr.load(file)
    assert (shared.result, shared[0].messages[-1]["content"][-4:]) == ("Refunded 120", "to X")
    assert (list(shared.state_at(1)["people"]), shared.state_at(1)["people"]["X"][2].year) == (["X"], 2020)
    for run_it in (shared.replay, lambda: shared.fork(1, trust=True)):
        with pytest.raises(vcr.VCRError, match="exported with mask="):
            run_it()


def test_a_mask_that_destroys_every_text_leaves_a_file_that_opens(shell, server):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    shared = vcr.load(trace.export("shared.avcr", mask=lambda text: "#" * len(text)))
    assert (len(shared.df), shared.result, b"efund" in file_bytes("shared.avcr")) == (5, "#" * 12, False)
    assert shared.state_at(2).frames[0].function == "#" * 9
    with pytest.raises(vcr.VCRError, match="must return a string"):
        trace.export("other.avcr", mask=len)


def test_a_saved_notebook_has_no_secret(folder, server, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    secret = fresh()
    monkeypatch.setenv("SHOP_PASSWORD", secret)
    cells = [
        "%load_ext agentvcr_nb\nimport os, agentvcr_nb as vcr" + TOOLS,
        "%%record\nsend('marker ' + os.environ['SHOP_PASSWORD']);",
        "branch = trace.fork(0, input={'text': os.environ['SHOP_PASSWORD']})\nbranch",
        "display(trace, trace.df, trace.diff(branch), branch.edits, branch.blocked, trace.state_at(1).env)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(dedent(cell)) for cell in cells])
    NotebookClient(notebook, store_widget_state=True, startup_timeout=120).execute()
    saved = json.dumps(notebook).encode()
    assert notebook.metadata.widgets and b"marker [secret:" in saved
    assert leaked([secret], saved) == []


def test_a_wide_pattern_spoils_no_date_and_no_array(shell):
    vcr.configure(secret_patterns=[r"\d{3}"])
    shell.run(
        f"{TOOLS}\nimport datetime, numpy\nday, flags = datetime.date(2024, 5, 6), numpy.full(90, 211, 'u1')"
    )
    shell.run(
        "flags[1::3], flags[2::3] = 77, 52  # these bytes are 0000 in base64\nflags = numpy.tile(flags, 2)"
    )
    trace = shell.record("send(day.month), len(flags)")
    state = trace.state_at(0)
    assert state["day"].startswith("[secret:") and (state["flags"] == shell["flags"]).all()
    assert (trace.replay().status, shell["day"].year) == ("ok", 2024)


@pytest.mark.filterwarnings("ignore:send was served")
def test_a_branch_that_is_masked_again_keeps_its_edits_stubs_draws_and_errors(shell, folder):
    secret = fresh()
    shell.run(f"""{TOOLS}
import enum, random, uuid
Mood, seen = enum.Enum("Mood", "CALM"), []
@vcr.tool
def fail(text):
    seen.append([text, Mood.CALM, uuid.uuid4()])
    raise KeyError(text)
def work():
    text = send(random.random())
    try:
        fail(text)
    except KeyError:
        api_key = send(len(text))[5:]
        return send("end") and len(api_key)
""")
    trace = shell.record("work()")
    stubs = {"send": "sent " + secret}
    branch = trace.fork(0, output=f"now {secret}", stubs=stubs, allow=["fail"], rerun=["fail"])
    again = reopened(branch.id).replay()
    assert (again.status, again.result) == ("ok", len(secret))
    assert leaked([secret], stored_bytes(folder)) == []
    assert "secret:" in vcr.load(branch.export("shared.avcr", mask=str))[1].error
