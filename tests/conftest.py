import os
import tempfile

import pytest

# No framework may phone home, and no test may sign with, or learn from, the user's own identity.
os.environ.update(
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    ANONYMIZED_TELEMETRY="False",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_DISABLE_VERSION_CHECK="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    HAYSTACK_TELEMETRY_ENABLED="False",
    AGNO_TELEMETRY="false",
    OTEL_SDK_DISABLED="true",
    NO_PROXY="127.0.0.1,localhost",
    no_proxy="127.0.0.1,localhost",
    AGENTVCR_DEBUG="1",
)
_home = tempfile.TemporaryDirectory(prefix="agentvcr-tests-")
os.environ.update(XDG_DATA_HOME=_home.name, IPYTHONDIR=_home.name)
os.environ.update(MSWEA_GLOBAL_CONFIG_DIR=_home.name, MSWEA_SILENT_STARTUP="1")
for _name in ("AGENTVCR_STORE", "AGENTVCR_KEY"):
    os.environ.pop(_name, None)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, with the default store in it, and default settings."""
    from agentvcr_nb.engine import operation
    from agentvcr_nb.session import session

    monkeypatch.chdir(tmp_path)
    yield tmp_path
    if paused := operation.paused():
        paused.abort()
    session.reset()


@pytest.fixture
def server():
    """The scripted model. `server.calls` proves whether a call was made."""
    from agentvcr_nb.demo import ScriptedServer

    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def ledger(folder):
    """The file that the refund tool appends to. It proves whether there was a side effect."""
    from tests.notebooks import Ledger

    return Ledger(folder / "ledger.txt")


@pytest.fixture
def kernel(folder):
    """A real kernel, with the extension loaded and `vcr` imported."""
    from tests.notebooks import Kernel

    started = Kernel(folder)
    yield started
    started.close()


@pytest.fixture
def shell(folder):
    """IPython in this process: quicker than `kernel`, and `shell["trace"]` is the object itself."""
    from tests.notebooks import Shell

    started = Shell()
    yield started
    started.close()


@pytest.fixture
def bank(shell):
    """The shell, with the tool `pay` and the model `ask`."""
    from tests.notebooks import BANK

    shell.run(BANK)
    return shell


@pytest.fixture
def asked(folder):
    """The prompts that `ask` really got."""
    from tests.notebooks import Ledger

    return Ledger(folder / "asked.txt")
