"""The list of runs, each of which opens in a timeline."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import traitlets

from ..state.previews import clip
from ..traces.base import RunHolder
from .widget import RunWidget

_PAGE = 10


class RunsWidget(RunWidget):
    _mode = traitlets.Unicode("runs").tag(sync=True)

    def __init__(self, frame: pd.DataFrame, load: Callable[[str], RunHolder]) -> None:
        newest = frame.sort_values("started", ascending=False, kind="stable")
        self._rows = newest.astype(object).where(newest.notna(), None).to_dict("records")
        self._loader = load
        super().__init__(None, "")

    def _load(self, run: str) -> RunHolder:
        return self._loader(run)

    def _answer(self, run: str, question: str, args: list[Any]) -> Any:
        return self._page(*args) if question == "runs" else super()._answer(run, question, args)

    def _page(self, text: str, start: int) -> dict[str, Any]:
        sought = text.strip().lower()
        found = [
            row for row in self._rows if sought in f"{row['id']} {row['name'] or ''} {row['status']}".lower()
        ]
        return {
            "total": len(found),
            "rows": [
                {
                    **{name: row[name] for name in ("id", "status", "parent")},
                    "name": row["name"] and clip(row["name"]),
                    "forkedAt": row["forked_at"],
                    "started": row["started"] and row["started"].timestamp(),
                    "duration": row["duration_s"],
                    "count": row["steps"] or 0,
                }
                for row in found[start : start + _PAGE]
            ],
        }
