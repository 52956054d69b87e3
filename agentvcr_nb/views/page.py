"""One HTML file with the read-only timeline, for someone who has no Python."""

import base64
import hashlib
import json
from collections.abc import Iterator
from html import escape
from typing import Any

from ..api import charts, lanes, search
from ..api.header import head
from ..api.questions import QUESTIONS, sendable
from ..api.run_view import RunView
from ..errors import VCRError
from ..traces.base import ReadableRun
from . import static
from .assets import bundle

_FIRST, _FAILED, _LAST = 60, 20, 20
"""The steps whose state and stack are in the file. Each costs as much as the state is large."""
_MOST_GRAPHED = 1000
_STYLE = (
    ":root{color-scheme:light dark}body{margin:16px auto;padding:0 16px;max-width:1400px}"
    ".avcr{--panes:max(400px,100vh - 290px)}"
)


def page(run: ReadableRun) -> str:
    """It holds the run's payloads and variables with secrets masked, but not its environment."""
    reader, pool = RunView(run, whole=True), _Pool()
    indexes = range(len(reader.steps))
    names, lane_of = lanes.lanes(reader)
    fields = {
        "scene": pool.add(sendable({"serial": 0, "label": "", "head": head(reader)})),
        "rows": pool.add(sendable([search.row(reader, index) for index in indexes])),
        "texts": pool.add(sendable([search.text_of(reader, index) for index in indexes])),
        "lanes": pool.add(sendable(names)),
        "laneOf": pool.add(lane_of),
        "answers": pool.entry({key: pool.add(answer) for key, answer in _answers(reader)}),
    }
    pool.entry(fields)
    data = f"[{','.join(pool.entries)}]".replace("<", "\\u003c")
    script = bundle("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(sendable(run.name or run.id))}</title>"
        f"<style>{_STYLE}{bundle('style.css')}</style></head>\n"
        f'<body><main id="timeline"></main><noscript>{static.html(run)}</noscript>\n'
        f'<script type="application/json" id="run">{data}</script>\n'
        f'<script type="module">{script}</script></body></html>\n'
    )


def _answers(reader: RunView) -> Iterator[tuple[str, Any]]:
    count = len(reader.steps)
    wanted: list[tuple[Any, ...]] = [("usage",), *(("step", index) for index in range(count))]
    failed = [step.index for step in reader.steps if step.error][:_FAILED]
    for index in sorted({*range(count)[:_FIRST], *failed, *range(count)[-_LAST:]}):
        wanted += [("state", index, max(index - 1, 0)), ("stack", index)]
    wanted += [("graph", part) for part in range((min(count, _MOST_GRAPHED) - 1) // charts.GRAPH_STRIDE + 1)]
    for question, *args in wanted:
        try:
            yield " ".join(map(str, [question, *args])), sendable(QUESTIONS[question](reader, *args))
        except VCRError:
            continue  # the page says that this part is not in the file
    for by in ("time", "tokens", "cost"):
        yield f"flame {by}", sendable(charts.flame(reader, by, None))


class _Pool:
    """Writes each value once, however many steps hold it. A container holds the numbers of its parts."""

    def __init__(self) -> None:
        self.entries: dict[str, int] = {}

    def add(self, value: Any) -> int:
        if type(value) is list:
            value = [self.add(part) for part in value]
        elif type(value) is dict:
            value = {name: self.add(part) for name, part in value.items()}
        return self.entry(value)

    def entry(self, value: Any) -> int:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return self.entries.setdefault(text, len(self.entries))
