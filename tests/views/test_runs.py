import pickle

import pandas as pd
from IPython.core.formatters import DisplayFormatter

from agentvcr_nb.views.runs import browsable
from agentvcr_nb.views.runs_widget import RunsWidget
from tests.analysis.scripted import START, refund
from tests.api.asking import View

WIDGET = "application/vnd.jupyter.widget-view+json"


def test_the_list_of_runs_displays_as_a_widget_and_stays_a_dataframe():
    row = {"id": "a1", "name": "refund", "status": "ok", "parent": None, "forked_at": None}
    plain = pd.DataFrame([{**row, "started": pd.NaT, "duration_s": None, "steps": 5}])
    frame = browsable(plain.copy(), load=None)
    data, _ = DisplayFormatter().format(frame)
    assert WIDGET in data and "refund" in data["text/html"] and "refund" in data["text/plain"]
    assert type(frame) is pd.DataFrame
    assert pickle.loads(pickle.dumps(frame)).equals(plain)
    assert WIDGET not in DisplayFormatter().format(frame[["id"]])[0]


def test_the_list_is_searched_and_a_run_in_it_opens():
    run = refund()
    row = {"status": "ok", "parent": None, "forked_at": None, "started": START, "duration_s": 1.5, "steps": 5}
    frame = pd.DataFrame([{**row, "id": run.id, "name": "refund"}, {**row, "id": "b2", "name": None}])
    view = View(RunsWidget(frame, {run.id: run}.get))
    [found] = view.ask("runs", " REF", 0)["rows"]
    assert (found["id"], found["count"], found["started"]) == (run.id, 5, START.timestamp())
    view.ask("show", 3, run=found["id"])
    assert (view.head["id"], view.widget.step) == (run.id, 3)
