"""The least that any recorder does which commits a call before it starts and when it ends.

It writes the new text to SQLite as it is. It looks at no state, and neither masks, signs nor compresses.
"""

import sqlite3
from pathlib import Path
from typing import Any

from workload import WARM_UP, disk_bytes, texts, timed


class Commits:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.connection = sqlite3.connect(folder / "floor.sqlite", isolation_level=None)
        self.connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE events (data)"
        )
        self._sent = 0

    def commit(self, data: str | bytes) -> None:
        self.connection.execute("INSERT INTO events VALUES (?)", [data])

    def hooks(self) -> dict[str, Any]:
        """For an HTTP client."""

        def request(request: Any) -> None:
            self.commit(request.content[self._sent :])
            self._sent = len(request.content)

        return {"request": [request], "response": [lambda response: self.commit(response.read())]}


def record(folder: Path, steps: int) -> dict[str, float]:
    def run(commits: Commits, coming: list[str]) -> None:
        for turn, text in enumerate(coming):
            commits.commit(str(turn))
            commits.commit(text)
        commits.connection.close()

    run(Commits(folder / "warm"), texts(WARM_UP))
    coming = texts(steps)
    took, _ = timed(lambda: run(Commits(folder / "store"), coming))
    return {"step_ms": took / steps, "disk": disk_bytes(folder / "store")}
