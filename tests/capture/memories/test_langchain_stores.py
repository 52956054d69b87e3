import pytest

from tests.capture.frameworks.works import address, outline

pytest.importorskip("langchain_openai")

SET_UP = """
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings

embeddings = OpenAIEmbeddings(base_url=URL, api_key=KEY, check_embedding_ctx_length=False, max_retries=0)

def remember(store, topic):
    found = store.as_retriever(search_kwargs={"k": 1}).invoke(topic)[0].page_content
    store.add_documents([Document(f"asked about {found}")])
    return found
"""
STORES = {
    "InMemoryVectorStore": "store = InMemoryVectorStore(embeddings)\ncount = lambda: len(store.store)",
    "Chroma": "from langchain_chroma import Chroma\n"
    "store = Chroma('facts', embeddings, persist_directory=FOLDER)\ncount = lambda: len(store.get()['ids'])",
}


@pytest.fixture(params=STORES)
def kind(request, shell, server, folder):
    if request.param == "Chroma":
        pytest.importorskip("langchain_chroma")
    shell.run(f"FOLDER = {str(folder / 'db')!r}\n{address(server)}{SET_UP}{STORES[request.param]}")
    shell.run("store.add_texts(['refunds take a week', 'shipping is free'])")
    return request.param


def test_a_vector_store_works(shell, server, kind):
    trace = shell.record("remember(store, 'refunds')")
    embedding = "  llm_call openai.embeddings"
    search, add = f"{kind}.similarity_search", f"{kind}.add_documents"
    assert outline(shell) == [f"memory_call {search}", embedding, f"memory_call {add}", embedding]
    assert (trace[0].input, trace.result) == ({"query": "refunds", "k": 1}, "refunds take a week")
    calls = server.calls

    again = trace.replay()
    assert (again.status, again.result, again.warnings) == ("ok", "refunds take a week", [])
    assert [step.origin for step in trace.fork(0)] == ["reused"] * 4
    assert (server.calls, shell.value("count()")) == (calls, 3)

    edited = trace.fork(0, output=[shell["Document"]("refunds are instant")])
    assert (edited.blocked.name, edited.blocked.input["documents"][0].page_content) == (
        add,
        "asked about refunds are instant",
    )
    other = trace.fork(0, input={"query": "shipping"})
    assert (other[0].output[0].page_content, other.status) == ("shipping is free", "blocked")
    assert f"which {add} wrote to after the fork point" in other.warnings[0]
    assert shell.value("count()") == 3
    assert other.resume(allow=[add]).result == "shipping is free"
    assert shell.value("len(store.similarity_search('asked about shipping is free', k=9))") == (
        4 if kind == "Chroma" else 3
    )


def test_a_fork_inside_a_write_does_not_repeat_it(shell, kind):
    trace = shell.record("remember(store, 'refunds')")
    assert trace.fork(3).status == ("blocked" if kind == "Chroma" else "ok")
    assert shell.value("count()") == 3


def test_async_calls_and_generators_are_one_step_each(shell, kind):
    trace = shell.record("""
        await store.aadd_texts(text for text in ['tea is hot'])
        (await store.as_retriever().ainvoke('tea'))[0].page_content
    """)
    assert [step.name for step in trace.where(kind="memory_call")] == [
        f"{kind}.aadd_texts",
        f"{kind}.asimilarity_search",
    ]
    assert (trace[0].input, trace.replay().result) == ({"texts": ["tea is hot"]}, "tea is hot")
    assert shell.value("count()") == 3


def test_a_store_that_the_cell_fills_has_its_documents_in_a_fork(shell, server):
    shell.run(address(server) + SET_UP)
    trace = shell.record("""
        store = InMemoryVectorStore.from_texts(['refunds take a week', 'shipping is free'], embeddings)
        store.similarity_search('refunds', k=1)[0].page_content
    """)
    branch = trace.fork(2, input={"query": "shipping"})
    assert (branch.result, branch.warnings) == ("shipping is free", [])


def test_a_retriever_works(shell, server, ledger):
    shell.run(address(server) + SET_UP)
    shell.run("""
        class Manual(BaseRetriever):
            def _get_relevant_documents(self, query, *, run_manager):
                open("ledger.txt", "a").write(query + "\\n")
                return [Document(f"about {query}")]
    """)
    for cell in ("Manual().invoke('tea')", "(await Manual().ainvoke('tea'))"):
        trace = shell.record(f"{cell}[0].page_content")
        assert (outline(shell), trace[0].input) == (["memory_call Manual.invoke"], {"query": "tea"})
        assert (trace.replay().result, trace.fork(0).result) == ("about tea", "about tea")
        assert trace.fork(0, input={"query": "rice"}).result == "about rice"
    assert ledger.lines == ["tea", "rice"] * 2
