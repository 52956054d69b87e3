"""Which adapter is for which library."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from .. import entry_points
from ..engine import Patches
from ..errors import VCRError

Install = Callable[[ModuleType, Patches], None]


@dataclass(frozen=True)
class Adapter:
    """Patches one library, so that its calls are described to the engine."""

    install: Install | str

    def load(self) -> Install:
        if isinstance(self.install, str):
            return pkgutil.resolve_name(self.install)
        return self.install


_adapters: dict[str, dict[str, Adapter]] = {}


def register_adapter(library: str, install: Install | str) -> None:
    """Has `install(module, patches)` called when a run starts, or when it imports the module `library`.

    Its patches are taken back when the run ends. Given as `"package.module:function"`, it is imported only
    then. One of the same name replaces the earlier one.

    >>> register_adapter("acme.tools", "acme_vcr.adapter:install")
    """
    if not isinstance(library, str) or not (callable(install) or isinstance(install, str)):
        raise VCRError('register_adapter takes the name of a module, and a function or "module:function".')
    if isinstance(install, str):
        name = install
    else:
        name = f"{install.__module__}:{getattr(install, '__qualname__', install)}"
    _adapters.setdefault(library, {})[name] = Adapter(install)


def adapters() -> dict[str, list[Adapter]]:
    entry_points.load()
    return {library: list(named.values()) for library, named in _adapters.items()}


_BUILT_IN = {
    "socket": "transports.sockets",
    "asyncio": "transports.asyncio",
    "aiohttp": "transports.aiohttp",
    "botocore.auth": "transports.botocore",
    "botocore.crt.auth": "transports.botocore",
    "urllib.request": "transports.urllib",
    "urllib3.connectionpool": "transports.urllib3",
    "httpx": "transports.httpx",
    "httpx2": "transports.httpx",
    "diskcache": "reply_caches",
    "dspy.clients.cache": "reply_caches",
    "langchain_core.caches": "reply_caches",
    "litellm.caching.caching": "reply_caches",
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
    "numpy.random": "nondeterminism.numpy_random",
    "a2a.client.base_client": "frameworks.a2a",
    "autogen_agentchat.agents": "frameworks.autogen_chat",
    "autogen_core": "frameworks.autogen",
    "crewai": "frameworks.crewai",
    "forge.sdk": "frameworks.autogpt",
    "google.adk.code_executors.base_code_executor": "frameworks.google_adk",
    "mcp": "frameworks.mcp",
    "smolagents": "frameworks.smolagents",
}
for _library, _module in _BUILT_IN.items():
    register_adapter(_library, f"{__package__}.{_module}:install")
