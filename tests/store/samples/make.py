"""Makes the samples of the current format version: `python -m tests.store.samples.make`.

Those of a released version are never made again: they are what later versions must go on reading.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from agentvcr_nb.store.database import FORMAT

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


def _record(target):
    """A run, and a branch of it that paid another amount."""
    import agentvcr_nb as vcr
    from agentvcr_nb.demo import ScriptedServer
    from agentvcr_nb.secrets.key import user_key
    from agentvcr_nb.store import locate
    from tests.notebooks import Shell

    with ScriptedServer() as server:
        shell = Shell()
        shell.run(f"URL = {server.url!r}\n{SETUP}")
        assert user_key() == IDENTITY
        os.environ.clear()
        os.environ["LOGNAME"] = "sample"
        vcr.configure(key=KEY if target.name == "encrypted" else None)
        trace = shell.record('run_agent("Refund order 992")')
        branch = trace.fork(2, state={"policy.limit": 50}, allow=["issue_refund"])
    assert (trace.result, branch.result) == ("Refunded 120", "Refunded 50")
    trace.save(target.with_suffix(".avcr"))
    database = locate.open_store().database
    database.query("UPDATE runs SET owner = ''")
    database.tidy(thorough=True)
    database.close()
    shutil.copyfile(database.file, target.with_suffix(".sqlite"))


def main():
    (HERE / str(FORMAT)).mkdir(exist_ok=True)
    for name in ("plain", "encrypted"):
        with tempfile.TemporaryDirectory() as home:
            install_identity(home)
            environment = {"XDG_DATA_HOME": home, "IPYTHONDIR": home, "PYTHONPATH": str(HERE.parents[2])}
            command = [sys.executable, "-m", __spec__.name, HERE / str(FORMAT) / name]
            subprocess.run(command, cwd=home, env=environment, check=True)


if __name__ == "__main__":
    _record(Path(sys.argv[1])) if sys.argv[1:] else main()
