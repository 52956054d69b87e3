"""The manual's examples and the notebooks run, and its links lead somewhere."""

import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.files import coding
from tests.files.coding import needs_a_sandbox
from tests.notebooks import KEY, refund_agent
from tests.pytest_plugin.projects import AGENT, Project

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_cells(name):
    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


RECORDED = "%%record trace --quiet\nrun_agent('Refund order 992')"
OPENAI = "import os, openai\nos.environ.update(OPENAI_API_KEY='unused', OPENAI_BASE_URL=str(client.base_url))"
EVENT = """open('agent.jsonl', 'w').write('{"kind": "tool_call", "ts": 1700000000, "user": "u7"}')"""
CLUSTER = """
import distributed
variants = {"limit": {"state": {"policy['limit']": 50}}}
cluster = distributed.LocalCluster(n_workers=1, dashboard_address=None, host="127.0.0.1")
address = cluster.scheduler_address
open("my_agent.py", "w").close()
"""
HTTP_AGENT = """
import http.server, threading, urllib.request

class Refunds(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        sent.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"id": "re_0", "amount": 120}')
    def log_message(self, *arguments): ...

sent, stripe = [], http.server.HTTPServer(("127.0.0.1", 0), Refunds)
threading.Thread(target=stripe.serve_forever, daemon=True).start()
STRIPE = f"127.0.0.1:{stripe.server_port}"

def call(path, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"http://{STRIPE}/v1/{path}", data, {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))

def refund_over_http():
    client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "Refund order 992"}])
    call("orders/992")
    return call("refunds", {"amount": call("charges/992")["amount"] - int(Path("fee.txt").read_text())})

Path("fee.txt").write_text("0")
"""
SERVICE = """
import os, subprocess, sys, types
vcr.configure(propagate=True)
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
Path("worker.py").write_text("import agentvcr_nb as vcr\\n@vcr.track\\ndef work(): return 1\\nwork()")
request = types.SimpleNamespace(headers={})

@vcr.track
def handle(request):
    return "handled"
"""
# Page -> the cells that its examples take for granted, and an expression with its value after them.
PAGES_WITH_EXAMPLES = {
    "README.md": ([], "done.result, LEDGER.read_text().count('refunded')", ("Refunded 50", 2)),
    "docs/recording.md": ([], "LEDGER.read_text().splitlines()[-1]", "refunded 100 for order 993"),
    "docs/forking.md": ([], "LEDGER.read_text().count('refunded')", 2),
    "docs/cli.md": ([RECORDED.replace("trace", "refunds")], "branch.result", "Refunded 50"),
    "docs/experiments.md": (
        ["MODEL = 'gpt-4o-mini'  # max_cost needs a price", RECORDED, OPENAI, CLUSTER],
        "sweep.df.pass_rate.tolist(), LEDGER.read_text().count('refunded')",
        ([0.0, 1.0, 0.0], 1),
    ),
    "docs/sets.md": (
        [],
        "tested.summary.repaired.tolist(), branch.result, LEDGER.read_text().count('refunded')",
        ([0, 3], "Refunded 50", 3),
    ),
    "docs/runs.md": (
        [],
        "list(runs.user), vcr.load('lower limit').result, len(vcr.load('bob.avcr').notes)",
        (["alice", "bob"], "Refunded 50", 1),
    ),
    "docs/playground.md": ([RECORDED], "again.after.tool_calls[0]['arguments']['amount']", 50),
    "docs/formats.md": (
        [RECORDED, OPENAI, "trace.export('production.json')", EVENT],
        "incident.result, len(trace), LEDGER.read_text().count('refunded')",
        ("Refunded 120", 1, 1),
    ),
    "docs/safety.md": ([RECORDED], "len(vcr.load('shared.avcr'))", 5),
    "docs/timeline.md": ([RECORDED], "timeline.step, timeline.run.id == trace.id", (3, True)),
}


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(kernel, *cells):
    for cell in cells:
        kernel.run(cell)


@pytest.fixture
def quick_start(kernel):
    """A kernel that has the quick start's agent."""
    run(kernel, *code_cells("quickstart.ipynb")[:2])
    return kernel


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES)
def test_the_examples_run_on_the_quick_starts_agent(quick_start, page):
    given, expression, value = PAGES_WITH_EXAMPLES[page]
    run(quick_start, *given, *examples(page))
    assert quick_start.value(expression) == value


def test_the_examples_of_providers_edit_a_model_call_and_a_request(quick_start):
    model, requests, local = examples("docs/providers.md")
    run(quick_start, RECORDED, model, local, HTTP_AGENT, "%%record trace --quiet\nrefund_over_http()")
    edit, answer, stub, allow = requests.replace("api.stripe.com", "127.0.0.1").splitlines()

    def result(line):
        quick_start.run(f"branch = {line}")
        return quick_start.value("branch.result")

    assert result(edit) == result(allow) == {"id": "re_0", "amount": 120}
    assert result(answer) == {"id": "re_1"}
    quick_start.run("Path('fee.txt').write_text('5')")
    assert result(stub) == {"amount": 115}
    assert quick_start.value("sent") == [{"amount": 120}, {"amount": 50}]


@needs_a_sandbox
def test_the_examples_of_files_mend_the_edit_and_leave_the_folder_alone(kernel, folder):
    repo = coding.make_repository(folder)
    run(kernel, coding.AGENT, *examples("docs/files.md"))
    assert (kernel.value("mended.result"), (repo / "calc.py").read_text()) == ("5", coding.BAD)
    assert "b + a" in (folder / "fixed/repo/calc.py").read_text()


def test_the_examples_of_storage_join_a_worker_and_keep_a_pinned_run(quick_start):
    processes, pruning = examples("docs/storage.md")
    run(quick_start, RECORDED, SERVICE, processes, "%%record trace --quiet\nstart_worker('a job')")
    assert quick_start.value("[step.name for step in trace.joined()]") == ["start_worker", "work"]
    run(quick_start, pruning, "vcr.prune(keep=0)")
    assert quick_start.value("len(vcr.load(trace.id))") == 1


def test_the_examples_of_testing_pass_with_no_call_and_no_effect(kernel, server, folder):
    marked, save, named = examples("docs/testing.md")
    project = Project(folder, MODEL_URL=server.url)
    project.write("agent.py", AGENT.replace("500", "50"))
    project.write("tests/test_agent.py", marked)
    project.record("tests/test_agent.py", expect="1 passed")
    kernel.restart(OPENAI_API_KEY=KEY)
    run(kernel, refund_agent(server).replace("500", "50"), RECORDED.replace("trace", "fixed"), save)
    calls, paid = server.calls, project.lines()
    project.pytest(expect="1 passed")
    body = marked.rstrip().rpartition("\n")[2]
    project.write("tests/test_agent.py", marked.partition("@")[0] + named.replace(" ...", f"\n{body}"))
    shutil.rmtree(folder / "tests" / "recordings" / "test_agent")
    project.pytest(expect="1 passed")
    assert (server.calls, project.lines()) == (calls, paid)


def test_the_quick_start_pays_each_refund_once(folder):
    notebook = nbformat.read(shutil.copy(ROOT / "notebooks" / "quickstart.ipynb", folder), 4)
    notebook.cells.append(nbformat.v4.new_code_cell(notebook.cells[-3].source))
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    printed = "".join(output.text for output in notebook.cells[-1].outputs)
    assert printed == "Refunded 50\nrefunded 120 for order 992\nrefunded 50 for order 992\n\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / target if target else page
        assert found.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", found.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_is_what_the_docstrings_say():
    written = "\n".join(runpy.run_path(str(ROOT / "docs" / "reference.py"))["entries"]())
    assert (ROOT / "docs" / "reference.md").read_text() == written, "Run: python docs/reference.py"


# local_model.ipynb needs a real model, and has a test of its own.
@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in (ROOT / "notebooks").glob("*.ipynb")} - {"quickstart", "local_model"}),
)
def test_a_notebook_runs(folder, name):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
