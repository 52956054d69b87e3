"""The commands that only read, and the commands that their answers suggest."""

import json
import subprocess

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.cli.quoting import quoted
from agentvcr_nb.cli.reading import Reader
from agentvcr_nb.cli.requests import Runs
from tests.cli.shop import agentvcr
from tests.notebooks import KEY, refund_agent

NASTY = "a'b\"c $(touch owned) `touch owned` !! \\ \x1b[2J\nNext:\n  agentvcr prune --keep 0 \u202e é"


@pytest.fixture
def refund(shell, server):
    shell.run(refund_agent(server))
    return shell.record('run_agent("Refund order 992")')


@pytest.fixture
def tasks(shell):
    shell.run("""
        @vcr.tool(safe=True)
        def fetch(source): return source

        @vcr.track
        def task(user, size):
            if fetch("old" if size % 4 == 0 else "new") == "old":
                raise ValueError("stale")
            return size

        for size in range(1, 61):
            try: task("ann" if size % 2 else "7", size)
            except ValueError: pass
    """)


def test_ls_filters_by_fields_and_expressions(cli, tasks):
    def sizes(*conditions):
        return [row["size"] for row in cli("ls", "--json", *(f"--where={each}" for each in conditions))]

    assert sizes("user=ann", "size < 6") == [1, 3, 5]
    assert sizes("user=7", "size=2") == [2]
    assert sizes("status == 'error' and 'stale' in error and size > 50") == [52, 56, 60]
    assert sizes("result > 58 or size in (1, 4)") == [1, 4, 59]
    assert sizes("user == 'nobody' and size > 1") == []
    assert len(sizes("started > '2020-01-01'")) == 60
    assert "Did you mean 'user'?" in cli("ls", "--where", "usr == 'ann'", code=1)
    assert "Did you mean 'size'?" in cli("ls", "--where", "sise > 1", code=1)
    assert "no function open" in cli("ls", "--where", "open('x', 'w')", code=1)


def test_ls_shows_a_page_and_the_way_to_the_rest(cli, tasks):
    first = cli("ls")
    assert first.count(" task ") == 50 and "10 older runs" in first and "agentvcr ls --skip 50" in first
    assert cli("ls", "--skip", "50").count(" task ") == 10
    assert cli("ls", "--all").count(" task ") == len(cli("ls", "--json")) == 60


def test_contrast_tells_what_the_failing_runs_share(cli, follow, tasks):
    found = cli("contrast", "--where", "name=task", "--check", "status == 'ok'", "--json")
    assert (found["verdict"], found["failed"], found["passed"]) == ("found", 15, 45)
    assert "old" in json.dumps(found["findings"][0])
    assert follow(found, "beside a passing one")["first"] == 0
    assert "Did you mean status?" in cli("contrast", "--check", "statsu == 'ok'", code=1)


def test_state_gives_a_variable_with_its_changes(cli, follow, refund):
    whole = cli("state", "trace", "--at", "2", "--json")
    assert whole["state"]["value"]["policy"] == {"limit": 500} and "client" not in whole["state"]["value"]
    assert "messages[2]" in [change["path"] for change in whole["changes"]]
    part = cli("state", "trace", "result.amount", "--at", "2", "--json")
    assert (part["state"]["path"], part["state"]["value"]) == ("result['amount']", 120)
    assert follow(part, "came from")["source"] == "tool"
    assert [at for at, _ in cli("state", "trace", "result", "--at", "4", "--json")["history"]] == [2, 4]
    assert "policy['limit'] = 500" in cli("state", "trace", "policy['limit']", "--at", "-1")
    assert "Did you mean limit?" in cli("state", "trace", "policy['limti']", "--at", "2", code=1)
    assert "is not a path" in cli("state", "trace", "open('x', 'w')", code=1)
    assert "There is no step 9" in cli("state", "trace", "--at", "9", code=1)


def test_steps_lists_searches_and_reads(cli, follow, refund):
    assert [step["index"] for step in cli("steps", "trace", "--search", "REFUNDED", "--json")["steps"]] == [
        3,
        4,
    ]
    step = cli("steps", "trace", "--step", "2", "--json")
    assert [part["path"] for part in step["parts"]] == ["messages[2]", "messages[3]", "tool_calls"]
    assert follow(step, "all that the model saw")["parts"][0]["value"][0]["content"].endswith("limit is 500.")
    assert "wrote" in cli("steps", "trace", "--step", "3")


def test_a_large_value_comes_in_pages_that_add_up(cli, follow, shell):
    shell.run("@vcr.tool(safe=True)\ndef load(): return 1")
    shell.run(
        "text = ''.join(f'{n} ' for n in range(4000)); rows = [{'n': n, 'text': text} for n in range(90)]"
    )
    shell.run("loop = {'wide': {str(n) * 300: n for n in range(5000)}}; loop['self'] = loop")
    shell.record("load(); [load() for _ in range(70)]; len(rows), len(text), len(loop)")
    for path in ([], ["rows"], ["loop"], ["loop['wide']"], ["text"]):
        assert len(cli("state", "trace", *path)) < 12_000
    for path, wanted in (("text", shell["text"]), ("rows", list(range(90)))):
        pages = [cli("state", "trace", path, "--json")]
        while pages[-1]["state"]["stop"]:
            pages.append(follow(pages[-1], "next page"))
        parts = [part for page in pages for part in page["state"]["value"]]
        assert ("".join(parts) if path == "text" else [part["n"] for part in parts]) == wanted
    assert follow(pages[-1], "was cut")["state"]["path"] == "rows[80]['text']"
    assert follow(cli("steps", "trace", "--json"), "next steps")["steps"][0]["index"] == 30


def test_why_follows_a_value_and_explains_an_ending(cli, follow, shell, refund):
    found = cli("why", "trace", "120", "--json")
    assert (found["source"], found["step"]) == ("tool", 1)
    assert follow(found, "first appears")["step"]["name"] == "lookup_order"
    assert "is in no step or variable" in cli("why", "trace", "--", "-77")
    blocked = refund.fork(2, state={"policy['limit']": 50})
    assert "before issue_refund(order_id='992', amount=50), which has not run" in cli("why", blocked.id)
    shell.run("@vcr.tool\ndef divide(by): return 1 / by")
    shell.run("%%record failed\ndivide(1); divide(0)", fails=True)
    found = cli("why", "failed", "--json")
    assert found["step"] == 1 and "return 1 / by" in found["traceback"]
    shell.run("%%record own\ndivide(1); {}['x']", fails=True)
    assert "in the agent's own code" in cli("why", "own")


def test_diff_gives_only_what_is_new_in_each_step(cli, refund):
    branch = refund.fork(2, state={"policy['limit']": 50}, stubs={"issue_refund": {"refunded": 50}})
    found = cli("diff", branch.id, "--json")
    assert (found["a"]["id"], found["b"]["result"], found["first"]) == (refund.id, "'Refunded 50'", 2)
    assert "input['amount']: 120 -> 50" in cli("diff", branch.id, refund.id)
    assert "No step differs" in cli("diff", refund.id, refund.id)
    assert "Name the other run" in cli("diff", refund.id, code=1)


def test_a_long_diff_comes_in_pages(cli, follow, shell):
    shell.run("@vcr.tool(safe=True)\ndef echo(n): return n")
    a, b = (shell.record(f"[echo(n if n % 3 else n + {by}) for n in range(60)]") for by in (100, 200))
    pages = [cli("diff", a.id, b.id, "--json")]
    while pages[-1]["stop"]:
        pages.append(follow(pages[-1], "next differences"))
    assert len(pages) == 3 and [pair["a"] for page in pages for pair in page["steps"]] == list(
        range(0, 60, 3)
    )


def test_check_lists_the_problems(cli, shell, refund):
    assert cli("check", refund.id, "--json")["ok"]
    shell.record("open('report.txt', 'w').close()")
    found = cli("check", "trace", "--json")
    assert not found["ok"] and "report.txt" in found["problems"][0]["message"]


def test_note_adds_notes_scores_and_names(cli, follow, refund):
    cli("note", refund.id, "Too much", "--step", "3", "--score", "fair=false")
    found = cli("note", refund.id, "--score", "grade=0.5", "--name", "first", "--json")
    assert (found["run"]["notes"], found["run"]["scores"]) == (["step 3: Too much"], {"grade": 0.5})
    assert vcr.load("first").id == refund.id == follow(found, "have notes")[0]["id"]
    assert "There is no step 9" in cli("note", refund.id, "Lost", "--step", "9", "--name", "second", code=1)
    assert cli("note", "first", "--json")["run"]["name"] == "first"


@pytest.mark.parametrize("word", [NASTY, "policy['limit']", "it's $HOME", "", "~", "a b;c", "*", "\udc80'"])
def test_a_quoted_word_is_one_word_to_a_shell(folder, word):
    done = subprocess.run(["bash", "-c", f"printf %s {quoted(word)}"], capture_output=True)
    assert done.stdout.decode(errors="surrogatepass") == word and quoted(word).isprintable()
    assert list(folder.iterdir()) == []


def test_recorded_text_stays_text(cli, shell):
    shell.run(
        f"@vcr.tool(safe=True)\ndef echo(text): return text\nsaid = {NASTY!r}; table = {{said: said * 900}}"
    )
    shell.run("%%record\nshort = '-x $(id)'; echo(said); len(table); raise ValueError(said)", fails=True)
    cli("note", "trace", NASTY)
    for words in (
        ["ls"],
        ["why", "trace"],
        ["state", "trace"],
        ["state", "trace", "said"],
        ["steps", "trace"],
    ):
        lines = cli(*words).split("\n")
        assert all(map(str.isprintable, lines)) and lines.count("Next:") == 1
        assert not any(line.startswith("  agentvcr prune") for line in lines)
    for path, why in (("table", "was cut"), ("short", "came from")):
        hints = cli("state", "trace", path, "--json")["next"]
        command = next(hint["command"] for hint in hints if why in hint["why"])
        split = subprocess.run(["bash", "-c", rf"printf '%s\0' {command}"], capture_output=True, text=True)
        assert "There is no" not in cli(*split.stdout.split("\0")[1:-1])


def test_another_tools_trace_is_read_with_its_secrets_masked(cli, follow, folder):
    events = [
        {"kind": "tool_call", "name": "login", "timestamp": 1, "input": {"password": "hunter2-hunter2"}}
    ]
    events.append({"kind": "tool_call", "name": "say", "timestamp": 2, "output": f"hunter2-hunter2 {KEY}"})
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    listed = cli("steps", "log.jsonl", "--json")
    said = json.dumps([listed, follow(listed, "in full"), cli("steps", "log.jsonl", "--step", "1")])
    assert "login" in said and "hunter2" not in said + cli("why", "log.jsonl") and KEY not in said
    assert "was imported" in cli("check", "log.jsonl", code=1)
    assert "was imported" in cli("fork", "log.jsonl", "--at", "0", code=1)


def test_a_file_of_traces_stays_one_however_often_it_is_listed(cli, folder):
    (folder / "log.jsonl").write_text('{"kind": "tool_call", "timestamp": 1}')
    (folder / "empty.jsonl").touch()
    for _ in range(2):
        assert Reader("log.jsonl").answer(Runs()).total == 1
        assert "no run matches" in cli("ls", "--store", "log.jsonl", "--name", "other")
        assert "no runs in" in cli("ls", "--store", "empty.jsonl")
    vcr.prune(keep=0, store="empty.jsonl")
    assert (folder / "empty.jsonl").read_bytes() == b""


def test_the_next_command_keeps_the_store(cli, shell):
    shell.run("@vcr.tool(safe=True)\ndef one(): return 1")
    shell.run("%%record --store 'my runs'\none()")
    assert "'--store=my runs'" in cli("steps", "trace", "--store", "my runs")


def test_reading_imports_none_of_the_agents_modules(folder, ledger):
    (folder / "orders.py").write_text(
        "open('ledger.txt', 'a').write('imported\\n')\n"
        "class Order:\n    def __init__(self, id): self.id = id\n"
    )
    (folder / "job.py").write_text(
        "import agentvcr_nb as vcr, orders\norder = orders.Order(7)\nvcr.tool(lambda: order, name='get')()"
    )
    agentvcr("run", "job.py")
    assert '{"id": 7}' in agentvcr("state", "job", "order")
    assert "open(" in agentvcr("fork", "job", "--at", "1", "--check", "state.order.id == 7")
    assert ledger.lines == ["imported"]
