"""A run's summary for where widgets do not run: GitHub, nbconvert, a terminal."""

from collections.abc import Container, Sequence

from ..analysis import markup
from ..analysis.units import counted
from ..api.header import shown_edit
from ..data.run import Edit
from ..state.previews import brief, clip
from ..traces.base import ReadableRun

_FIRST, _LAST = 30, 10
_COLUMNS = ("step", "kind", "name", "input", "output", "time", "origin")
_NARROW = 4
"""A table with more columns scrolls, since its cells would wrap after every word."""
_LEFT = "style='text-align:left'"
"""On each cell, since an untrusted notebook drops style sheets, and Jupyter's own aligns all to the right."""
_STYLE = (
    "<style>.avcr-summary{overflow-x:auto}.avcr-summary.avcr-summary :is(p,pre,table){margin:0 0 8px}"
    "div.avcr-summary :is(td,th){padding:3px 8px;max-width:none;vertical-align:top}"
    "div.avcr-summary td:not([style]){text-align:right}"
    "div.avcr-summary :is(td:not([style]),.wide td){white-space:nowrap}</style>"
)


def text(run: ReadableRun) -> str:
    table = []
    if len(run):
        rows = [_COLUMNS, *_rows(run, 40)]
        widths = [max(len(row[at]) for row in rows if len(row) > 1) for at in range(len(_COLUMNS))]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines = "\n".join([_headline(run), *table, *_notes(run)])
    # A terminal would obey the escape sequences in recorded text.
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in lines)


def html(run: ReadableRun, advice: str = "") -> str:
    """`advice` is HTML that goes under the headline."""
    notes = "".join(f'<pre style="white-space:pre-wrap">{markup.text(note)}</pre>' for note in _notes(run))
    rows = [_merged(row) for row in _rows(run, 80)]
    return page(
        _headline(run), advice, table(("step", "call", "input → output", "time"), rows, {0, 3}), notes
    )


def _merged(row: tuple[str, ...]) -> tuple[str, ...]:
    """The same row in fewer cells, which fit a narrow page and take less of a notebook."""
    if len(row) == 1:
        return row
    index, _, name, asked, outcome, time, origin = row
    if origin not in ("live", "imported"):
        name += f" ({origin})"
    return index, name, f"{asked} → {outcome}".strip(" →"), time


def page(headline: str, *parts: str) -> str:
    # The classes keep MathJax from reading two dollar amounts as a formula.
    return (
        f'<div class="avcr-summary tex2jax_ignore mathjax_ignore">{_STYLE}'
        f"<p><b>{markup.text(headline)}</b></p>{''.join(parts)}</div>"
    )


def table(titles: Sequence[str], rows: Sequence[Sequence[str]], numbers: Container[int]) -> str:
    """A row of one cell spans the table. `numbers` are the positions of the columns that align right."""

    def line(tag: str, cells: Sequence[str]) -> str:
        if len(cells) == 1 < len(titles):
            return f'<tr><td colspan="{len(titles)}" {_LEFT}>{markup.text(cells[0])}</td></tr>'
        starts = [tag if at in numbers else f"{tag} {_LEFT}" for at in range(len(cells))]
        written = (f"<{start}>{markup.text(cell)}</{tag}>" for start, cell in zip(starts, cells, strict=True))
        return f"<tr>{''.join(written)}</tr>"

    if not rows:
        return ""
    body = "".join(line("td", row) for row in rows)
    start = '<table class="wide">' if len(titles) > _NARROW else "<table>"
    return f"{start}<thead>{line('th', titles)}</thead><tbody>{body}</tbody></table>"


def _seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s"


def _headline(run: ReadableRun) -> str:
    facts = [run.status, counted(len(run), "step"), _seconds(run.duration_s)]
    if run.parent and run.forked_at is None:
        facts.append(f"a replay of {run.parent}")
    elif run.parent:
        facts.append(f"forked from {run.parent} at step {run.forked_at}")
    title = f"{clip(run.name)} ({run.id})" if run.name else run.id
    return f"Trace {title}: {', '.join(filter(None, facts))}"


def _rows(run: ReadableRun, width: int) -> list[tuple[str, ...]]:
    count = len(run)
    if count <= _FIRST + _LAST + 1:
        return [_row(run, index, width) for index in range(count)]
    return [
        *(_row(run, index, width) for index in range(_FIRST)),
        (f"... {count - _FIRST - _LAST:,} more steps; .df has them all",),
        *(_row(run, index, width) for index in range(count - _LAST, count)),
    ]


def _row(run: ReadableRun, index: int, width: int) -> tuple[str, ...]:
    step = run[index]
    asked, answered = step.preview
    outcome = f"raised {step.error}" if step.error else answered
    cells = (str(index), step.kind, step.name, asked, outcome, _seconds(step.duration_s), step.origin)
    return tuple(clip(cell, width) for cell in cells)


def _edit(edit: Edit) -> str:
    shown = shown_edit(edit)
    if shown.change == "changed":
        what = f"{shown.before} -> {shown.after}"
    elif shown.change == "removed":
        what = f"removed {shown.before}"
    else:
        what = f"{shown.change} {shown.after}".strip()
    return f"Edit at step {edit.at}: {edit.kind} {shown.path}: {what}{', and more' if shown.more else ''}"


def _notes(run: ReadableRun) -> list[str]:
    notes = [_edit(edit) for edit in run.edits[:_LAST]]
    notes += [f"Warning: {warning}" for warning in run.warnings[:_LAST]]
    if run.blocked:
        notes.append(str(run.blocked))
    elif run.divergence:
        notes.append(str(run.divergence))
    elif run.error:
        notes.append(f"Error: {run.error}")
    elif run.status == "ok":
        result = run.result
        if result is not None:
            notes.append(f"Result: {brief(result, 200)}")
    return [note[:2000] for note in notes]
