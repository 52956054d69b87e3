import pytest

from tests.capture.transports.clients import CLIENTS, COMMON
from tests.capture.transports.web import Site


@pytest.fixture
def site(shell):
    """In the notebook, `URL` is its address, and `heard()` lets its next withheld chunk go."""
    with Site() as started:
        shell.ip.user_ns.update(URL=started.url, heard=started.heard.release)
        yield started


@pytest.fixture(params=CLIENTS)
def library(request, shell, site):
    pytest.importorskip(request.param)
    shell.run(COMMON + CLIENTS[request.param])
    return request.param
