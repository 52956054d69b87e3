import json
import os
import shlex
import zipfile

import pytest

import agentvcr_nb as vcr
from tests.notebooks import KEY, REFUND_AGENT

REFUND = """
    import pytest
    from agent import run_agent

    @pytest.mark.agentvcr
    def test_refund():
        assert run_agent("Refund order 992") == "Refunded 120"
"""
FILE = "tests/recordings/test_agent/test_refund.avcr"


def test_a_recording_replays_for_a_colleague_with_no_key_no_call_and_no_refund(project, server):
    project.write("tests/test_agent.py", REFUND)
    project.write("conftest.py", "import agent")
    project.record(expect="1 passed", MY_PLANS="a holiday in Oslo")
    assert (server.calls, project.lines()) == (3, ["992 120"])

    colleague = project.colleague()
    colleague.pytest(expect="1 passed")
    assert (server.calls, colleague.lines()) == (3, [])
    assert not list(colleague.root.rglob(".agentvcr"))

    with zipfile.ZipFile(project.root / FILE) as file:
        stored = b"".join(map(file.read, file.namelist())).decode()
    assert "Refund order 992" in stored
    assert KEY not in stored and "Oslo" not in stored
    trace = vcr.load(project.root / FILE)
    assert list(trace.df["kind"]).count("tool_call") == 2
    assert dict(trace.state_at(1)) == {}
    with pytest.raises(vcr.VCRError, match="Run it with pytest"):
        trace.replay(trust=True)


def test_a_missing_recording_fails_with_the_command_that_makes_it(project, server):
    project.write("tests/test_agent.py", REFUND)
    output = project.pytest(expect="1 failed", OPENAI_API_KEY=KEY)
    assert f"No recording at {FILE}" in output
    assert (server.calls, project.lines()) == (0, [])
    command = next(line for line in output.splitlines() if line.startswith("  pytest "))
    project.pytest(*shlex.split(command)[1:], expect="1 passed", OPENAI_API_KEY=KEY)
    assert (project.root / FILE).exists()


def test_each_kind_of_change_fails_with_its_difference(project, server):
    project.write("tests/test_agent.py", REFUND)
    project.record(expect="1 passed")

    def fails(name, old, new):
        project.change(name, old, new)
        output = project.pytest(expect="1 failed")
        project.change(name, new, old)
        return output

    prompt = fails("agent.py", '"limit": 500', '"limit": 51')
    assert "messages[0]['content'] differs" in prompt
    assert "recorded: 'You handle refunds. The limit is 500.'" in prompt
    assert "now:      'You handle refunds. The limit is 51.'" in prompt
    assert "The code of run_agent has changed" in prompt
    tool = fails("agent.py", "(call.function.arguments)", "(call.function.arguments.replace('120', '900'))")
    assert "Step 3 (issue_refund): amount differs.\n  recorded: 120\n  now:      900" in tool
    assert "the run ended" in fails("tests/test_agent.py", 'run_agent("Refund order 992") ==', '"x" !=')
    more = fails("tests/test_agent.py", '== "Refunded 120"', '!= run_agent("order 7")')
    assert "no further call" in more
    own = fails("tests/test_agent.py", "Refunded 120", "Refunded 50")
    assert "assert 'Refunded 120' == 'Refunded 50'" in own and "agentvcr_nb" not in own
    assert (server.calls, project.lines()) == (3, ["992 120"])


def test_a_notebook_run_is_a_recording(project, server, shell):
    shell.run(f"URL, KEY = {server.url!r}, {KEY!r}\n{REFUND_AGENT}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", KEY)
        shell.run('%%record trace\nrun_agent("Refund order 992")')
    (project.root / "recordings").mkdir()
    shell["trace"].save(project.root / "recordings/refund.avcr")
    project.write("test_agent.py", REFUND.replace("mark.agentvcr", 'mark.agentvcr("refund")'))
    project.pytest(expect="1 passed")
    assert (server.calls, project.lines()) == (3, [])


STYLES = """
    import asyncio, unittest, pytest
    from agent import run_agent

    pytestmark = pytest.mark.agentvcr

    @pytest.fixture
    def anyio_backend():
        return "asyncio"

    @pytest.mark.anyio
    async def test_two_at_once():
        runs = (asyncio.to_thread(run_agent, f"Refund order {n}") for n in (1, 2))
        assert await asyncio.gather(*runs) == ["Refunded 120"] * 2

    class TestOrders:
        @pytest.mark.parametrize("task", ["order/3", "Order/3"])
        def test_one(self, task):
            assert run_agent(task) == "Refunded 120"

    class Old(unittest.TestCase):
        def test_one(self):
            self.assertEqual(run_agent("order 4"), "Refunded 120")

    class OldAsync(unittest.IsolatedAsyncioTestCase):
        async def test_one(self):
            self.assertEqual(run_agent("order 5"), "Refunded 120")
"""


def test_async_class_and_parametrized_tests_work_under_xdist(project, server):
    project.write("test_styles.py", STYLES)
    options = ("-p", "anyio.pytest_plugin", "-p", "xdist.plugin", "-n", "2")
    project.record(*options, expect="5 passed")
    assert len({file.name.lower() for file in project.root.rglob("*.avcr")}) == 5
    colleague = project.colleague()
    colleague.pytest(*options, expect="5 passed")
    assert (server.calls, colleague.lines()) == (18, [])


def test_it_works_with_pytest_asyncio(project, server):
    pytest.importorskip("pytest_asyncio")
    project.write("test_agent.py", REFUND.replace("def test", "async def test"))
    options = ("-p", "pytest_asyncio.plugin", "--asyncio-mode=auto")
    project.record(*options, expect="1 passed")
    project.pytest(*options, expect="1 passed")
    project.change("agent.py", '"limit": 500', '"limit": 50')
    assert "The limit is 50." in project.pytest(*options, expect="1 failed")
    assert (server.calls, project.lines()) == (3, ["992 120"])


def test_an_unmarked_test_gets_no_dummy_and_a_real_key_is_left_alone(project):
    others = """
    import os

    def test_unmarked():
        assert os.environ.get("OPENAI_API_KEY") == os.environ.get("EXPECTED")
    """
    project.write("test_agent.py", REFUND + others)
    project.record(expect="2 passed", EXPECTED=KEY)
    project.pytest(expect="2 passed")
    project.pytest(expect="2 passed", OPENAI_API_KEY=KEY + "2", EXPECTED=KEY + "2")


def test_a_project_that_does_not_use_it_is_left_alone(project, tmp_path):
    """Through the entry point of pyproject.toml, and with `-p` beside it."""
    import tomllib

    from tests.pytest_plugin.projects import CHECKOUT

    points = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
    project.write("site/plugin-1.dist-info/METADATA", "Name: plugin\nVersion: 1\n")
    listed = "".join(f"{name} = {module}\n" for name, module in points.items())
    project.write("site/plugin-1.dist-info/entry_points.txt", f"[pytest11]\n{listed}")
    project.write(
        "test_other.py",
        """
        import os, sys

        def test_other(request):
            assert request.config.getoption("agentvcr") == "replay"
            assert "OPENAI_API_KEY" not in os.environ
            assert "agentvcr_nb.pytest_plugin.tapes" not in sys.modules
        """,
    )
    path = os.pathsep.join([str(project.root / "site"), os.environ.get("PYTHONPATH", "")])
    installed = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}
    project.pytest(expect="1 passed", plugins=(), **installed)
    project.pytest(expect="1 passed", **installed)


def test_bad_markers_and_files_are_named(project):
    project.write("recordings/torn.avcr", json.dumps({"not": "a recording"}))
    project.write(
        "test_bad.py",
        """
        import pytest

        @pytest.mark.agentvcr(tool=["pay"])
        def test_typo(): raise SystemExit("ran")

        @pytest.mark.agentvcr(allow=5)
        def test_type(): raise SystemExit("ran")

        @pytest.mark.agentvcr("torn")
        def test_torn(): raise SystemExit("ran")
        """,
    )
    output = project.pytest(expect="3 failed")
    assert "has no tool=. Did you mean tools=?" in output
    assert "allow= takes a list of names, not 5" in output
    assert "torn.avcr is not a readable .avcr file" in output
    assert "SystemExit" not in output


def test_a_failed_test_is_recorded_and_a_skipped_one_keeps_its_recording(project, server):
    project.write("tests/test_agent.py", REFUND.replace("Refunded 120", "Refunded 50"))
    project.record(expect="1 failed")
    project.change("tests/test_agent.py", "Refunded 50", "Refunded 120")
    project.change("tests/test_agent.py", "    assert", "    pytest.skip(); assert")
    project.record(expect="1 skipped")
    project.change("tests/test_agent.py", "pytest.skip(); ", "")
    project.pytest(expect="1 passed")
    assert server.calls == 3
