import pickle

import pandas as pd
from IPython.core.formatters import DisplayFormatter

from agentvcr_nb.views.runs import browsable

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
