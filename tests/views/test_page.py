import io
import json
import re
import sys
from itertools import pairwise

import pytest

import agentvcr_nb as vcr
from agentvcr_nb import formats
from agentvcr_nb.formats.masked import MaskedRun
from agentvcr_nb.traces.base import readable
from agentvcr_nb.views.assets import bundle
from agentvcr_nb.views.page import contents, diffs
from agentvcr_nb.views.page.states import edits
from tests.analysis.scripted import Run

KEY = "sk-proj-" + "a1B2" * 10


@pytest.fixture
def page(tmp_path):
    """What an export writes, without the script."""
    return lambda run: formats.export(run, tmp_path / "run.html").read_text().replace(bundle("page.js"), "")


def test_a_message_is_not_repeated_for_each_step_that_holds_it(page):
    run, messages = Run(), []
    run.variables["messages"] = messages
    for n in range(30):
        messages.append({"role": "user", "content": "x" * 500 + f" Ending {n}."})
        run.model(messages)
    assert page(run).count("Ending 0.") == 2  # The other is in the text that a search reads.


def test_recorded_text_cannot_end_the_script_and_secrets_stay_out(page):
    run = Run(name="</title><script>")
    run.variables["key"] = KEY
    run.tool("</script><!--", {"key": KEY, "text": "</script>\ud800", "odd": float("nan")})
    written = page(run)
    assert written.count("<script") == written.count("</script>") == 2
    assert "sk-proj" not in written
    json.loads(re.search('id="run">(.*?)</script>', written)[1], parse_constant=pytest.fail)


def test_a_run_with_no_steps_has_a_page(page):
    assert "0 steps" in page(Run())


@pytest.mark.parametrize("is_long", [True, False])
def test_only_a_long_export_shows_its_progress(page, monkeypatch, is_long):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(contents, "_QUICK_S", 0 if is_long else 1e6)
    monkeypatch.setattr(sys, "stderr", Terminal())
    run = Run()
    run.tool("quick")
    page(run)
    assert ("Writing the page" in sys.stderr.getvalue()) == is_long


JUGGLER = """
import collections, dataclasses, random
import agentvcr_nb as vcr

@dataclasses.dataclass
class Box:
    items: list

@vcr.tool(safe=True)
def tick(n):
    return n

def juggle():
    chance, box, by_number = random.Random(1), Box([0]), {}
    window, seen, twins = collections.deque(maxlen=3), set(), {7: 0, "7": 0}
    for n in range(40):
        at = chance.randrange(len(box.items))
        if n % 4 == 3:
            del box.items[at : at + 2]
        box.items[at:at] = [{"n": n}, (n, [n])][: 1 + n % 2]
        by_number[n % 5] = [n]
        by_number.pop((n + 2) % 5, None)
        window.append(n)
        alias = by_number[n % 5]
        box.loop = [box, {'password': f'hunter-{n}-Zq9'}]
        seen.add(n % 7)
        if n == 30:
            twins[7] = 1
        tick(n)
"""


def test_the_edits_give_every_state(shell):
    shell.run(JUGGLER)
    shell.run("%%record trace --quiet\njuggle()")
    run = MaskedRun(readable(vcr.last()), None, previews=False)
    states = [dict(run.state_at(index)) for index in range(len(run))]
    whole = {}
    for before, expected in pairwise([None, *states]):
        for action, keys, value in json.loads(json.dumps(list(edits(before, expected)))):
            holder, (*way, last) = whole, ["state", *keys]
            for key in way:
                holder = holder[key]
            if action == "remove":
                del holder[last]
            elif action == "insert":
                holder.insert(last, value)
            else:
                holder[last] = value
        assert whole["state"] == expected


def test_diffs_that_are_left_out_say_so(shell, page, monkeypatch):
    monkeypatch.setattr(diffs, "MOST_FILES", 20)
    monkeypatch.setattr(diffs, "MOST_BYTES", 10)
    shell.run(
        "import agentvcr_nb as vcr, pathlib\npathlib.Path('out').mkdir()\n@vcr.tool\ndef write():\n"
        "    for n in range(23): pathlib.Path(f'out/{n:02}.txt').write_text(f'line {n}.')"
    )
    shell.run("%%record trace --quiet --files out\nwrite()")
    written = page(readable(vcr.last()))
    assert "line 0." in written and "line 1." not in written
    assert "Its lines are left out" in written and "This step has 3 more changes" in written
