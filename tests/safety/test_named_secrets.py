"""All that lies under the name of a secret stays off the disk, and ordinary data costs no fork."""

import json
import uuid

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.session import session
from tests.notebooks import refund_agent, stored_bytes
from tests.safety.test_secrets_at_rest import leaked, written

SETUP = """
import collections, dataclasses, json, types, numpy, pandas, pyarrow, pydantic
Login = collections.namedtuple("Login", "user password")
class Text(str): pass
class Account(pydantic.BaseModel):
    username: str
    stripe: str
def read(name):
    return json.load(open("values.json"))[name]
@vcr.llm
def ask(prompt):
    return f"about {prompt}"
@vcr.tool
def use(given):
    with open("ledger.txt", "a") as ledger:
        ledger.write("used\\n")
    return given
"""
HOLDERS = [
    "{'api_keys': [[V]]}",
    "{'api_keys': {V}}",
    "{'secrets': {'prod': {'stripe': (V, 1)}}}",
    "{'credentials': types.SimpleNamespace(stripe=V)}",
    "{'credentials': Account(username='ann', stripe=V)}",
    "{'passwords': {7: collections.deque([V])}}",
    "{'token': pydantic.SecretStr(V), 'x': pydantic.SecretBytes(V.encode())}",
    "{'password': V.encode()}",
    "{'password': b'\\xff' + V.encode()}",
    "{'password': bytearray(V.encode())}",
    "{'password': Text(V)}",
    "{'auth': ('ann', V)}",
    "Login('ann', V)",
    "[('Accept', '*/*'), ('X-Api-Key', V)]",
    "[(b'authorization', b'Bearer ' + V.encode())]",
    "{b'password': V}",
    "[{'name': 'DB_PASSWORD', 'value': V}]",
    "['psql', '--password', V, '-q']",
    "pandas.DataFrame({'user': ['ann'], 'password': [V]})",
    "pandas.DataFrame({'API Key': [V]}, dtype=object)",
    "pandas.DataFrame({'setting': ['host', 'db_password'], 'value': ['db', V]})",
    "pandas.DataFrame({'login': [{'password': V}]})",
    "pandas.Series({'user': 'ann', 'password': V})",
    "pyarrow.table({'password': [V]})",
    "{'passwords': numpy.array([V])}",
    "'Server=db;Uid=ann;Pwd=' + V + ';'",
]


def random_secret(length):
    return f"Z{uuid.uuid4().hex}"[: length - 2] + "7q"


def keep_values(folder, **values):
    (folder / "values.json").write_text(json.dumps(values))


def restart(shell, setup):
    """Only the disk, and the cells that are run again, know anything now."""
    session.reset()
    shell.run("%reset -f in\n%reset -f\nimport agentvcr_nb as vcr")
    shell.run(SETUP + setup)


@pytest.mark.parametrize("length", [7, 24])
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_held_secret_stays_off_the_disk_and_the_run_forks_after_a_restart(
    shell, folder, ledger, holder, length
):
    secret = random_secret(length)
    keep_values(folder, secret=secret)
    setup = f"config = (lambda V: {holder})(read('secret'))"
    shell.run(SETUP + setup)
    trace = shell.record("got = use(config)\nask(1)\nrepr(got) == repr(config)")
    data = written(trace, folder)
    assert leaked([secret], data + data.replace(b"\\u0000", b"").replace(b"\0", b"")) == []
    restart(shell, setup)
    branch = vcr.load(trace.id).fork(0, allow=["use"])
    assert (branch.status, branch.result, branch.warnings, ledger.lines) == ("ok", True, [], ["used"])


def test_a_password_of_digits_is_masked_and_stays_a_number(shell, folder):
    keep_values(folder, secret=73914628)
    setup = "config = {'password': read('secret'), 'limit': 1}"
    shell.run(SETUP + setup)
    trace = shell.record("use(config)['password'] % 10")
    assert leaked(["73914628", hex(73914628)], written(trace, folder)) == []
    restart(shell, setup)
    assert vcr.load(trace.id).replay().result == 8


def test_a_table_with_many_passwords_stays_off_the_disk(shell, folder):
    secrets = [random_secret(12) for _ in range(1000)]
    keep_values(folder, secrets=secrets)
    setup = "users = pandas.DataFrame({'password': read('secrets')})"
    shell.run(SETUP + setup)
    trace = shell.record("use(users.password[900]) == users.password[900]")
    assert leaked(secrets, stored_bytes(folder)) == []
    restart(shell, setup)
    assert vcr.load(trace.id).fork(1).result is True


def test_what_a_tool_puts_under_a_secrets_name_is_masked(shell, folder):
    values = {name: random_secret(7) for name in "abc"}
    keep_values(folder, **values)
    shell.run(f"""{SETUP}
config, password = {{"api_keys": [], "credentials": {{}}}}, ""
@vcr.tool
def rotate():
    global password
    password, config["credentials"]["stripe"] = read("a"), read("b")
    config["api_keys"].append(read("c"))
""")
    trace = shell.record("rotate(), ask(1), password == read('a'), config['api_keys'] == [read('c')]")
    assert leaked(values.values(), written(trace, folder)) == []
    assert trace.replay().result[2:] == (True, True)


def test_a_list_that_also_has_an_ordinary_name_is_masked(shell, folder):
    keep_values(folder, secret=(secret := random_secret(24)))
    shell.run(f"{SETUP}\nall_of_them = [read('secret')]\nconfig = {{'a': {{'api_keys': all_of_them}}}}")
    assert leaked([secret], written(shell.record("ask(len(all_of_them) + len(config))"), folder)) == []


@pytest.mark.parametrize(
    "path", ["config['credentials']['stripe']", "config['auth'][1]", "config['api_keys'][0]"]
)
def test_an_edit_under_a_secrets_name_lands_and_is_masked(shell, folder, path):
    old, new = random_secret(7), random_secret(7)
    keep_values(folder, old=old)
    shell.run(f"""{SETUP}
config = {{"credentials": {{"stripe": read("old")}}, "auth": ["ann", read("old")], "api_keys": [read("old")]}}
""")
    trace = shell.record(f"ask(1)\nask(2)\n{path} == read('old')")
    branch = trace.fork(1, state={path: new})
    assert (branch.status, branch.result, leaked([old, new], written(branch, folder))) == ("ok", False, [])


def test_a_request_is_masked_at_any_depth_but_its_schemas_are_not(shell, folder):
    keep_values(folder, secret=(secret := random_secret(7)))
    with ScriptedServer(lambda messages: "ok") as server:
        shell.run(refund_agent(server) + SETUP)
        trace = shell.record("""
            field = {"type": "string", "description": "Whose", "enum": ["first", "second"]}
            tool = {"name": "log_in", "parameters": {"type": "object", "properties": {"password": field}}}
            client.chat.completions.create(
                model="m",
                messages=[{"role": "user", "content": "hello"}],
                tools=[{"type": "function", "function": tool}],
                extra_body={"sources": [{"credentials": {"search": read("secret")}}]},
            ).model
        """)
        assert trace.fork(0).status == "ok"
    assert leaked([secret], written(trace, folder)) == []
    assert trace[0].input["tools"][0]["function"]["parameters"]["properties"]["password"] == shell["field"]


ORDINARY = [
    {"authorization": "pending review"},
    {"prior_authorization": {"id": "PA9f8e7d6c5b4a3210", "status": "approved"}},
    {"blob_storage_key": "uploads/3f2a9c1e-5b2d-4046-8f2a-9c1e5b2d8046/avatar"},
    {"output_key": "Q1_Summary_2024_final.xlsx"},
    {"feature_key": "new-checkout-flow-2024"},
    {"private_key": "/etc/ssl/shop.pem", "session_token": "expired"},
    {"NextForwardToken": "f/3a9c1e5b2d80463f2a9c1e", "resume_token": "8263F2A9C1E5B2D80463F2A9"},
    {"credentials": ["MD", "PhD"], "cookies": ["chocolate chip"], "tokens": ["Hello", " world"]},
    {"columns": ["password", "email"]},
]


@pytest.mark.parametrize("data", ORDINARY, ids=lambda data: next(iter(data)))
def test_ordinary_data_costs_no_fork(shell, folder, data):
    keep_values(folder, data=data)
    setup = "@vcr.tool(safe=True)\ndef fetch():\n    return read('data')"
    shell.run(SETUP + setup)
    trace = shell.record("ask(json.dumps(fetch())), ask(fetch())")
    assert trace[0].output == data
    restart(shell, setup)
    assert vcr.load(trace.id).fork(3).status == "ok"


def test_masking_a_word_a_user_or_a_host_spoils_no_other_run(shell, folder, monkeypatch):
    told = "sunshine and moonlight for svc_report01 at db01.example.com, by lighthouse"
    monkeypatch.setenv("SHOP_PASSWORD", "moonlight")
    keep_values(
        folder,
        config={
            "password": "sunshine",
            "credentials": {"user": "svc_report01", "host": "db01.example.com", "stripe": "lighthouse"},
        },
    )
    shell.run(SETUP + "import os\nconfig = read('config')")
    first = shell.record("use(f\"I know {config['password']}\"), use(os.environ['SHOP_PASSWORD'])")
    words = ["sunshine", "moonlight", "svc_report01", "db01.example.com", "lighthouse"]
    assert leaked(words, written(first, folder)) == []
    other = shell.record(f"ask({told!r})")
    assert vcr.load(other.save("other"))[0].output == f"about {told}"
    monkeypatch.delenv("SHOP_PASSWORD")
    restart(shell, "")
    assert vcr.load(other.id).replay().status == "ok"


def test_a_secret_is_found_again_in_a_variable_that_the_run_never_named(shell, folder):
    keep_values(folder, secret=random_secret(24))
    setup = """
vault = {"entries": [types.SimpleNamespace(text=read("secret"))]}
@vcr.tool(safe=True)
def log_in():
    return {"credentials": {"stripe": read("secret")}}
"""
    shell.run(SETUP + setup)
    trace = shell.record("log_in()['credentials']['stripe'] == read('secret')")
    restart(shell, setup)
    assert vcr.load(trace.id).fork(1).result is True
    restart(shell, setup.replace("vault = ", "_unused = lambda: "))
    assert vcr.load(trace.id).fork(1).blocked.reason == "secret"


def test_the_hash_of_a_call_cannot_confirm_a_guess_at_a_nested_secret(shell, folder):
    shell.run(SETUP + "config = {'credentials': {'stripe': 'abc'}}")
    trace = shell.record("use(config)")
    assert trace._run.log.entries[0].head.key.encode() not in written(trace, folder)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "jsonpickle", "html"])
def test_a_nested_secret_of_an_imported_log_is_masked_in_an_export(folder, suffix):
    secret = random_secret(24)
    arguments = {"credentials": {"stripe": [secret]}}
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps(arguments)}}
    messages = [
        {"role": "user", "content": "Pay"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"paid with {secret}"},
    ]
    (folder / "chat.json").write_text(json.dumps(messages))
    vcr.load("chat.json").export(f"out.{suffix}")
    assert leaked([secret], (folder / f"out.{suffix}").read_bytes()) == []
