"""The plugin of docs/plugins.md, built from the page's own examples and installed with pip."""

import json
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.notebooks import Kernel

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs" / "plugins.md").read_text()
MODULE = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
(PROJECT,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)

SETUP = """
import acme

seen = []

def look_up(order):
    seen.append(order)
    return {{"owed": 120}}

session = acme.Session({url!r}, [acme.Skill("find", look_up), acme.Skill("pay", file="ledger.txt")])
"""
RECORD = "%%record trace --quiet\nsession.ask('Refund order 992')"
STEPS = [
    ("llm_call", "acme.think"),
    ("tool_call", "find"),
    ("llm_call", "acme.think"),
    ("tool_call", "pay"),
    ("llm_call", "acme.think"),
]


class Thinking(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        last, says, uses = request["turns"][-1], "", []
        if request["brief"] == "Refuse.":
            says = "No."
        elif last["who"] == "user":
            uses = [{"skill": "find", "with": {"order": "992"}}]
        elif "owed" in (result := json.loads(last["says"])):
            uses = [{"skill": "pay", "with": {"amount": result["owed"]}}]
        else:
            says = f"Paid {result['amount']}"
        body = json.dumps({"says": says, "uses": uses, "tokens": 7}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Thinking) as listening:
        listening.calls, listening.url = 0, f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening
        listening.shutdown()


def with_the_library(folder):
    (target := folder / "site-packages").mkdir()
    shutil.copy(HERE / "acme.py", target)
    return target


def installed(folder, module, project=PROJECT):
    target, source = with_the_library(folder), folder / "source"
    source.mkdir()
    (source / "pyproject.toml").write_text(project)
    (source / "acme_vcr.py").write_text(module)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source]
    subprocess.run(pip, check=True)
    return target


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("plugin"), MODULE)


@pytest.fixture
def start(folder, server):
    kernels = []

    def started(target):
        kernels.append(Kernel(folder, PYTHONPATH=str(target)))
        kernels[-1].run(SETUP.format(url=server.url))
        return kernels[-1]

    yield started
    for kernel in kernels:
        kernel.close()


def test_an_installed_plugin_records_replays_and_forks_its_library(start, plugin, server, ledger):
    kernel = start(plugin)
    assert not kernel.value("'acme_vcr' in __import__('sys').modules")
    kernel.run(RECORD)
    assert kernel.value("[(step.kind, step.name) for step in trace], trace.warnings") == (STEPS, [])
    assert kernel.value("trace[4].text, trace[4].usage.output_tokens") == ("Paid 120", 7)
    assert kernel.value("trace[4].model, trace[4].messages[0]['content']") == ("acme-1", "Refund order 992")
    assert not kernel.value("hasattr(acme.Skill.use, '__wrapped__')")

    assert kernel.value("trace.replay().result, trace.replay().state_at(2)['seen']") == ("Paid 120", ["992"])
    assert kernel.value("trace.fork(4, output='Done.').result") == "Done."
    assert (server.calls, ledger.lines) == (3, ["120"])
    assert kernel.value("trace.fork(0, system='Refuse.').result") == "No."

    kernel.restart()
    kernel.run(SETUP.format(url=server.url))
    kernel.run("branch = vcr.load('trace').fork(1, output={'owed': 40})")
    assert kernel.value("branch.blocked.name, branch.blocked.input") == ("pay", {"amount": 40})
    assert kernel.value("[branch.resume(allow=['pay']).result for _ in range(2)]") == ["Paid 40"] * 2
    assert ledger.lines == ["120", "40"]


def test_its_file_format_is_written_and_read_in_a_new_process(start, plugin):
    kernel = start(plugin)
    kernel.run(RECORD)
    kernel.run("trace.export('run.acme.json')")
    kernel.restart()
    assert kernel.value("vcr.load('run.acme.json')[-1].text") == "Paid 120"


def test_only_the_registered_attributes_are_rewound(start, plugin):
    kernel = start(plugin)
    kernel.run(RECORD)
    assert kernel.value("list(trace.state_at(2)['session'].parts), trace.replay().status") == (
        ["turns"],
        "ok",
    )
    assert kernel.value("len(session.turns), session.requests_made") == (6, 6)


def test_the_workers_of_a_sweep_have_the_plugin(start, plugin, server, ledger):
    kernel = start(plugin)
    kernel.run(RECORD)
    kernel.run(
        f"swept = trace.sweep(4, n=2, workers=2, setup={SETUP.format(url=server.url)!r}, "
        "check=lambda fork: fork.result == 'Paid 120')"
    )
    assert kernel.value("swept.df.pass_rate.tolist()") == [1.0]
    assert (server.calls, ledger.lines) == (5, ["120"])


def test_the_same_calls_work_in_a_cell_and_without_them_the_library_is_unknown(start, folder):
    kernel = start(with_the_library(folder))
    kernel.run(RECORD)
    assert kernel.value("[step.kind for step in trace]") == ["http_call"] * 3
    kernel.run(MODULE)
    kernel.run(MODULE)
    kernel.run(RECORD)
    assert kernel.value("[(step.kind, step.name) for step in trace]") == STEPS


def test_a_plugin_that_cannot_be_loaded_is_one_warning(start, folder):
    project = PROJECT.replace('acme = "acme_vcr"', 'acme = "acme_vcr:register"')
    kernel = start(installed(folder, "def register():\n    raise KeyError('too old')\n", project))
    told = [kernel.run(RECORD).stderr for _ in range(2)]
    assert "The plugin acme (acme_vcr:register) could not be loaded" in told[0] and "too old" in told[0]
    assert "The plugin" not in told[1] and kernel.value("trace.result") == "Paid 120"


def test_an_adapter_that_no_longer_fits_warns_a_recording_and_stops_a_fork(start, plugin, ledger):
    kernel = start(plugin)
    kernel.run(RECORD)
    kernel.run("del session.skills['pay'].name")
    assert kernel.value("trace.fork(1, output={'owed': 40}).status") == "error"
    assert ledger.lines == ["120"]
    kernel.restart(AGENTVCR_DEBUG="")
    kernel.run("import acme\nskill = acme.Skill('pay', file='ledger.txt')\ndel skill.name")
    kernel.run("%%record trace --quiet\nskill.use({'amount': 5})")
    assert kernel.value("trace.result") == {"amount": 5}
    assert "A call of a skill could not be recorded" in kernel.value("trace.warnings")[0]
