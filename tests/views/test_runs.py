import datetime as dt
import decimal
import pickle

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

from agentvcr_nb.errors import VCRError
from agentvcr_nb.views.runs import browsable, retest_bundle
from agentvcr_nb.views.runs_widget import RetestWidget, RunsWidget
from tests.analysis.scripted import refund
from tests.api.asking import View

WIDGET = "application/vnd.jupyter.widget-view+json"
KEY = "sk-proj-" + "a1B2" * 10


def gone(run):
    raise VCRError(f"Run {run} is not in the store any more.")


def table():
    return pd.DataFrame(
        {
            "id": ["a1", "b2", "c3", "d4"],
            "name": pd.array(["refund", "refund", None, "Booking"], "string"),
            "status": ["ok", "error", "ok", "blocked"],
            "started": pd.date_range("2026-03-01 22:00", periods=4, freq="h", tz="UTC"),
            "steps": [5, 1200, 30, 9],
            "cost_usd": [0.5, None, 0.25, 2.0],
            "notes": [None, "Timed out\nAsk Kim", None, None],
            "reward": pd.array([1, 0, None, 1], "Int64"),
            "judged": pd.array([True, False, None, True], "boolean"),
            "unused": [None] * 4,
        }
    )


class Table:
    def __init__(self, frame):
        self.view = View(RunsWidget(frame, gone))
        self.titles = [column["title"] for column in self.page()["columns"]]

    def page(self, text="", start=0, sort=None, zone="UTC", **filters):
        sort = sort and [self.titles.index(sort.lstrip("-")), sort.startswith("-")]
        filters = [[self.titles.index(title), condition] for title, condition in filters.items()]
        return self.view.ask("runs", text, start, sort, filters, zone)

    def ids(self, *args, **kwargs):
        return " ".join(row["id"] for row in self.page(*args, **kwargs)["rows"])


def test_the_table_displays_as_a_widget_and_stays_a_dataframe():
    frame = browsable(table(), gone)
    data, _ = DisplayFormatter().format(frame)
    assert WIDGET in data and "refund" in data["text/plain"]
    assert "Ask Kim" in data["text/html"] and "vcr.load(&#x27;d4&#x27;)" in data["text/html"]
    assert type(frame) is pd.DataFrame
    assert pickle.loads(pickle.dumps(frame)).equals(table())


def test_what_pandas_makes_of_it_is_browsed_while_each_row_is_a_run(shell):
    class Own(pd.DataFrame):
        def _repr_mimebundle_(self, include, exclude):
            return {"text/x-own": "kept"}

    def shown(frame):
        return shell.ip.display_formatter.format(frame)[0]

    runs = table()
    runs.attrs["stores"] = ["here"]
    runs = browsable(runs, gone)
    best = runs.groupby("status").first()
    for kept in (runs[runs.steps > 5], runs.assign(x=1)[["id", "x"]], pd.concat([runs, runs]), best):
        assert WIDGET in shown(kept)
    counts, summary = runs.groupby("status").count(), runs.describe(include="all")
    for plain in (table(), runs[["id"]], runs[["name", "steps"]], runs[:0], runs.isna(), counts, summary):
        assert shown(plain).keys() == {"text/plain", "text/html"}
    assert shown(Own(table()))["text/x-own"] == "kept"
    assert Table(best).titles[1] == "status"


def test_the_newest_run_comes_first_unless_pandas_has_sorted_them():
    assert Table(table()).ids() == "d4 c3 b2 a1"
    assert Table(table().sort_values("steps")).ids() == "a1 d4 c3 b2"


@pytest.mark.parametrize(
    ("sort", "ids"),
    [
        ("steps", "a1 d4 c3 b2"),
        ("cost_usd", "c3 a1 d4 b2"),
        ("-cost_usd", "d4 a1 c3 b2"),
        ("run", "d4 a1 b2 c3"),
    ],
)
def test_a_column_sorts_by_its_values_with_empty_cells_last(sort, ids):
    assert Table(table()).ids(sort=sort) == ids


@pytest.mark.parametrize(
    ("asked", "ids"),
    [
        ({"text": " REF kim"}, "b2"),
        ({"text": "c3"}, "c3"),
        ({"text": ".*"}, ""),
        ({"steps": ">= 30"}, "c3 b2"),
        ({"steps": "1,200"}, "b2"),
        ({"steps": ">"}, "d4 c3 b2 a1"),
        ({"cost_usd": "<$1", "status": "=OK", "reward": "1"}, "a1"),
        ({"status": "!=ok"}, "d4 b2"),
        ({"status": "=o"}, ""),
        ({"notes": "*"}, "b2"),
        ({"reward": "!*"}, "c3"),
        ({"judged": "false"}, "b2"),
        ({"started": "2026-03-02"}, "d4 c3"),
        ({"started": "<2026-03-02 04:00", "zone": "Asia/Kolkata"}, "a1"),
        ({"started": "22:00", "zone": "../nowhere"}, "a1"),
    ],
)
def test_a_search_and_filters_combine(asked, ids):
    assert Table(table()).ids(**asked) == ids


@pytest.mark.parametrize("asked", [{"steps": "many"}, {"started": ">soon"}])
def test_a_filter_that_does_not_fit_its_column_is_explained(asked):
    page = Table(table()).page(status="=ok", **asked)
    assert page["total"] == 2 and page["problem"].startswith(f"{next(iter(asked))} holds")


def test_totals_are_of_the_runs_that_match():
    columns = Table(table()).page(status="!blocked")["columns"]
    totals = {column["title"]: column["total"] for column in columns if column["total"]}
    assert totals == {"steps": "1,235", "cost_usd": "$0.750", "reward": "mean 0.5", "judged": "1 of 2"}
    assert "unused" not in [column["title"] for column in columns]


def test_any_column_is_shown_sorted_and_filtered():
    odd = {
        "mixed": [1, "one"],
        "nested": [{"a": [1]}, ["x", "y"]],
        "kind": pd.Categorical(["b", "a"]),
        "took": pd.to_timedelta([1, None], unit="s"),
        "day": [dt.date(2026, 1, 2), None],
        "naive": pd.to_datetime(["2026-01-02", None]),
        "exact": [decimal.Decimal("1.5"), None],
        "big_id": [2**60 + 1, 1],
        "huge": pd.Series([10**400, 1], dtype=object),
        "wild": [np.inf, np.nan],
        "array": [np.arange(3), 1j],
        "prose": pd.Series([f"<b>{KEY}\ud800", "x" * 100_000], dtype=object),
        7: [b"\xff", None],
    }
    frame = pd.DataFrame({"id": ["a1", "b2"], **odd})
    shown = Table(pd.concat([frame, frame["kind"]], axis=1))
    first, second = (dict(zip(shown.titles[1:], row["cells"], strict=True)) for row in shown.page()["rows"])
    assert (first["big_id"], first["exact"], second["nested"]) == (str(2**60 + 1), "1.5", "x\ny")
    assert "sk-proj" not in first["prose"] and len(second["prose"]) <= 600
    assert "<b>[" not in shown.view.widget._summary
    for title in shown.titles:
        assert shown.page(sort=f"-{title}")["total"] == 2
        assert shown.page(**{title: ">0"})["total"] + shown.page(**{title: "!>0"})["total"] in (2, 4)


def test_a_long_table_is_sent_a_page_at_a_time():
    count = 100_000
    shown = Table(pd.DataFrame({"id": [f"{n:012x}" for n in range(count)], "score": np.arange(count) % 997}))
    page = shown.page(sort="-score", score="<500", start=10**9)
    assert page["total"] == 50_300 and page["rows"][-1]["cells"] == ["0"] and len(str(page)) < 2000
    assert len(shown.view.widget._summary) < 10_000 and "99,970 more runs" in shown.view.widget._summary


def test_a_run_in_the_table_opens():
    run = refund()
    view = View(RunsWidget(pd.DataFrame({"id": [run.id], "name": ["refund"]}), {run.id: run}.get))
    view.ask("show", 3, run=view.ask("runs", "", 0)["rows"][0]["id"])
    assert (view.head["id"], view.widget.step) == (run.id, 3)


def retest():
    rows = [
        ("a1", "today", "passes", 0, "f1", 1, 1),
        ("a1", "terse", "passes", 2, "f2", 3, 3),
        ("b2", "today", "fails", 0, "f3", 1, 0),
        ("b2", "terse", "repaired", 4, "f4", 3, 2),
        ("c3", "today", "blocked", 0, None, 0, 0),
        ("c3", "terse", "broken", 1, "f6", 3, 1),
    ]
    return pd.DataFrame(rows, columns=["run", "variant", "outcome", "calls", "fork", "n", "passed"])


def test_a_retest_is_a_grid_that_leads_with_what_broke():
    view = View(RetestWidget(retest(), gone, ["Step 0 was not tested."]))
    grid = view.ask("retest", "", 0)
    assert [row["id"] for row in grid["rows"]] == ["c3", "b2", "a1"]
    cells = [(cell["outcome"], cell["fork"], cell["passed"]) for cell in grid["rows"][0]["cells"]]
    assert cells == [("blocked", None, ""), ("broken", "f6", "1/3")]
    assert grid["variants"][1]["outcomes"] == [["broken", 1], ["repaired", 1], ["passes", 1]]
    assert grid["facts"] == "3 runs by 2 variants · 7 model calls made"
    assert [row["id"] for row in view.ask("retest", "repaired", 0)["rows"]] == ["b2"]


def test_a_retest_has_a_static_grid_and_another_frame_is_left_to_pandas():
    data, _ = retest_bundle(retest(), gone, ["<i>A note</i>"])
    assert (
        WIDGET in data and "repaired 2/3 f4" in data["text/html"] and "&lt;i&gt;A note" in data["text/html"]
    )
    assert retest_bundle(retest()[["run", "calls"]], gone, []) is None
    assert retest_bundle(retest()[:0], gone, []) is None
