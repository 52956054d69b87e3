import pytest

from tests.pytest_plugin.projects import AGENT, Project


@pytest.fixture
def project(tmp_path, server):
    made = Project(tmp_path / "author", MODEL_URL=server.url)
    made.write("agent.py", AGENT)
    return made
