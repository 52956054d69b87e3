"""`@pytest.mark.agentvcr`: `pytest --agentvcr=record` records a test, and plain `pytest` replays it.

pytest loads this in every project, whatever its version. So this file uses nothing new of pytest or of
pluggy, such as a stash or `wrapper=True`, and the rest of the package is imported only where a test needs it.
"""

from __future__ import annotations

import weakref
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import summary
from .dummies import Dummies

_dummies: weakref.WeakKeyDictionary[pytest.Config, Dummies] = weakref.WeakKeyDictionary()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentvcr")
    group.addoption(
        "--agentvcr",
        choices=("replay", "record", "update"),
        default="replay",
        help="What tests marked agentvcr do. record makes real model calls and runs real tools. "
        "update records anew from the first difference, and runs no tool with a side effect unasked.",
    )
    permissions = {
        "allow": "let new calls of this tool really run",
        "rerun": "let this tool really run after the first difference, even if that repeats a call",
        "reuse": "serve this tool's recorded result even if it is stale",
    }
    for name, meaning in permissions.items():
        group.addoption(
            f"--agentvcr-{name}",
            action="append",
            default=[],
            metavar="NAME",
            help=f"In an update, {meaning}.",
        )


def _set_dummies(config: pytest.Config) -> None:
    if config not in _dummies:
        dummies = _dummies[config] = Dummies(config)
        config.add_cleanup(dummies.unset)
        dummies.set()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    """Sets the dummy credentials early, since a conftest.py may import a module that builds a client."""
    _set_dummies(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "agentvcr(file=None, *, tools=(), allow=(), rerun=(), secrets=None): "
        "serve the test's model and tool calls from its recording. --agentvcr=record makes that.",
    )
    for name in ("allow", "rerun", "reuse"):
        if config.getoption(f"agentvcr_{name}") and config.getoption("agentvcr") != "update":
            raise pytest.UsageError(f"--agentvcr-{name} goes with --agentvcr=update.")
    _set_dummies(config)


def pytest_collection_finish(session: pytest.Session) -> None:
    """Removes the dummy credentials, since a test that is not replayed would really send them."""
    _dummies[session.config].unset()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    if item.get_closest_marker("agentvcr") is None:
        yield
        return
    dummies = _dummies[item.config]
    dummies.set()
    try:
        yield
    finally:
        dummies.unset()


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    __tracebackhide__ = True
    if item.get_closest_marker("agentvcr") is None:
        yield
        return
    if not hasattr(item, "path"):
        pytest.fail(
            f"@pytest.mark.agentvcr needs pytest 7 or later, not {pytest.__version__}.", pytrace=False
        )
    from .running import taped

    with taped(item):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if said := vars(item).pop(summary.ATTRIBUTE, None):
        setattr(outcome.get_result(), summary.ATTRIBUTE, said)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    summary.write(terminalreporter)
