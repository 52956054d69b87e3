import pytest

from tests.capture.frameworks.works import outline

pytest.importorskip("chromadb")


@pytest.fixture
def notes(shell, folder):
    shell.run(f"import chromadb\nclient = chromadb.PersistentClient({str(folder / 'db')!r})")
    shell.run("notes = client.create_collection('notes', embedding_function=None)")
    shell.run("notes.add(['a', 'b'], [[1, 0], [0, 1]], documents=['tea', 'rice'])")
    return shell["notes"]


def test_a_collection_works(shell, notes):
    trace = shell.record("""
        found = notes.query([[1, 0]], n_results=1)['documents'][0][0]
        notes.add(['c'], [[1, 1]], documents=[f'more {found}'])
        found, notes.count()
    """)
    assert outline(shell) == [f"memory_call Collection.{name}" for name in ("query", "add", "count")]
    notes.delete(["c"])
    assert (trace.replay().result, trace.fork(0).result, notes.count()) == (("tea", 3), ("tea", 3), 2)

    assert trace.fork(0, output={"documents": [["milk"]]}).blocked.input["documents"] == ["more milk"]
    other = trace.fork(0, input={"query_embeddings": [[0, 1]]})
    assert (other.blocked.name, notes.count()) == ("Collection.add", 2)
    assert "which Collection.add wrote to after the fork point" in other.warnings[0]
    other.resume(approve=True)
    assert notes.get(["c"])["documents"] == ["more rice"]


def test_a_write_to_another_collection_is_another_call(shell, notes):
    shell.run("drafts, into = client.create_collection('drafts', embedding_function=None), 'notes'")
    trace = shell.record("client.get_collection(into).upsert(['c'], [[1, 1]])")
    assert (trace.fork(0, state={"into": "drafts"}).status, shell["drafts"].count()) == ("blocked", 0)


def test_a_cell_that_rebuilds_a_collection_does_not_delete_it_again(shell, notes):
    trace = shell.record("""
        client.delete_collection('notes')
        fresh = client.create_collection('notes', embedding_function=None)
        fresh.add(['x'], [[1, 0]])
        fresh.get(['x'])['ids']
    """)
    shell["fresh"].add(["later"], [[0, 1]])
    assert (trace.replay().result, shell["fresh"].count()) == (["x"], 2)
    assert "Collection.add was not run on it" in trace.fork(2, input={"ids": ["y"]}).warnings[0]
