"""The format promise: what any released version wrote still opens, replays and forks."""

import base64
import datetime
import decimal
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.session import session
from agentvcr_nb.store import locate
from agentvcr_nb.store.schema import FORMAT
from tests.notebooks import stored_bytes
from tests.store.elsewhere import copied_store, file_bytes
from tests.store.samples import make, variety, warehouse

VERSIONS = range(1, FORMAT + 1)
KINDS = [f"{version}/{kind}" for version in VERSIONS for kind in ("plain", "encrypted")]
SAMPLES = [f"{kind}.{ending}" for kind in KINDS for ending in ("avcr", "sqlite", "sql")]


@pytest.fixture
def opened(folder, request):
    def open_sample(sample):
        vcr.configure(key=make.KEY if "encrypted" in sample else None)
        if sample.endswith(".avcr"):
            return vcr.load(shutil.copy(make.HERE / sample, "."))
        return vcr.load("trace", store=copied_store(sample, request))

    return open_sample


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_opens_for_anyone(opened, sample):
    trace = opened(sample)
    assert (trace.status, trace.result, trace[4].text) == ("ok", "Refunded 120", "Refunded 120")
    assert [step.name for step in trace][1::2] == ["lookup_order", "issue_refund"]
    assert vars(trace.state_at(2)["policy"]) == {
        "limit": 500,
        "since": datetime.date(2024, 1, 31),
        "fees": {7: decimal.Decimal("0.10"), (0, 1): b"\xff"},
    }
    assert len(trace.to_df("effects").query("name == 'issue_refund'")) == 2
    assert [(edit.who, edit.after) for edit in trace._run.tree()[1].edits][:1] == [("sample", 50)]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_replays_and_forks_for_its_owner(their_identity, opened, shell, server, ledger, sample):
    shell.run(f"URL = {server.url!r}\n{make.SETUP}")
    trace = opened(sample)
    again = trace.replay()
    assert (again.status, again.result, server.calls) == ("ok", "Refunded 120", 0)
    for limit in (50, 120, 30, 30):
        branch = trace.fork(2, state={"policy.limit": limit}, allow=["issue_refund"])
        assert branch.result == f"Refunded {limit}"
    assert ledger.lines == ["992 30"]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_kind_of_run_reads_as_it_did_for_the_release_that_made_it(folder, request, version):
    store = copied_store(f"{version}/variety.sqlite", request)
    expected = json.loads((make.HERE / f"{version}/variety.json").read_text())
    assert variety.everything(store) == expected
    locate.open_store(store).writable  # noqa: B018 - this upgrades it
    session.reset()
    assert variety.everything(store) == expected


@pytest.fixture(params=VERSIONS)
def old(request, their_identity, shell):
    """Loads the runs of the variety store, in a notebook that has run their set-up cell."""
    store = copied_store(f"{request.param}/variety.sqlite", request)
    variety.install_library()
    shell.run(variety.SETUP)
    yield lambda name: vcr.load(name, store=store)
    sys.modules.pop("sample_crew")
    sys.path.remove("site-packages")


@pytest.mark.parametrize("name", variety.NAMES)
def test_every_kind_of_run_replays(old, ledger, name):
    trace = old(name)
    again = trace.replay()
    assert (again.status, again.result, again.error, again.warnings) == (
        trace.status,
        trace.result,
        trace.error,
        [],
    )
    assert ledger.lines == []


@pytest.mark.parametrize("name", ["threads", "tasks", "library", "paused", "imported"])
def test_an_old_payment_never_looks_new(old, ledger, name):
    trace = old(name)
    branch = trace.fork(0, allow=["pay", "charge"])
    again = vcr.load(branch.save("branch")).fork(0, allow=["pay", "charge"])
    assert (branch.result, again.result, ledger.lines) == (trace.result, trace.result, [])


def test_an_old_failure_and_an_old_kill_can_be_gone_on_from(old, ledger):
    assert old("failed").resume(allow=["pay"]).result == ({"paid": 5}, {"paid": 13})
    unsure = old("killed").resume(allow=["pay"])
    assert (unsure.blocked.reason, ledger.lines) == ("unsettled", ["pay 13"])


@pytest.mark.parametrize("owner", [True, False], ids=["for its author", "for anyone"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_pytest_recording_replays(folder, ledger, kind, owner):
    Path("test_sample.py").write_text(make.TEST)
    make.RECORDING.parent.mkdir(parents=True)
    shutil.copy(make.HERE / f"{kind}.test.avcr", make.RECORDING)
    environment = {**os.environ, "AGENTVCR_KEY": make.KEY if "encrypted" in kind else ""}
    if owner:
        make.install_identity(folder)
        environment["XDG_DATA_HOME"] = str(folder)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], env=environment, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout
    assert ledger.lines == []


@pytest.fixture(params=VERSIONS[1:])
def shipped(request, their_identity, shell):
    warehouse.prepare(shell)
    vcr.configure(store=copied_store(f"{request.param}/warehouse.sqlite", request))
    return vcr.load("shipped")


def test_large_values_files_and_notes_read_as_they_were_written(shipped, shell):
    before, after = shipped.state_at(0), shipped.state_at(2)
    assert shipped[0].input == {"orders": shell["orders"], "name": "order 5"}
    assert (before["orders"], before["vectors"]) == (shell["orders"], shell["vectors"])
    assert after["orders"]["order 5"] == {"items": [5], "paid": True}
    assert (before["stock"] - after["stock"]).nonzero()[0].tolist() == [30_000]
    assert base64.b64decode(shipped[0].output.partition(",")[2]) == bytes(range(256)) * 20
    assert [shipped.files_at(at)["labels/1.txt"] for at in (0, 2)] == [b"Blank", b"Sent"]
    (row,) = vcr.runs(depot="north").itertuples()
    assert (row.id, row.speed, row.notes) == (shipped.id, 0.25, "It went out late.")


def test_an_old_call_with_a_large_argument_never_looks_new(shipped, ledger):
    assert (shipped.replay().status, shipped.fork(0, allow=["ship"]).result) == ("ok", shipped.result)
    assert ledger.lines == []
    shipped.fork(0, state={"orders['order 9']['paid']": True}, allow=["ship", "label"])
    assert ledger.lines == ["ship order 5"]


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (path.parent.name, path.stem)
        for path in sorted(make.HERE.glob("*/*.sqlite"))
        if path.stem != "encrypted"
    ],
)
def test_the_samples_say_nothing_of_the_machine_that_made_them(folder, version, name):
    Path(".agentvcr").mkdir()
    shutil.copy(make.HERE / f"{version}/{name}.sqlite", ".agentvcr/runs.sqlite")
    # A run with files has the path of the temporary folder that it was made in.
    data = stored_bytes(folder) + file_bytes(make.HERE / f"{version}/plain.avcr")
    told = rb'"/(?!v1/|tmp/tmp)[a-z]\w+/[\w./-]+|/site-packages|the-password-of|sk-sample|sk-variety'
    assert re.findall(told, data) == []
    assert {row.owner for row in locate.open_store().rows()} == {""}
