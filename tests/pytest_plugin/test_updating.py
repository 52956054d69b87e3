"""`--agentvcr=update`."""

import shlex
import zipfile

import agentvcr_nb as vcr
from tests.notebooks import KEY
from tests.pytest_plugin.test_files import TEST as WITH_FILES
from tests.pytest_plugin.test_replaying import FILE, REFUND

SHOP = """
    import os, openai, pytest
    import agentvcr_nb as vcr

    client = openai.OpenAI(base_url=os.environ["MODEL_URL"] + "/v1", max_retries=0)

    def ask(text):
        client.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": text}])

    @vcr.tool
    def pay(amount, folder, key):
        with open("ledger.txt", "a") as ledger:
            ledger.write(f"{amount}\\n")
        return f"{folder}/receipt", key

    @vcr.tool(safe=True)
    def look(path, key):
        return "seen"

    @pytest.mark.agentvcr("shop")
    def test_shop(tmp_path):
        key = os.environ["OPENAI_API_KEY"]
        ask("first")
        ask("second")
        receipt, echoed = pay(10, str(tmp_path), key)
        assert (receipt, echoed) == (f"{tmp_path}/receipt", key)
        assert look(receipt, echoed) == "seen"
        ask("third")
"""


def update(project, *arguments, key=KEY, **options):
    return project.pytest("--agentvcr=update", *arguments, OPENAI_API_KEY=key, **options)


def commands(output):
    """In CI, pytest says each failure in full again in its summary."""
    lines = output.partition("short test summary info")[0].splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("  pytest ")]


def size(file):
    with zipfile.ZipFile(file) as archive:
        return sum(member.file_size for member in archive.infolist())


def test_a_prompt_edit_costs_model_calls_and_no_second_refund(project, server):
    project.write("tests/test_agent.py", REFUND)
    project.record(expect="1 passed")
    file = project.root / FILE
    before = file.read_bytes()
    assert "Recordings: 1 unchanged" in project.pytest("--agentvcr=update", expect="1 passed")
    assert (file.read_bytes(), server.calls) == (before, 3)

    project.change("agent.py", "You handle refunds.", "You handle refunds kindly.")
    command = commands(project.pytest(expect="1 failed"))[0]
    output = project.pytest(*command, "-p", "xdist.plugin", "-n", "1", expect="1 passed", OPENAI_API_KEY=KEY)
    assert "test_refund: updated\n  2 served, 3 model calls and 0 other calls made\n" in output
    assert (
        "  - system: You handle refunds. The limit is 500.\n  + system: You handle refunds kindly." in output
    )
    assert (server.calls, project.lines()) == (6, ["992 120"])
    assert (vcr.load(file).parent, vcr.load(file).warnings) == (None, [])

    once = size(file)
    project.change("agent.py", "kindly", "gently")
    update(project, expect="1 passed")
    assert abs(size(file) - once) < 200
    project.colleague().pytest(expect="1 passed")
    assert (server.calls, project.lines()) == (9, ["992 120"])


def test_effects_are_held_allowed_and_remembered_across_machines_and_failures(project, server):
    project.write("test_shop.py", SHOP)
    project.record(expect="1 passed")
    other, key = project.colleague(), "sk-proj-" + "colleague1" * 4
    for each in (project, other):
        each.write("pytest.ini", "[pytest]\nfilterwarnings = ignore:look was served after an effect\n")
    file = other.root / "recordings/shop.avcr"
    before = file.read_bytes()

    other.change("test_shop.py", "pay(10", "pay(20")
    other.change("test_shop.py", '== "seen"', '== "unseen"')
    output = update(other, key=key, expect="1 failed")
    assert "Stopped before pay(amount=20" in output
    assert (other.lines(), server.calls) == ([], 3)
    allowing = commands(output)[0]
    assert "pay really ran" in other.pytest(*allowing, expect="1 failed", OPENAI_API_KEY=key)
    assert (file.read_bytes(), other.lines()) == (before, ["20"])

    other.change("test_shop.py", '"unseen"', '"seen"')
    other.pytest(*allowing, expect="1 passed", OPENAI_API_KEY=key)
    assert (other.lines(), server.calls, list(file.parent.iterdir())) == (["20"], 3, [file])

    # The author takes the change, and goes back to the amount that only the first version paid.
    (project.root / "recordings/shop.avcr").write_bytes(file.read_bytes())
    project.change("test_shop.py", '"second"', '"2nd"')
    assert "+ user: 2nd" in update(project, "--agentvcr-allow=pay", expect="1 passed")
    assert (project.lines(), server.calls) == (["10"], 4)
    file.write_bytes((project.root / "recordings/shop.avcr").read_bytes())
    other.write("test_shop.py", (project.root / "test_shop.py").read_text())
    other.pytest(expect="1 passed")


def test_a_changed_tool_is_stale_and_a_call_that_is_gone_is_dropped(project, server):
    project.write("test_shop.py", SHOP)
    project.record(expect="1 passed")
    project.change("test_shop.py", 'ask("first")', "pass")
    project.change("test_shop.py", "{amount}", "{amount} USD")
    reusing, repeating, _ = commands(update(project, expect="1 failed"))
    assert "--agentvcr-rerun=pay" in repeating
    assert "- user: first" in project.pytest(*reusing, expect="1 passed", OPENAI_API_KEY=KEY)
    assert (project.lines(), server.calls, len(vcr.load(project.root / "recordings/shop.avcr"))) == (
        ["10"],
        3,
        4,
    )


def test_an_update_serves_files_and_puts_the_users_back(project):
    project.write("test_edit.py", WITH_FILES)
    project.record(expect="1 passed")
    project.write("out/b", "mine")
    project.change("test_edit.py", "    assert (work", '    bash("echo more > out/c")\n    assert (work')
    update(project, "--agentvcr-allow=bash", expect="1 passed")
    project.pytest(expect="1 passed")
    assert (project.lines(), project.lines("out/b"), project.lines("out/c")) == (["ran"] * 2, ["mine"], [])
