"""The static displays' common look. It takes its colours from the page, so it fits light and dark themes."""

from html import escape

_STYLE = """<style>
.avcr-static{font:13px/1.45 var(--jp-ui-font-family,system-ui,sans-serif);max-width:1100px}
.avcr-static.avcr-static p{margin:0 0 8px}
.avcr-static.avcr-static table{border-collapse:collapse;margin:0 0 8px;font-size:inherit;border:0}
.avcr-static.avcr-static tr{background:none!important}
.avcr-static.avcr-static :is(td,th){text-align:left;vertical-align:top;padding:4px 10px;white-space:normal;
max-width:none;border:0;border-bottom:1px solid rgba(128,128,128,.25);overflow-wrap:anywhere}
.avcr-static.avcr-static .number{text-align:right;font-variant-numeric:tabular-nums;white-space:nowrap}
.avcr-static.avcr-static .halves{table-layout:fixed;width:100%}
.avcr-static .quiet{opacity:.7;font-weight:400}
.avcr-static .text{font:12px/1.45 var(--jp-code-font-family,ui-monospace,monospace);white-space:pre-wrap}
.avcr-static :is(del,.removed){background:rgba(229,72,77,.2);text-decoration:none}
.avcr-static :is(ins,.added){background:rgba(48,164,108,.24);text-decoration:none}
</style>"""


def text(recorded: object) -> str:
    """Escapes a value for HTML. A lone surrogate cannot be sent to the browser, so it is spelled out."""
    return escape(str(recorded).encode("utf-8", "backslashreplace").decode())


def page(*parts: str) -> str:
    """The two `ignore` classes keep MathJax 2 and 3 from reading "$5 and $7" as a formula."""
    return f'<div class="avcr-static tex2jax_ignore mathjax_ignore">{_STYLE}{"".join(parts)}</div>'
