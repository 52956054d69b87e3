"""Makes the samples that a format version lacks: `python -m tests.store.samples.make VERSION`.

Run it with a release that writes that version. The samples of a released version are never made again.
"""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import agentvcr_nb as vcr
from tests.notebooks import Shell
from tests.store.postgres_server import PASSWORD, Server, find_programs
from tests.store.samples import variety, warehouse

HERE = Path(__file__).parent
IDENTITY = b"the signing key of the samples.."
KEY = "the key of the encrypted samples"

SETUP = """
import dataclasses, datetime, decimal, json, random
import openai

client = openai.OpenAI(base_url=URL + "/v1", api_key="sk-sample-0123456789abcdefghij", max_retries=0)

@dataclasses.dataclass
class Policy:
    limit: int
    since: datetime.date
    fees: dict

policy = Policy(500, datetime.date(2024, 1, 31), {7: decimal.Decimal("0.10"), (0, 1): b"\\xff"})
db_password = "the-password-of-the-samples"

def lookup_order(order_id):
    return {"order_id": order_id, "amount": 120, "note": "The parcel never came. " * 6}

def issue_refund(order_id, amount, password):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order_id} {amount}\\n")
    return {"refunded": amount}

def run_agent(task):
    messages = [{"role": "user", "content": f"{task} (ticket {random.randrange(10**6)})"}]
    tools = [{"type": "function", "function": {"name": name}} for name in ("lookup_order", "issue_refund")]
    while True:
        system = {"role": "system", "content": f"You handle refunds. The limit is {policy.limit}."}
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=[system, *messages], tools=tools)
        said = reply.choices[0].message
        if not said.tool_calls:
            return said.content
        (call,) = said.tool_calls
        given = json.loads(call.function.arguments)
        paying = call.function.name == "issue_refund"
        result = issue_refund(**given, password=db_password) if paying else lookup_order(**given)
        messages.append(said.model_dump(exclude_none=True))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
"""


def install_identity(data_home):
    Path(data_home, "agentvcr").mkdir(parents=True)
    Path(data_home, "agentvcr", "identity").write_bytes(IDENTITY)


TEST = """
import pytest
import agentvcr_nb as vcr

@vcr.tool
def pay(amount, password):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\\n")
    return {"paid": amount}

@pytest.mark.agentvcr
def test_pays():
    assert pay(120, "the-password-of-the-samples") == {"paid": 120}
"""
RECORDING = Path("recordings", "test_sample", "test_pays.avcr")


def _refunds(shell):
    """A run, and a branch of it that paid another amount."""
    from agentvcr_nb.demo import ScriptedServer

    with ScriptedServer() as server:
        shell.run(f"URL = {server.url!r}\n{SETUP}")
        trace = shell.record('run_agent("Refund order 992")')
        branch = trace.fork(2, state={"policy.limit": 50}, allow=["issue_refund"])
    assert (trace.result, branch.result) == ("Refunded 120", "Refunded 50")
    return trace


def _copy_the_store(target):
    with contextlib.closing(sqlite3.connect(".agentvcr/runs.sqlite", isolation_level=None)) as store:
        store.execute("UPDATE runs SET owner = ''")
        target.unlink(missing_ok=True)
        store.execute("VACUUM INTO ?", [str(target)])


def _on_postgresql(shell, target):
    import psycopg

    server = Server(programs := find_programs())
    try:
        server.start()
        vcr.configure(store=(url := f"postgresql://vcr:{PASSWORD}@127.0.0.1:{server.port}/postgres"))
        _refunds(shell)
        with psycopg.connect(url) as connection:
            connection.execute("UPDATE agentvcr_runs SET owner = ''")
        dump = subprocess.check_output([programs / "pg_dump", "--inserts", "--no-owner", url], text=True)
    finally:
        server.remove()
    kept = (
        line for line in dump.splitlines() if line and not line.startswith(("--", "SET ", "SELECT ", "\\"))
    )
    target.write_text("\n".join(kept).replace(" public.", " ") + "\n")


def _as_a_test(target):
    Path("test_sample.py").write_text(TEST)
    subprocess.run([sys.executable, "-m", "pytest", "-q", "--agentvcr=record", "test_sample.py"], check=True)
    shutil.copyfile(RECORDING, target)


def _make(target):
    shell = Shell()
    if target.name.startswith("encrypted"):
        os.environ["AGENTVCR_KEY"] = KEY
    if target.name.endswith(".test.avcr"):
        _as_a_test(target)
    elif target.suffix == ".sql":
        _on_postgresql(shell, target)
    elif target.stem == "warehouse":
        warehouse.record(shell)
        _copy_the_store(target)
    elif target.stem == "variety":
        variety.record(shell)
        _copy_the_store(target)
        copy = shutil.copy(target, ".")
        target.with_suffix(".json").write_text(json.dumps(variety.everything(copy), indent=1) + "\n")
    else:
        _refunds(shell).save(target.with_suffix(".avcr"))
        _copy_the_store(target)


def main(version):
    (HERE / version).mkdir(exist_ok=True)
    names = [
        f"{kind}.{ending}" for kind in ("plain", "encrypted") for ending in ("sqlite", "sql", "test.avcr")
    ]
    names += ["variety.sqlite", "warehouse.sqlite"] if version != "1" else ["variety.sqlite"]
    for target in (HERE / version / name for name in names):
        if target.exists():
            continue
        with tempfile.TemporaryDirectory() as home:
            install_identity(Path(home, "data"))
            # The environment is recorded, so it has no path of this machine.
            Path(home, "tests").symlink_to(HERE.parents[1])
            environment = {"XDG_DATA_HOME": "data", "IPYTHONDIR": "data", "LOGNAME": "sample"}
            subprocess.run(
                [sys.executable, "-m", __spec__.name, version, target], cwd=home, env=environment, check=True
            )


if __name__ == "__main__":
    _make(Path(sys.argv[2])) if sys.argv[2:] else main(sys.argv[1])
