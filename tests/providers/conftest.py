import pytest

from agentvcr_nb.demo import ScriptedServer, _server


@pytest.fixture
def seen(monkeypatch):
    """Each request that reaches a scripted server, with its URL."""
    requests, answer = [], _server.answer

    def watched(request, script):
        requests.append(request)
        return answer(request, script)

    monkeypatch.setattr(_server, "answer", watched)
    return requests


@pytest.fixture
def serve():
    """Starts a scripted server, and gives its URL."""
    servers = []

    def start(script=None):
        servers.append(ScriptedServer(script))
        return servers[-1].url

    yield start
    for server in servers:
        server.close()
