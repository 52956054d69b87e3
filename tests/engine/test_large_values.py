"""Large data in the state is stored by what changes, and forks beside it are as right as any."""

import base64
import re

import numpy as np
import pytest

import agentvcr_nb as vcr
from tests.notebooks import BANK, KEY, stored_bytes

DATABASE = """
db = {"orders": {f"o{n}": {"items": [{"count": n}], "note": "x"} for n in range(1500)}}
vectors = [[n / 7 + m for m in range(100)] for n in range(30)]

@vcr.tool
def add(data, order):
    log(order)
    data["orders"][order]["items"][0]["count"] += 1
    return data["orders"][order]

def count(order):
    return db["orders"][order]["items"][0]["count"]
"""
TABLE = """
import numpy as np, pandas as pd
dice = np.random.default_rng(0)
array = dice.normal(size=(ROWS, 4))
times = pd.date_range("2024", periods=ROWS, freq="s")
frame = pd.DataFrame({"x": dice.normal(size=ROWS), "when": times, "who": "al"})
view = array[:, 1]

@vcr.tool
def put(row, value):
    log(row)
    array[row, 1] = frame.loc[row, "x"] = value
"""


def disk(folder):
    return sum(file.stat().st_size for file in (folder / ".agentvcr").iterdir())


def test_a_large_argument_is_stored_once_and_reads_as_it_was_at_each_call(bank, folder):
    bank.run(DATABASE)
    bank.record("add(db, 'o1')")
    one = len(stored_bytes(folder))
    trace = bank.record("for n in range(20):\n    add(db, f'o{n}')")
    assert len(stored_bytes(folder)) < 2.5 * one
    trace.save("run.avcr")
    for run in (trace, vcr.load("run.avcr")):
        counts = [run[at].input["data"]["orders"]["o5"]["items"][0]["count"] for at in (5, 6)]
        assert counts == [5, 6] and run[19].input["order"] == "o19"
    trace.save("calls.avcr", state=False)
    assert "orders" not in str(vcr.load("calls.avcr")[3].input) + vcr.load("calls.avcr")[3].preview[0]


def test_a_tool_is_found_after_much_work_on_the_data(shell, folder):
    """The search for tools gives up on a function that is called for each row, and not on the reply."""
    shell.run("""
import agentvcr_nb as vcr
def weigh(value):
    return sum(map(weigh, value)) if type(value) is list else 1
def send(text):
    with open("sent.txt", "a") as file:
        file.write(text)
ask = vcr.llm(lambda prompt: "Action: send[hello there]")
def agent():
    reply = ask("go")
    weigh([[1] * 50] * 100)
    send(reply.partition("[")[2][:-1])
""")
    trace = shell.record("agent()")
    assert [step.name for step in trace][1:] == ["send"] and trace.replay().status == "ok"
    assert (folder / "sent.txt").read_text() == "hello there"


def test_a_save_without_state_leaves_a_large_argument_out(bank):
    bank.run(DATABASE)
    bank.record("add(db, 'o1')").save("calls.avcr", state=False)
    given = vcr.load("calls.avcr")[0].input
    assert (
        given["order"] == "o1"
        and "kept with the variables" in str(given["data"])
        and "o1499" not in str(given)
    )


def test_a_served_call_makes_its_change_deep_inside_and_a_fork_leaves_none(bank, ledger):
    bank.run(DATABASE)
    trace = bank.record("row = add(db, 'o1400')\nask('a')\ncount('o1400'), row is db['orders']['o1400']")
    bank.run(
        "db['orders']['o1400']['items'][0]['count'] = 7; db['orders']['new'] = kept = db['orders']['o3']"
    )
    for branch in (trace.replay(), trace.fork(0), trace.fork(1)):
        assert (branch.status, branch.result) == ("ok", (1401, True))
    assert ledger.lines == ["o1400"]
    assert bank.value("count('o1400'), db['orders']['new'] is kept is db['orders']['o3']") == (7, True)


def test_a_row_that_has_moved_is_changed_where_it_is_now(bank):
    bank.run(DATABASE)
    moved = "orders = db['orders']\nask('a')\norders['o9'], orders['o1400'] = orders['o1400'], orders['o9']\n"
    trace = bank.record(f"{moved}add(db, 'o9')\ncount('o9'), count('o1400')")
    assert trace.replay().result == trace.result == (1401, 9)


def test_a_call_on_edited_data_is_another_call(bank, ledger):
    bank.run(DATABASE)
    trace = bank.record("ask('a')\nadd(db, 'o1')")
    branch = trace.fork(0, state={"db['orders']['o900']['note']": "y"})
    assert branch.blocked.input["data"]["orders"]["o900"]["note"] == "y"
    assert "data['orders']['o900']['note']='x'" in branch.blocked.why and ledger.lines == ["o1"]


def test_a_large_argument_of_a_step_inside_a_served_one_stays_readable(bank):
    bank.run(f"{DATABASE}\n@vcr.tool\ndef outer():\n    add(db, 'o1'), add(db, 'o1')")
    branch = bank.record("outer()\nask('a')").fork(3)
    assert [branch[at].input["data"]["orders"]["o1"]["items"][0]["count"] for at in (1, 2)] == [1, 2]


@pytest.mark.parametrize("write", ["[5] = True", "[0] = -0.0", ".append('x')", ".reverse()"])
def test_a_long_list_of_floats_is_rewound(bank, write):
    bank.run(DATABASE)
    was = repr(bank["vectors"][0])
    trace = bank.record(f"first = repr(vectors[0])\nask('a')\nvectors[0]{write}\nask('b')\nfirst")
    now = repr(bank["vectors"][0])
    assert [repr(trace.state_at(at)["vectors"][0]) for at in (0, 1)] == [was, now]
    assert trace.fork(0).result == was and repr(bank["vectors"][0]) == now
    assert trace.fork(0, state={"vectors[0][1]": 9.5}).result == was.replace(" 1.0,", " 9.5,")


def test_a_table_past_the_old_limit_is_state_and_a_cell_costs_a_chunk(kernel, folder, ledger):
    set_up = f"{BANK}\nROWS = 300_000\n{TABLE}"
    kernel.run(set_up)
    kernel.run("%%record first --quiet\nput(0, 0.5), len(view)")
    before = disk(folder)
    kernel.run(
        "%%record trace --quiet\nwas = float(view[9])\nput(9, 1.5)\nask('a')\nwas, float(view[9]), "
        "float(frame.x[9])"
    )
    assert disk(folder) - before < 250_000 and not kernel.value("trace.warnings")
    result = kernel.value("trace.result")
    kernel.restart()
    kernel.run(f"{set_up}\ntrace = vcr.load('trace')")
    assert kernel.value("trace.fork(1).result") == result and ledger.lines == ["0", "9"]
    assert kernel.value("float(view[9]), float(trace.state_at(1)['frame'].x[9])") == (result[0], 1.5)


def test_a_fork_rolls_a_large_array_back(bank):
    bank.run(f"ROWS = 20_000\n{TABLE}")
    trace = bank.record("ask('a')\narray += 1\nframe.loc[3, 'who'] = 'bo'")
    array, frame = bank["array"].copy(), bank["frame"].copy()
    assert trace.fork(0).status == "ok"
    assert np.array_equal(bank["array"], array) and bank["frame"].equals(frame)


def test_a_large_table_that_a_tool_returns_is_still_the_agents_own(bank):
    bank.run(f"ROWS = 20_000\n{TABLE}\n@vcr.tool\ndef get():\n    return array, frame.copy()")
    trace = bank.record("one, other = get()\none is array, other.equals(frame)")
    assert trace.replay().result == trace.result == (True, True)


@pytest.mark.parametrize(
    "put_it_in",
    [
        "frame.loc[777, 'who'] = KEY",
        "frame['password'] = 'al'; frame.loc[7, 'password'] = KEY = 'tr0ub4dor'",
        "array = np.full(200_000, 32, 'uint8'); array[65_530 : 65_530 + len(KEY)] = list(KEY.encode())",
        "db['orders']['o700']['note'] = KEY",
        "db['orders']['o700']['password'] = KEY = 'tr0ub4dor'",
    ],
    ids=["a cell", "a column's name", "across two chunks", "a text", "a key's name"],
)
def test_a_secret_in_large_data_stays_off_the_disk_and_comes_back_in_a_fork(bank, folder, put_it_in):
    bank.run(f"KEY, ROWS = {KEY!r}, 20_000\n{TABLE}\n{DATABASE}\n{put_it_in}")
    trace = bank.record("add(db, 'o1')\nask('a')\nhash((array.tobytes(), frame.to_csv(), str(db)))")
    stored = stored_bytes(folder)
    unpacked = (
        base64.b64decode(text[: len(text) // 4 * 4])
        for text in re.findall(rb"[\w+/]{999,}", stored.replace(b"_", b" "))
    )
    assert bank["KEY"].encode() not in stored + b"".join(unpacked)
    assert trace.fork(1).result == trace.result
    assert trace._run.log.entries[0].head.hides == put_it_in.startswith("db")


def test_an_export_with_a_mask_has_no_chunk_of_a_table(bank):
    bank.run(f"ROWS = 20_000\n{TABLE}\n{DATABASE}")
    bank.record("put(1, 2.0)\nlen(vectors)").export("shared.avcr", mask=str.upper)
    state = vcr.load("shared.avcr").state_at(0)
    assert (
        "DataFrame" in repr(state["FRAME"]).title().replace("Dataf", "DataF")
        and state["VECTORS"] == bank["vectors"]
    )


def test_the_limit_of_the_earlier_releases_still_holds_for_arrays(bank):
    vcr.configure(max_value_bytes=100_000)
    bank.run(f"ROWS = 20_000\n{TABLE}")
    assert any("array is larger than the size limit" in told for told in bank.record("len(array)").warnings)
