import json
import sys
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.data.state import Inert
from agentvcr_nb.store import compression, locate
from agentvcr_nb.tape import blobs
from tests.store import shop
from tests.store.elsewhere import members, python, reopened, write_members

MODULE = """
import enum, pathlib, numpy, agentvcr_nb as vcr
pathlib.Path("imported.txt").touch()

class Mood(enum.Enum):
    CALM = 1

class Basket:
    def __init__(self):
        self.items, self.mood, self.weights = ["tea"], Mood.CALM, numpy.arange(3)

@vcr.tool(safe=True)
def add(basket, item):
    basket.items.append(item)
    return basket

@vcr.track
def fill(item):
    basket = Basket()
    add(basket, item)
    return basket
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A folder with two runs that someone else recorded."""
    home = tmp_path_factory.mktemp("theirs")
    (home / "their_agent.py").write_text(MODULE)
    python(
        f"""
        import os, sys
        os.chdir({str(home)!r}), sys.path.append({str(home)!r})
        import their_agent
        for item in ("milk", "jam"):
            their_agent.fill(item), vcr.last().save(item)
        """,
        XDG_DATA_HOME=str(home),
    )
    return home


@pytest.fixture
def milk(theirs, folder, monkeypatch):
    monkeypatch.syspath_prepend(theirs)
    yield theirs / "milk.avcr"
    sys.modules.pop("their_agent", None)


def is_trusted(trace):
    try:
        return trace.replay().status == trace.status
    except vcr.VCRError as refusal:
        assert "trust=True" in str(refusal)
        return False


def test_someone_elses_run_is_looked_at_with_inert_objects_and_imports_nothing(milk, theirs, monkeypatch):
    unpickled = []
    monkeypatch.setattr("agentvcr_nb.state.codec.decode.pickle.loads", lambda *given: unpickled.append(given))
    first, second = vcr.load(milk), vcr.load(theirs / ".agentvcr")
    basket = first.state_at(0)["basket"]
    assert (basket.items, first.result.items) == (["tea"], ["tea", "milk"])
    assert {type(value) for value in (basket, basket.mood, basket.weights, first[0].output)} == {Inert}
    assert (first.diff(second).first, len(first.df)) == (0, 1)
    first.summary(), first.to_df("changes"), first.history("basket.items"), first.masked()
    first.export("page.html"), first.export("copy.avcr", mask=str.lower), first.save("again")
    with pytest.raises(vcr.VCRError, match=r"(?s)their_agent:fill.*trust=True"):
        first.fork(0)
    assert ("their_agent" in sys.modules, Path("imported.txt").exists(), unpickled) == (False, False, [])


def test_trust_is_for_one_trace_and_is_not_inherited(milk):
    trusted = vcr.load(milk, trust=True)
    branch = trusted.fork(0, input={"item": "oats"})
    assert (type(branch.result).__name__, branch.result.items) == ("Basket", ["tea", "oats"])
    twig = branch.fork(1)
    assert is_trusted(vcr.load(branch.id, trust=True))
    later = [milk, trusted.id, branch.id, twig.id, trusted.save("again"), twig.save("twig")]
    assert [is_trusted(vcr.load(ref)) for ref in later] == [False] * 6
    assert not is_trusted(reopened(twig.id))


def test_a_forked_file_does_not_take_over_a_name(milk):
    vcr.load(milk).fork(1, trust=True)
    with pytest.raises(vcr.VCRError, match="no run"):
        vcr.load("fill")


@pytest.fixture
def paid(folder):
    """A branch with an edit and an `allow`."""
    shop.checkout()
    return vcr.last().fork(1, input={"amount": 7777}, allow=["pay"])


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (0, b'"leave":"allow"', b'"leave":"rerun"'),
        (0, b'"effect":true', b'"effect":false'),
        (1, b'"allow":["pay"]', b'"allow":[]'),
        (1, b'"who":"', b'"who":"not '),
        (1, b"7777", b"7778"),
        (2, b'"shelf"', b'"shell"'),
    ],
)
def test_a_change_to_any_part_of_a_run_ends_its_trust(paid, part, old, new):
    store = locate.open_store()
    assert is_trusted(reopened(paid.id))
    rows = {seq: row.decode().split("\n") for seq, row in store.events(paid.id)}
    refs = next(refs for refs in rows.values() if old in store.blob(refs[part + 1]))
    refs[part + 1] = ref = blobs.reference(changed := store.blob(refs[part + 1]).replace(old, new))
    store.write(
        paid.id, [(seq, "\n".join(row).encode()) for seq, row in rows.items()], {ref: changed}, uses=[]
    )
    assert not is_trusted(reopened(paid.id))


@pytest.mark.parametrize("column", ["tree", "parent", "name"])
def test_a_run_that_is_moved_to_another_family_is_not_trusted(paid, column):
    locate.open_store().database.query(f"UPDATE {{runs}} SET {column} = 'other' WHERE id = ?", [paid.id])
    assert not is_trusted(reopened(paid.id))


def test_a_run_that_is_cut_short_is_not_trusted(folder):
    shop.checkout(70)
    query = locate.open_store().database.query
    query("DELETE FROM {events} WHERE seq > 255")
    query("UPDATE {runs} SET status = 'interrupted'")
    assert not is_trusted(reopened("checkout"))


def test_a_changed_long_text_is_refused(paid):
    query = locate.open_store().database.query
    name = blobs.hash_of(blobs.reference(paid[0].output.encode()))
    query("UPDATE {blobs} SET data = ? WHERE hash = ?", [compression.compress(b"forged"), name])
    with pytest.raises(vcr.VCRError, match="does not match its hash"):
        reopened(paid.id)[0].output  # noqa: B018


@pytest.mark.parametrize("change", ["a run with an effect is taken out", "a long text"])
def test_a_changed_file_is_not_trusted_and_saving_it_again_does_not_help(paid, change):
    contents = members(file := paid.save("run"))
    assert is_trusted(vcr.load(file))
    if change == "a long text":
        contents["packs/0"] = contents["packs/0"].replace(
            b"Page a0 of the catalogue: " + shop.prose("a0", 200).encode(), b"x" * 226
        )
    else:
        index = json.loads(contents["index.json"])
        contents["index.json"] = json.dumps({**index, "runs": index["runs"][:1]})
    write_members(file, contents)
    assert not is_trusted(vcr.load(file))
    if change != "a long text":
        assert not is_trusted(vcr.load(vcr.load(file, trust=True).save("again")))


def test_allow_does_not_repeat_someone_elses_call_that_has_a_masked_argument(folder, ledger):
    token = "sk-trust-0123456789abcdefghijk"
    python(f"shop.checkout(amount={token!r})", XDG_DATA_HOME=str(folder))
    theirs = vcr.load("checkout", trust=True)
    given = dict.fromkeys(theirs.masked().query("name.str.startswith('token')").name, token)
    with pytest.raises(vcr.VCRError, match="cannot tell a repeat"):
        theirs.fork(1, allow=["pay"], secrets=given)
    held = theirs.fork(1, secrets=given)
    assert (held.status, held.blocked.name, ledger.lines) == ("blocked", "pay", [f"0 {token}"])
