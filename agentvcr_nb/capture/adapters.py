"""Which adapter is for which library.

An adapter is a module with `install(module, patches)`. It is imported, and called, when a run is active
and the library's module is loaded.
"""

ADAPTERS: dict[str, str] = {
    "aiohttp": "transports.aiohttp",
    "botocore.auth": "transports.botocore",
    "botocore.crt.auth": "transports.botocore",
    "urllib.request": "transports.urllib",
    "urllib3.connectionpool": "transports.urllib3",
    "agents.memory.session": "memories.openai_sessions",
    "agents.run": "frameworks.openai_agents",
    "agents.tracing.processors": "frameworks.tracers",
    "chromadb": "memories.chroma",
    "langchain.agents.structured_output": "frameworks.langchain_replies",
    "langchain_core.language_models.chat_models": "frameworks.langchain_replies",
    "langchain_core.output_parsers.openai_tools": "frameworks.langchain_replies",
    "langchain_core.retrievers": "memories.langchain_retrievers",
    "langchain_core.tools.base": "frameworks.langchain",
    "langchain_core.vectorstores.base": "memories.langchain_stores",
    "langgraph.checkpoint.base": "memories.langgraph_checkpoints",
    "langgraph.pregel._runner": "frameworks.langgraph",
    "langgraph.store.base": "memories.langgraph_store",
    "langsmith.client": "frameworks.tracers",
    "pydantic_ai": "frameworks.pydantic_ai",
    "concurrent.futures.process": "pools",
    "multiprocessing.pool": "pools",
    "httpx": "transports.httpx",
    "httpx2": "transports.httpx",
    "numpy.random": "nondeterminism.numpy_random",
    "a2a.client.base_client": "frameworks.a2a",
    "autogen_agentchat.agents": "frameworks.autogen_chat",
    "autogen_core": "frameworks.autogen",
    "crewai": "frameworks.crewai",
    "forge.sdk": "frameworks.autogpt",
    "mcp": "frameworks.mcp",
    "smolagents": "frameworks.smolagents",
}
