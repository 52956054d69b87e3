"""One HTML file with the read-only timeline, for someone who has no Python."""

import base64
import hashlib
from html import escape

from ...api.wire import sendable
from ...traces.base import ReadableRun
from .. import static
from ..assets import bundle
from .contents import as_json

# The list draws a fixed number of rows, so a taller pane would end in blank ones.
_STYLE = (
    ":root{color-scheme:light dark}body{margin:16px auto;padding:0 16px;max-width:1400px}"
    ".avcr{--panes:clamp(400px,100vh - 330px,1000px)}"
)


def page(run: ReadableRun) -> str:
    """`run` is masked already, and its values are JSON data.

    The page holds its payloads, its variables and the diffs of its files. It has neither the environment
    nor the tree of files.
    """
    data = as_json(run).replace("<", "\\u003c")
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
