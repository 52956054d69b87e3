"""Arrays and tables of any library: which calls are the same, and what a fork does to them."""

import pytest

from tests.notebooks import problems_of

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
SETUP = """
import array, numpy as np, pandas as pd, polars as pl, pyarrow as pa

@vcr.tool(safe=True)
def think():
    return 0

@vcr.tool
def send(rows):
    log("sent")

@vcr.tool(safe=True)
def login(password):
    pass

def with_attrs(frame, **attrs):
    frame.attrs = attrs
    return frame
"""
EQUAL = [
    "pa.table({'amount': [10, 20, 30 + n]}).slice(0, 2)",
    "pa.chunked_array([[10, 20, 30][: n + 1], [10, 20, 30][n + 1 :]])",
    "pl.DataFrame({'who': ['ann', 'bob', str(n)], 'amount': [1, None, n]}).head(2)",
    "np.array(['ann', 'bob', 'carol' * (n + 1)])[:2]",
    "pd.Series(['a', 'b', 'a'][: 2 + n]).unique()",
    "pd.DataFrame({'amount': [10, 20, None if n else 30]}).head(2)",
    "pd.DataFrame({'who': pd.Categorical(['ann', str(n)])}).head(1)",
    "pd.DataFrame({'when': pd.date_range('2020', periods=3 + n, tz='UTC')}).head(3)",
]
DIFFERENT = [
    "pd.DataFrame({'account': pd.array([2**60 + n, None], dtype='Int64')})",
    "pd.DataFrame({'account': pd.array([2**60 + n, None], dtype='int64[pyarrow]')})",
    "pd.DataFrame({'account': pd.Categorical([2**60 + n, None])})",
    "pd.Series(pd.array([[2**60 + n, None]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))))",
    "pd.DataFrame({'when': pd.to_datetime([10**18 + n], utc=True)})",
    "pd.Series(1, pd.MultiIndex.from_tuples([(1, 2)], names=['from', 'to'][:: 1 - 2 * n]))",
    "with_attrs(pd.DataFrame({'amount': [5]}), currency=['EUR', 'USD'][n])",
    "pd.DataFrame({'total': [5]}).rename_axis(['payer', 'payee'][n], axis=1)",
    "pa.table({'amount': [10, 20, 30]}).slice(n, 2)",
    "pl.DataFrame({'amount': [10, 20]}).filter(pl.col('amount') > 15 * n)",
    "pl.LazyFrame({'amount': [10, 20]}).filter(pl.col('amount') > 15 * n)",
    "pl.Series('who', ['ann', None, str(n)])",
]


@pytest.fixture
def desk(bank):
    bank.run(SETUP)
    return bank


@pytest.mark.parametrize("rows", EQUAL + DIFFERENT)
def test_rows_are_sent_again_only_if_they_differ(desk, ledger, rows):
    trace = desk.record(f"n = think()\nsend({rows})")
    assert trace.replay().status == "ok"
    trace.fork(0, output=1, allow=["send"])
    assert len(ledger.lines) == (1 if rows in EQUAL else 2)


@pytest.mark.parametrize("size", [20, 200_000])
def test_bytes_are_the_same_once_a_secret_in_them_is_known(desk, folder, ledger, size):
    (folder / "word").write_text(f"Zq81hf02jd93k{size}aa")
    desk.run(f"body = b'\\xff' * {size} + b' ' + open('word', 'rb').read()")
    trace = desk.record("think()\nsend(body)\nlogin(open('word').read())")
    assert (trace.replay().status, trace.fork(0, output=1, allow=["send"]).status) == ("ok", "ok")
    assert ledger.lines == ["sent"]


@pytest.mark.parametrize(
    ("made", "cell"),
    [
        ("pl.DataFrame({'n': [1, 2]})", "data[0, 'n']"),
        ("pl.Series([1, 2])", "data[0]"),
        ("array.array('q', [1, 2])", "data[0]"),
    ],
)
def test_a_change_in_place_is_served_rewound_and_rolled_back(desk, ledger, made, cell):
    desk.run(f"data = {made}\n@vcr.tool\ndef add():\n    log('added')\n    {cell} += 10")
    trace = desk.record(f"add()\n{cell} += think()\n{cell}")
    assert (trace.result, trace.replay().result, trace.fork(1, output=100).result) == (11, 11, 111)
    assert (desk.value(cell), ledger.lines) == (11, ["added"])


@pytest.mark.parametrize(
    ("made", "change", "told"),
    [
        ("a = [{'v': 0}]; b = pd.DataFrame({'row': a})", "a[0]['v'] += 1", "b shares data with another"),
        (
            "a = pd.DataFrame({'x': [0], 'k': 1}); b = a.groupby('k')",
            "a.iat[0, 0] += 1",
            "b shares data with a.",
        ),
        ("a = np.zeros((9, 2)); b = pd.DataFrame(a, copy=False)", "a[0, 0] += 1", "b shares data with a."),
        ("a = np.zeros(9); b = np.broadcast_to(a, (2, 9))", "a[0] += 1", "b shares data with a."),
        ("a = np.zeros(9); b = a[::2]", "a[0] += 1", ""),
        ("a = np.zeros((9, 2)); b = pd.DataFrame(a, copy=False)", "a", ""),
        ("a = pd.DataFrame({'x': [0], 'y': 0}); b = a[['y']]", "a.iat[0, 0] += 1", ""),
    ],
)
def test_a_fork_says_where_it_parts_what_the_run_changed_as_one(desk, made, change, told):
    desk.run(made)
    branch = desk.record(f"think()\n{change}\nb is a").fork(0, output=1)
    assert [warning[: len(told)] for warning in branch.warnings] == ([told] if told else [])


@pytest.mark.parametrize(("mode", "problems"), [("c", 1), ("r+", 0), ("r", 0)])
def test_a_copy_on_write_memory_map_is_a_problem(desk, mode, problems):
    desk.run(f"np.save('a.npy', np.zeros(9))\nmapped = np.load('a.npy', mmap_mode={mode!r})")
    assert len(problems_of(desk.record("think() + len(mapped)"))) == problems
