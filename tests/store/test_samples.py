"""The format promise: what any released version wrote still opens, replays and forks."""

import datetime
import decimal
import re
import shutil
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.secrets import key
from agentvcr_nb.secrets.vault import vault
from agentvcr_nb.store.database import FORMAT
from tests.notebooks import stored_bytes
from tests.store.elsewhere import file_bytes
from tests.store.samples import make

NAMES = [f"{kind}.{ending}" for kind in ("plain", "encrypted") for ending in ("avcr", "sqlite")]
SAMPLES = [f"{version}/{name}" for version in range(1, FORMAT + 1) for name in NAMES]


@pytest.fixture
def their_identity(folder, monkeypatch):
    make.install_identity(folder)
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    for name, empty in vars(type(vault)()).items():
        monkeypatch.setattr(vault, name, empty)
    key.user_key.cache_clear()
    yield
    key.user_key.cache_clear()


def opened(sample):
    copy = shutil.copy(make.HERE / sample, ".")
    vcr.configure(key=make.KEY if "encrypted" in sample else None)
    return vcr.load(copy) if sample.endswith(".avcr") else vcr.load("trace", store=copy)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_opens_for_anyone(folder, sample):
    trace = opened(sample)
    assert (trace.status, trace.result, trace[4].text) == ("ok", "Refunded 120", "Refunded 120")
    assert [step.name for step in trace][1::2] == ["lookup_order", "issue_refund"]
    assert vars(trace.state_at(2)["policy"]) == {
        "limit": 500,
        "since": datetime.date(2024, 1, 31),
        "fees": {7: decimal.Decimal("0.10"), (0, 1): b"\xff"},
    }
    assert len(trace.to_df("effects").query("name == 'issue_refund'")) == 2
    assert [(edit.who, edit.after) for edit in trace._tree()[1].edits][:1] == [("sample", 50)]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_replays_and_forks_for_its_owner(their_identity, shell, server, ledger, sample):
    shell.run(f"URL = {server.url!r}\n{make.SETUP}")
    trace = opened(sample)
    again = trace.replay()
    assert (again.status, again.result, server.calls) == ("ok", "Refunded 120", 0)
    for limit in (50, 30):
        branch = trace.fork(2, state={"policy.limit": limit}, allow=["issue_refund"])
        assert branch.result == f"Refunded {limit}"
    assert ledger.lines == ["992 30"]


def test_the_samples_say_nothing_of_the_machine_that_made_them(folder):
    Path(".agentvcr").mkdir()
    shutil.copy(make.HERE / f"{FORMAT}/plain.sqlite", ".agentvcr/runs.sqlite")
    data = stored_bytes(folder) + file_bytes(make.HERE / f"{FORMAT}/plain.avcr")
    assert re.findall(rb'"/(?!v1/)[a-z]\w+/[\w./-]+|site-packages|the-password-of|sk-sample', data) == []
    assert set(vcr.runs().id) and {row.owner for row in vcr.load("trace")._run.log.home.rows()} == {""}
