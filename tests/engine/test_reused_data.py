"""What was read of large plain data serves the next run only while nothing in it has changed."""

import copy
import random
import threading

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.state.tracking import trees
from tests.notebooks import stored_bytes

db = {}
LONG = "A note that is long enough to be stored as a text of its own, and to be shared by all runs. " * 2


def rows(count):
    return {f"o{n}": {"items": [{"count": n}], "tags": [], "v": [0.5] * 70} for n in range(count)}


@pytest.fixture
def readings(folder, monkeypatch):
    """Each time that a tree is read anew."""
    db.clear()
    db.update(orders=rows(20), users=[[n, LONG] for n in range(20)])
    found, read = [], trees._Reader.tree
    monkeypatch.setattr(trees, "_WIDE", 10)
    monkeypatch.setattr(trees, "_FEWEST_NODES", 10)

    def counted(self, top, *rest):
        found.extend(name for name, value in db.items() if value is top.value)
        return read(self, top, *rest)

    monkeypatch.setattr(trees._Reader, "tree", counted)
    return found


@vcr.tool(safe=True)
def bump(order):
    db["orders"][order]["items"][0]["count"] += 1


@vcr.track
def look(order=None):
    if order:
        bump(order)
    return len(db)


def stored_start():
    look()
    return vcr.load(vcr.last().id).state_at(0)["db"]


def test_unchanged_data_is_read_once_and_is_whole_in_another_store(readings, folder):
    assert stored_start() == db
    vcr.configure(store=folder / "other")
    assert stored_start() == db and vcr.last().replay().status == "ok"
    assert readings == ["orders", "users"]


def test_a_change_in_a_run_on_reused_data_is_served_and_rolled_back(readings):
    look()
    look("o3")
    trace = vcr.last()
    assert trace.state_at(1)["db"] == db != trace.state_at(0)["db"]
    db["orders"]["o3"]["items"][0]["count"] = 77
    branch = trace.fork(0, input={"order": "o4"})
    assert [branch.state_at(1)["db"]["orders"][key]["items"] for key in ("o3", "o4")] == [
        [{"count": 3}],
        [{"count": 5}],
    ]
    assert stored_start() == db and db["orders"]["o3"]["items"] == [{"count": 77}]
    assert readings.count("users") == 1


CHANGES = [
    lambda row: row["items"][0].update(count=True),
    lambda row: row["items"].append({"count": 0}),
    lambda row: row["tags"].append("new"),
    lambda row: row["tags"].clear(),
    lambda row: row["v"].__setitem__(69, 1),
    lambda row: row.update(tags=row.pop("tags")),
    lambda row: row.update(tags=db["users"][0]),
    lambda row: row.update(more=(1, [2])),
    lambda row: row.pop("more", None),
    lambda row: db["orders"].pop(next(iter(db["orders"]))),
    lambda row: db.update(orders=rows(20)),
    lambda row: db.update(last=row),
    lambda row: db.pop("last", None),
    lambda row: None,
]


@pytest.mark.parametrize("seed", range(4))
def test_each_run_starts_and_ends_with_the_data_as_it_is(readings, seed):
    chance, pause = random.Random(seed), vcr.tool(lambda: None)

    def change():
        if chance.random() < 0.5:
            chance.choice(CHANGES)(chance.choice(list(db["orders"].values())))

    @vcr.track
    def work():
        pause()
        change()
        return len(db)

    for _ in range(25):
        change()
        before = copy.deepcopy(db)
        work()
        trace = vcr.last()
        assert [repr(trace.state_at(at)["db"]) for at in (0, 1)] == [repr(before), repr(db)]
    assert 2 < len(readings) < 50


def test_a_password_that_is_a_plain_word_is_masked_once_the_environment_has_it(readings, monkeypatch):
    db["orders"]["o1"]["tags"].append("lanternfish")
    assert stored_start() == db
    monkeypatch.setenv("SHOP_PASSWORD", "lanternfish")
    assert stored_start()["orders"]["o1"]["tags"][0].startswith("[secret:")


def test_a_secret_that_is_learned_between_two_runs_is_masked_in_the_second(readings, folder, monkeypatch):
    secret = "blue-harbour-lantern-4821"
    db["orders"]["o1"]["tags"].append(f"sent with {secret}")
    db["users"][1].append(f"{LONG} {secret}")
    look()
    monkeypatch.setenv("SHOP_API_KEY", secret)
    vcr.configure(store=folder / "second" / ".agentvcr")
    found = stored_start()
    assert found["users"][0] == db["users"][0] and secret not in repr(found)
    assert secret.encode() not in stored_bytes(folder / "second")
    assert vcr.last().replay().status == "ok"


def test_runs_at_the_same_time_each_see_the_change(readings):
    look()
    together = threading.Barrier(2)

    @vcr.track
    def work(first):
        together.wait()
        if first:
            db["users"][5].append("changed")
        together.wait()
        return len(db)

    threads = [threading.Thread(target=work, args=[first]) for first in (True, False)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    traces = [vcr.load(run) for run in vcr.runs(name="work").id]
    assert [trace.state_at(len(trace))["db"]["users"][5][-1] for trace in traces] == ["changed"] * 2
