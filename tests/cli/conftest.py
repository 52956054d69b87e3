import json
import shlex

import pytest

from agentvcr_nb.cli import main


@pytest.fixture
def cli(folder, capsys):
    """The command in this process. With `--json`, what it printed as data."""

    def call(*words, code=0):
        assert main(words) == code, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in words else printed.out + printed.err

    return call


@pytest.fixture
def follow(cli):
    """Runs the next command that an answer suggests."""

    def call(answer, why):
        command = next(hint["command"] for hint in answer["next"] if why in hint["why"])
        return cli(*shlex.split(command)[1:], "--json")

    return call
