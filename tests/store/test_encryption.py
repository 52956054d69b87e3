import contextlib
import json
import subprocess

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store import compression
from agentvcr_nb.tape import blobs
from tests.store import shop
from tests.store.elsewhere import file_bytes, members, python, reopened, write_members

KEY = "correct horse battery staple"
PAGE = shop.read("a0", 200).encode()


def everything(store):
    """Each value of each table, also unpacked."""
    found = b""
    for table in ("meta", "runs", "events", "blobs"):
        for row in store.database.query(f"SELECT * FROM {{{table}}}"):
            for value in row:
                found += value if isinstance(value, bytes) else str(value).encode()
                with contextlib.suppress(vcr.VCRError):
                    found += compression.decompress(value) if isinstance(value, bytes) else b""
    return found


@pytest.mark.parametrize("key", [KEY, None])
def test_neither_content_nor_its_hash_is_in_an_encrypted_store(store, key):
    vcr.configure(key=key)
    seen = []
    shop.meanwhile[1] = lambda: seen.append(everything(store))
    shop.eventful()
    shop.checkout()
    stored, ref = seen[0] + everything(store), blobs.reference(PAGE)
    telltales = [PAGE, b"amount", ref.encode(), blobs.hash_of(ref)]
    assert [telltale in stored for telltale in telltales] == [key is None] * 4
    assert KEY.encode() not in stored


def test_another_process_forks_with_the_key_from_its_environment(store):
    vcr.configure(key=KEY)
    shop.checkout()
    assert python("print(vcr.load('checkout').fork(1).result)", AGENTVCR_KEY=KEY) == "2"


@pytest.mark.parametrize(
    ("key", "message"), [(None, "no key is set.*AGENTVCR_KEY"), ("other", "key is wrong")]
)
def test_a_missing_or_wrong_key_is_named_and_nothing_is_written_without_it(store, key, message):
    vcr.configure(key=KEY)
    shop.checkout()
    file = vcr.last().save("run")
    before = everything(store)
    vcr.configure(key=key)
    for refused in (lambda: reopened("checkout"), lambda: vcr.load(file), lambda: vcr.prune(keep=0)):
        with pytest.raises(vcr.VCRError, match=message):
            refused()
    with pytest.warns(vcr.VCRWarning, match=message):
        assert shop.checkout() == 2
    assert everything(store) == before


def test_runs_from_before_the_key_open_until_they_are_pruned(store):
    shop.checkout()
    old = vcr.last().id
    vcr.configure(key=KEY)
    shop.checkout()
    assert reopened(old).replay().status == "ok"
    vcr.prune(keep=1)
    assert PAGE not in everything(store)
    assert reopened("checkout").replay().status == "ok"


def test_changed_or_swapped_rows_are_refused(store):
    vcr.configure(key=KEY)
    shop.browse("a")
    first = vcr.last().id
    shop.browse("b")
    second = vcr.last().id
    seq, data = max(store.database.query("SELECT seq, data FROM {events} WHERE run = ?", [first]))
    for wrong, run in [(data, second), (data[:-1] + bytes([data[-1] ^ 1]), first)]:
        store.database.query("UPDATE {events} SET data = ? WHERE run = ? AND seq = ?", [wrong, run, seq])
        with pytest.raises(vcr.VCRError, match="changed after it was encrypted"):
            reopened(run)


def test_an_encrypted_file_shows_only_its_format_and_salt(folder):
    vcr.configure(key=KEY)
    shop.checkout()
    file = vcr.last().save("run")
    contents = members(file)
    assert json.loads(contents["agentvcr.json"]).keys() == {"format", "lock"}
    assert not any(text in file_bytes(file) for text in (PAGE, b"checkout", vcr.last().id.encode()))
    assert vcr.load(file).fork(1).result == 2
    write_members(file, {**contents, "packs/0": contents["packs/0"][:-1] + b"?!"})
    with pytest.raises(vcr.VCRError, match="changed after it was encrypted"):
        vcr.load(file)


def test_files_are_their_owners_alone_and_git_ignores_the_store(folder):
    subprocess.run(["git", "init", "-q"], check=True)
    shop.browse()
    vcr.runs()  # opens the journal again
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], text=True)
    made = [folder / ".agentvcr", *folder.glob(".agentvcr/runs*"), vcr.last().save("run")]
    assert (status, len(made), {path.stat().st_mode & 0o77 for path in made}) == ("", 5, {0})
