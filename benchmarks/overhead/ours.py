"""The workload under `%%record`, with the default settings, in an IPython shell."""

import dataclasses
import os
import time
import urllib.request
from pathlib import Path
from typing import Any

import psutil
from floor import Commits
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
from workload import WARM_UP, conversation, disk_bytes, feed, prose, timed

import agentvcr_nb as vcr
from agentvcr_nb.store.locate import open_store

AGENT = """
import agentvcr_nb as vcr

@vcr.tool
def speak(turn):
    return next(texts)

def agent(steps):
    messages = [{"role": "system", "content": system}]
    for turn in range(steps):
        messages.append({"role": "assistant" if turn % 2 else "user", "content": speak(turn)})
    return len(messages)

def forgetful_agent(steps):
    messages = []
    for turn in range(steps):
        messages.append({"role": "assistant" if turn % 2 else "user", "content": speak(turn)})
        del messages[:-20]

def sdk_agent(steps):
    messages = [{"role": "system", "content": system}]
    for turn in range(steps):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages)
        messages.append({"role": "assistant" if turn % 2 else "user", "content": reply.choices[0].message.content})
    return len(messages)
"""  # noqa: E501


class Notebook:
    def __init__(self, **variables: Any) -> None:
        self._shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        self.variables = self._shell.user_ns
        self.variables.update(variables)
        self.cell(f"%load_ext agentvcr_nb\n{AGENT}")

    def cell(self, cell: str) -> None:
        self._shell.run_cell(cell).raise_error()

    def run(self, agent: str, steps: int, store: Path | None = None) -> float:
        """CPU milliseconds of the whole cell, which is recorded if there is a store."""
        texts = feed(steps)
        self.variables.update(system=next(texts), texts=texts)
        magic = f"%%record trace --quiet --store {store}\n" if store else ""
        took, _ = timed(lambda: self.cell(f"{magic}result = {agent}({steps})"))
        assert not store or (self.variables["trace"].status, len(self.variables["trace"])) == ("ok", steps)
        return took


def record(folder: Path, steps: int) -> dict[str, float]:
    notebook = Notebook()
    notebook.run("agent", WARM_UP, folder / "warm")
    plain, recorded = notebook.run("agent", steps), notebook.run("agent", steps, folder / "store")
    return {"step_ms": (recorded - plain) / steps, "disk": disk_bytes(folder / "store")}


def _open(store: Path) -> vcr.Trace:
    vcr.configure(store=store)
    return vcr.load("trace")


def seek(folder: Path, steps: int) -> dict[str, float]:
    for name, count in ("warm", WARM_UP), ("store", steps):
        store, middle = folder / name, count // 2
        took, state = timed(lambda store=store, middle=middle: _open(store).state_at(middle))
        assert state["messages"] == conversation(middle)
    return {"seek_ms": took}


def read(folder: Path, steps: int) -> dict[str, float]:
    """Each from a run that has just been opened."""
    reads = {
        "open": len,
        "payload": lambda trace: trace[len(trace) // 2].output,
        "df": lambda trace: trace.df,
        "summary": lambda trace: trace.summary(),
    }
    for work in reads.values():
        work(_open(folder / "warm"))
    return {name: timed(lambda work=work: work(_open(folder / "store")))[0] for name, work in reads.items()}


def read_all(folder: Path, steps: int) -> dict[str, float]:
    """What goes through a whole run of model calls. Each from a run that has just been opened."""
    reads = {
        '`to_df("messages")`': lambda trace: trace.to_df("messages"),
        '`to_df("changes")`': lambda trace: trace.to_df("changes"),
        "`history()` of an old message": lambda trace: trace.history("messages[0]['content']"),
        "`search()`": lambda trace: trace.where().search("zebra").df,
        "`provenance()`": lambda trace: trace.provenance("zebra"),
        "`diff()`": lambda trace: trace.diff(vcr.load("trace")).first,
        "`graph()`": lambda trace: trace.graph(),
    }
    for work in reads.values():
        work(_open(folder / "warm"))
    return {name: timed(lambda work=work: work(_open(folder / "store")))[0] for name, work in reads.items()}


def bounded(folder: Path, steps: int) -> dict[str, float]:
    """The agent keeps its last 20 messages."""
    notebook, process = Notebook(), psutil.Process()
    notebook.run("forgetful_agent", WARM_UP, folder / "warm")
    sizes = []

    def texts() -> Any:
        for step in range(steps):
            if step in (0, steps - 1):
                sizes.append(process.memory_info().rss)
            yield prose(step, 1200 if step % 2 else 400)

    def run(magic: str) -> float:
        notebook.variables["texts"] = texts()
        return timed(lambda: notebook.cell(f"{magic}forgetful_agent({steps})"))[0]

    plain, recorded = run(""), run(f"%%record trace --quiet --store {folder / 'store'}\n")
    assert len(notebook.variables["trace"]) == steps
    return {"step_ms": (recorded - plain) / steps, "step_bytes": (sizes[-1] - sizes[-2]) / steps}


def sdk_notebook(folder: Path, url: str) -> Notebook:
    import openai

    notebook = Notebook(client=openai.OpenAI(base_url=url, api_key="sk-" + os.urandom(16).hex()))
    notebook.run("sdk_agent", WARM_UP, folder / "warm")
    notebook.variables["trace"].replay()
    return notebook


def record_sdk(folder: Path, steps: int, url: str) -> dict[str, float]:
    sdk_notebook(folder, url).run("sdk_agent", steps, folder / "store")
    return {}


def sdk(folder: Path, steps: int, url: str) -> dict[str, float]:
    """Every step is a request with the whole history."""

    def requests() -> int:
        with urllib.request.urlopen(url) as reply:
            return int(reply.read())

    notebook = sdk_notebook(folder, url)
    before, recorded = notebook.run("sdk_agent", steps), notebook.run("sdk_agent", steps, folder / "store")
    trace, disk, sent = notebook.variables["trace"], disk_bytes(folder / "store"), requests()
    replayed, replay = timed(trace.replay)
    assert (replay.status, len(replay), requests()) == ("ok", steps, sent)
    plain = (before + notebook.run("sdk_agent", steps)) / 2
    http = notebook.variables["client"]._client
    http.event_hooks = Commits(folder / "floor").hooks()
    floor, http.event_hooks = notebook.run("sdk_agent", steps), {}
    assert trace.fork(steps - 1, output="Something new.").status == "ok"
    open_store(str(folder / "store")).database.tidy()  # Of runs in quick succession, only some do that.
    return {
        "plain_ms": plain / steps,
        "recorded_ms": recorded / steps,
        "replayed_ms": replayed / steps,
        "recorded": recorded / plain,
        "replayed": replayed / plain,
        "floor": floor / plain,
        "disk": disk,
        "fork_disk": (folder / "store" / "runs.sqlite").stat().st_size - disk,
    }


def listing(folder: Path, runs: int) -> dict[str, float]:
    """The runs are rows with no events, so the listing would fail if it opened one."""
    notebook = Notebook()
    notebook.run("agent", WARM_UP, folder)
    vcr.configure(store=folder)
    vcr.runs()
    store = open_store(str(folder))
    (row,) = store.rows()
    with store.database.alone():
        for run in (f"{index:012x}" for index in range(runs - 1)):
            store.write(run, [], {}, dataclasses.replace(row, id=run, tree=run, started=time.time()))
    took, listed = timed(vcr.runs)
    assert len(listed) == runs
    return {"list_ms": took}
