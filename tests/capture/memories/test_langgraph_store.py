import pytest

from tests.capture.frameworks.works import outline

pytest.importorskip("langgraph.store.sqlite")

GRAPH = """
from typing import TypedDict
from langgraph.graph import StateGraph

class State(TypedDict):
    user: str
    visits: int

def greet(state, runtime):
    seen = runtime.store.get(("visits",), state["user"])
    visits = seen.value["count"] + 1 if seen else 1
    runtime.store.put(("visits",), state["user"], {"count": visits})
    return {"visits": visits}

graph = StateGraph(State).add_node(greet).set_entry_point("greet").compile(store=store)
graph.invoke({"user": "ann"})
counts = lambda: {item.key: item.value["count"] for item in store.search(("visits",))}
"""
STORES = {
    "InMemoryStore": "from langgraph.store.memory import InMemoryStore\nstore = InMemoryStore()",
    "SqliteStore": "import sqlite3\nfrom langgraph.store.sqlite import SqliteStore\n"
    "store = SqliteStore(sqlite3.connect('store.db', check_same_thread=False, isolation_level=None))",
}


@pytest.mark.parametrize("kind", STORES)
def test_a_store_works(shell, kind):
    shell.run(STORES[kind] + GRAPH)
    trace = shell.record("graph.invoke({'user': 'ann'})['visits']")
    assert outline(shell) == ["agent greet", f"  memory_call {kind}.get", f"  memory_call {kind}.put"]
    assert trace[1].input == {"namespace": ("visits",), "key": "ann"}
    assert trace.fork(0).result == 2
    shell.run("graph.invoke({'user': 'ann'})")

    again = trace.replay()
    assert (again.result, again.warnings) == (2, [])
    assert trace.fork(1, output=None).blocked.input["value"] == {"count": 1}
    other = trace.fork(0, state={"state['user']": "bob"})
    assert (other[1].origin, other.blocked.name) == ("live", f"{kind}.put")
    assert "wrote to after the fork point" in other.warnings[0]
    assert shell.value("counts()") == {"ann": 3}
    assert other.resume(approve=True).result == 1
    assert shell.value("counts()['bob']") == 1


def test_a_batch_that_writes_is_unsafe(shell):
    shell.run(STORES["InMemoryStore"] + "\nfrom langgraph.store.base import GetOp, PutOp\nkey = 'a'")
    trace = shell.record(
        "await store.abatch([GetOp(('n',), key)])\nawait store.abatch([PutOp(('n',), key, {})])"
    )
    branch = trace.fork(0, state={"key": "b"})
    assert (len(branch), branch.blocked.name) == (1, "InMemoryStore.abatch")
