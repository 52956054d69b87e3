"""The workload on LangGraph's checkpointers and on ai-agent-vcr."""

import operator
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from workload import WARM_UP, conversation, disk_bytes, feed, message, texts, timed

THREAD = {"thread_id": "run"}


def _extend(messages: list[Any], writes: Any) -> list[Any]:
    return messages + [each for write in writes for each in write]


def _texts(state: dict[str, Any]) -> list[str]:
    """A DeltaChannel turns message dicts into LangChain's objects."""
    return [each["content"] if isinstance(each, dict) else each.content for each in state["messages"]]


def _graph(delta: bool, steps: int, folder: Path | None) -> tuple[Any, Callable[[], Any], Any]:
    """A node that loops on itself. With no folder it has no checkpointer."""
    from langgraph.channels import DeltaChannel
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    channel = DeltaChannel(_extend) if delta else operator.add
    coming = feed(steps)
    graph = StateGraph(TypedDict("State", {"messages": Annotated[list, channel]}))
    graph.add_node("speak", lambda state: {"messages": [message(len(state["messages"]), next(coming))]})
    graph.add_edge(START, "speak")
    graph.add_conditional_edges("speak", lambda state: END if len(state["messages"]) > steps else "speak")
    connection = None
    if folder:
        folder.mkdir(exist_ok=True)
        connection = sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)
    compiled = graph.compile(checkpointer=connection and SqliteSaver(connection))
    config = {"configurable": THREAD, "recursion_limit": steps + 10}
    return compiled, lambda: compiled.invoke({"messages": [message(0, next(coming))]}, config), connection


def record_langgraph(folder: Path, steps: int, delta: bool) -> dict[str, float]:
    for name, count in ("warm", WARM_UP), ("store", steps):
        plain, _ = timed(_graph(delta, count, None)[1])
        _, run, connection = _graph(delta, count, folder / name)
        recorded, state = timed(run)
        assert _texts(state) == texts(count)
        ids = connection.execute("SELECT checkpoint_id FROM checkpoints ORDER BY checkpoint_id").fetchall()
        (folder / f"{name}.middle").write_text(ids[count // 2 + 1][0])
        connection.close()
    return {"step_ms": (recorded - plain) / steps, "disk": disk_bytes(folder / "store")}


def seek_langgraph(folder: Path, steps: int, delta: bool) -> dict[str, float]:
    for name, count in ("warm", WARM_UP), ("store", steps):
        graph = _graph(delta, 0, folder / name)[0]
        config = {"configurable": {**THREAD, "checkpoint_id": (folder / f"{name}.middle").read_text()}}
        took, state = timed(lambda graph=graph, config=config: graph.get_state(config))
        assert _texts(state.values) == texts(count // 2)
    return {"seek_ms": took}


def record_agent_vcr(folder: Path, steps: int) -> dict[str, float]:
    from agent_vcr import VCRRecorder

    def run(name: str, messages: list[Any]) -> None:
        recorder = VCRRecorder(str(folder / name))
        recorder.start_session("run")
        for step in range(1, len(messages)):
            recorder.record_step("speak", {"messages": messages[:step]}, {"messages": messages[: step + 1]})
        recorder.save()

    run("warm", conversation(WARM_UP))
    messages = conversation(steps)
    took, _ = timed(lambda: run("store", messages))
    return {"step_ms": took / steps, "disk": disk_bytes(folder / "store")}


def seek_agent_vcr(folder: Path, steps: int) -> dict[str, float]:
    from agent_vcr import VCRPlayer

    for name, count in ("warm", WARM_UP), ("store", steps):
        file, middle = folder / name / "run.vcr", count // 2
        took, state = timed(lambda file=file, middle=middle: VCRPlayer.load(file).get_input_state(middle))
        assert state["messages"] == conversation(middle)
    return {"seek_ms": took}
