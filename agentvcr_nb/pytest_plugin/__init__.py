"""`@pytest.mark.agentvcr`: `pytest --agentvcr=record` records a test, and plain `pytest` replays it.

pytest loads this in every project, so the rest of the package is imported only where a test needs it.
"""

from collections.abc import Generator

import pytest

from .dummies import Dummies

_DUMMIES = pytest.StashKey[Dummies]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("agentvcr").addoption(
        "--agentvcr",
        choices=("replay", "record"),
        default="replay",
        help="What tests marked agentvcr do. record makes real model calls and runs real tools.",
    )


def _set_dummies(config: pytest.Config) -> None:
    if _DUMMIES not in config.stash:
        dummies = config.stash[_DUMMIES] = Dummies(config)
        config.add_cleanup(dummies.unset)
        dummies.set()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Sets the dummy credentials early, since a conftest.py may import a module that builds a client."""
    _set_dummies(early_config)
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agentvcr(file=None, *, tools=(), allow=(), rerun=(), secrets=None): "
        "serve the test's model and tool calls from its recording. --agentvcr=record makes that.",
    )
    _set_dummies(config)


def pytest_collection_finish(session: pytest.Session) -> None:
    """Removes the dummy credentials, since a test that is not replayed would really send them."""
    session.config.stash[_DUMMIES].unset()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    if item.get_closest_marker("agentvcr") is None:
        return (yield)
    dummies = item.config.stash[_DUMMIES]
    dummies.set()
    try:
        return (yield)
    finally:
        dummies.unset()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if item.get_closest_marker("agentvcr") is None:
        return (yield)
    from .running import taped

    with taped(item):
        return (yield)
