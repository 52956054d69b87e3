"""The rows of `vcr.runs()`, searched and sent a page at a time."""

import pandas as pd

from ..state.previews import clip
from .answers import ListedRun, RunPage
from .questions import AskRuns

PAGE = 10


class RunList:
    """A frame of runs as it was when the list was made, the newest first."""

    def __init__(self, frame: pd.DataFrame) -> None:
        newest = frame.sort_values("started", ascending=False, kind="stable")
        self._rows = newest.astype(object).where(newest.notna(), None).to_dict("records")

    def answer(self, question: AskRuns) -> RunPage:
        sought = question.text.strip().lower()
        found = [
            row for row in self._rows if sought in f"{row['id']} {row['name'] or ''} {row['status']}".lower()
        ]
        rows = [
            ListedRun(
                id=row["id"],
                name=row["name"] and clip(row["name"]),
                status=row["status"],
                parent=row["parent"],
                forked_at=row["forked_at"],
                count=row["steps"] or 0,
                started=row["started"] and row["started"].timestamp(),
                duration=row["duration_s"],
            )
            for row in found[question.start : question.start + PAGE]
        ]
        return RunPage(total=len(found), rows=rows)
