"""What "works" means for a framework, as one check of the refund agent on the scripted server."""

import re
import sys
from pathlib import Path

from agentvcr_nb.engine.call import Call
from tests.notebooks import KEY

DOCS = Path(__file__).parents[3] / "docs"
TOOLS = '''
{decorator}
{prefix}def lookup_order(order_id: str) -> dict:
    """Look an order up."""
    with open("lookups.txt", "a") as lookups:
        lookups.write(f"{{order_id}}\\n")
    return {{"order_id": order_id, "amount": 120}}

{decorator}
{prefix}def issue_refund(order_id: str, amount: int) -> dict:
    """Pay a refund."""
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{{order_id}} {{amount}}\\n")
    return {{"refunded": amount}}
'''


def tools(decorator="", *, asynchronous=False):
    """The source of the two refund tools, each under `decorator`."""
    return TOOLS.format(decorator=decorator, prefix="async " * asynchronous)


def address(server):
    """Source that sets `URL`, for OpenAI clients, and `KEY`."""
    return f"URL, KEY = {server.url + '/v1'!r}, {KEY!r}\n"


def outline(notebook, trace="trace"):
    """The steps as lines of `kind name`, indented by two spaces under their parents."""
    depths, lines = {None: -1}, []
    for index, parent, kind, name in notebook.value(
        f"[(s.index, s.parent, s.kind, s.name) for s in {trace}]"
    ):
        depths[index] = depths[parent] + 1
        lines.append(f"{'  ' * depths[index]}{kind} {name}")
    return lines


def told(notebook, trace):
    """A run's status and warnings, and why it stopped."""
    return notebook.value(f"{trace}.status, {trace}.warnings"), notebook.value(
        f"[str(x) for x in ({trace}.error, {trace}.blocked, {trace}.divergence) if x]"
    )


def works(notebook, server, ledger, cell, *, steps=None, **options):
    """Records `cell` in a notebook that is set up, replays it and forks it. The recording stays as `trace`.

    The cell's last expression must hold "Refunded 120". `steps` is its expected `outline`.
    """
    is_recorded(notebook, ledger, cell, steps)
    is_replayed_and_forked(notebook, server, ledger, **options)


def is_recorded(notebook, ledger, cell, steps=None):
    paid = ledger.lines
    notebook.run(f"%%record trace --quiet\n{cell}")
    assert (found := told(notebook, "trace")) == (("ok", []), []), found
    assert "Refunded 120" in notebook.value("str(trace.result)")
    assert ledger.lines == [*paid, "992 120"]
    recorded = outline(notebook)
    assert steps is None or recorded == steps, "\n".join(recorded)


def is_replayed_and_forked(
    notebook, server, ledger, *, lookup="lookup_order", refund="issue_refund", cheaper=None, output=repr
):
    """Checks `trace`. `cheaper` is the source of a look-up's result of 50, where a dict will not do.

    `output` gives the source of any tool's result from a dict.
    """
    cheaper = cheaper or output({"order_id": "992", "amount": 50})
    lookups = ledger.path.with_name("lookups.txt")

    def effects():
        return ledger.lines, lookups.read_text() if lookups.exists() else None

    recorded, calls, done = outline(notebook), server.calls, effects()
    notebook.run(f"looked, refunded = (trace.where(name=n).last() for n in ({lookup!r}, {refund!r}))")
    assert notebook.value("looked.kind, refunded.kind") == ("tool_call", "tool_call")
    assert notebook.value("looked.input, refunded.input") == (
        {"order_id": "992"},
        {"order_id": "992", "amount": 120},
    )

    # Replayed to the same result, with no call and no side effect.
    notebook.run("again = trace.replay()")
    assert (found := told(notebook, "again")) == (("ok", []), []), found
    assert notebook.value("str(again.result)") == notebook.value("str(trace.result)")
    assert outline(notebook, "again") == recorded
    assert (server.calls, effects()) == (calls, done)

    # A changed unsafe call is blocked.
    notebook.run(f"held = trace.fork(looked.index, output={cheaper})")
    assert notebook.value("held.status") == "blocked", told(notebook, "held")
    assert notebook.value("held.blocked.name, held.blocked.input") == (
        refund,
        {"order_id": "992", "amount": 50},
    )
    assert server.calls > calls
    assert effects() == done

    # Forked with an edited tool result, to the end.
    notebook.run(f"branch = trace.fork(refunded.index, output={output({'refunded': 7})})")
    assert (found := told(notebook, "branch")) == (("ok", []), []), found
    assert "Refunded 7" in notebook.value("str(branch.result)")
    assert effects() == done


def survives_a_fault(shell, ledger, monkeypatch, cell):
    """The adapter fails to describe any call, as after a change in its library. The agent pays as usual."""
    monkeypatch.delenv("AGENTVCR_DEBUG")
    made = Call.__post_init__

    def post_init(call):
        if ".frameworks." in sys._getframe(2).f_globals["__name__"]:
            raise AttributeError("changed")
        made(call)

    monkeypatch.setattr(Call, "__post_init__", post_init)
    trace = shell.record(cell)
    assert (trace.status, ledger.lines) == ("ok", ["992 120"]) and "Refunded 120" in str(trace.result)
    assert "this trace is incomplete" in trace.warnings[0]


def examples(page, heading):
    """The lines of the Python examples under one heading of a page in docs/. Each line stands alone."""
    text = (DOCS / page).read_text()
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)).splitlines()


def result_of(shell, line):
    """Runs one line of an example, and gives its value."""
    shell.run(f"example = {line}")
    return shell["example"]
