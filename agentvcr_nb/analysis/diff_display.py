"""A diff as text, and side by side in HTML."""

from collections.abc import Iterator
from itertools import groupby, islice

from ..data.state import Change
from ..secrets.vault import vault
from ..state.previews import around_difference, brief, clip
from ..traces.base import ReadableRun, readable
from .aligned import AlignedRuns, Row
from .markup import page, text
from .units import counted
from .words import word_diff

_ROWS = 40
_CHANGES = 4
_CONTEXT = 60
_LONGEST = 600
"""With these limits a display adds little to the saved notebook. `diff.df` has the rest."""


def as_text(diff: AlignedRuns) -> str:
    lines = [_headline(diff)]
    for row, changes in _entries(diff):
        if isinstance(row, str):
            lines.append(f"  {row}")
            continue
        mark = {"changed": "~", "removed": "-", "added": "+"}[row.change]
        where = " | ".join(str(at) for at in dict.fromkeys((row.a, row.b)) if at is not None)
        lines.append(f"{mark} {where} {clip(row.name)}")
        for change in changes[:_CHANGES]:
            before, after = around_difference(change.before, change.after)
            shown = {"added": f"added {after}", "removed": f"removed {before}"}
            lines.append(f"    {clip(change.path)}: {shown.get(change.change, f'{before} -> {after}')}")
        if len(changes) > _CHANGES:
            lines.append(f"    and {len(changes) - _CHANGES:,} more")
    lines += [f"{_title(run)}: {_outcome(run)}" for run in (readable(diff.a), readable(diff.b))]
    return "\n".join(filter(None, [*lines, _saved(diff)]))


def as_html(diff: AlignedRuns) -> str:
    runs = readable(diff.a), readable(diff.b)
    rows = ["<tr>" + "".join(f"<th>{text(_title(run))}</th>" for run in runs) + "</tr>"]
    for row, changes in _entries(diff):
        if isinstance(row, str):
            rows.append(f'<tr><td colspan="2" class="quiet">{row}</td></tr>')
        else:
            shown = [_marked(change) for change in changes[:_CHANGES]]
            more = ""
            if len(changes) > _CHANGES:
                more = f'<div class="quiet">and {len(changes) - _CHANGES:,} more</div>'
            left = _cell(readable(diff.a), row.a, row, "".join(x for x, _ in shown) + more)
            right = _cell(readable(diff.b), row.b, row, "".join(y for _, y in shown) + more)
            rows.append(f"<tr>{left}{right}</tr>")
    rows.append("<tr>" + "".join(f"<td>{text(_outcome(run))}</td>" for run in runs) + "</tr>")
    headline = f"<p><b>{_headline(diff)}</b> {_saved(diff)}</p>"
    return page(headline, f'<table class="halves">{"".join(rows)}</table>')


def _entries(diff: AlignedRuns) -> Iterator[tuple[Row | str, list[Change]]]:
    """Rows with something new to show, and one line for each stretch of the others."""
    detailed = ((row, diff.changes(row)) for row in diff.rows)
    shown = done = 0
    for quiet, group in groupby(detailed, lambda pair: pair[0].change in ("same", "changed") and not pair[1]):
        if shown == _ROWS:
            break
        if quiet:
            rows = [row for row, _ in group]
            done += len(rows)
            yield _quiet_stretch(rows), []
            continue
        for entry in islice(group, _ROWS - shown):
            shown, done = shown + 1, done + 1
            yield entry
    if done < len(diff.rows):
        yield f"{counted(len(diff.rows) - done, 'more row')} in .df", []


def _quiet_stretch(rows: list[Row]) -> str:
    """The line that stands for some rows with nothing new to show."""
    carried = sum(row.change == "changed" for row in rows)
    said = []
    if carried < len(rows):
        said.append(counted(len(rows) - carried, "identical step"))
    if carried:
        said.append(f"{carried:,} different only in earlier messages")
    return ", ".join(said)


def _headline(diff: AlignedRuns) -> str:
    if diff.first is not None:
        return f"The runs part at step {diff.first}."
    if _outcome(readable(diff.a)) != _outcome(readable(diff.b)):
        return "No step differs. The runs end differently."
    return "No step differs."


def _saved(diff: AlignedRuns) -> str:
    return f"The tape saved {diff.saved}." if diff.saved.calls else ""


def _title(run: ReadableRun) -> str:
    title = f"{clip(run.name or '')} {clip(run.id[:8])}".strip()
    if run.forked_at is not None:
        title += f" (fork at {run.forked_at})"
    return title


def _outcome(run: ReadableRun) -> str:
    if run.blocked:
        return f"{run.status} at {clip(run.blocked.name)} {brief(run.blocked.input)}"
    detail = ""
    if run.error:
        detail = clip(run.error, 200)
    elif run.result is not None:
        detail = brief(run.result, 200)
    return f"{run.status}, {detail}" if detail else run.status


def _cell(run: ReadableRun, at: int | None, row: Row, details: str) -> str:
    if at is None:
        return "<td></td>"
    step = run[at]
    note = step.origin if row.change == "changed" else f"{step.origin}, only in this run"
    head = f'<span class="quiet">{at}</span> <b>{text(clip(step.name))}</b> <span class="quiet">{note}</span>'
    if row.change == "changed":
        return f"<td>{head}{details}</td>"
    asked, answered = step.preview
    if step.error:
        answered = clip(step.error, 200)
    summary = text(f"{asked}\n→ {answered}")
    return f'<td class="{row.change}">{head}<div class="text">{summary}</div></td>'


def _marked(change: Change) -> tuple[str, str]:
    """A change as HTML for the left and for the right side, with the words that differ marked."""
    if type(change.before) is str and type(change.after) is str:
        before, after = vault.mask(change.before), vault.mask(change.after)
    else:
        before, after = brief(change.before, _LONGEST), brief(change.after, _LONGEST)
    if change.change == "added":
        before = ""
    elif change.change == "removed":
        after = ""
    pieces = word_diff(before, after)
    path = f'<div class="quiet">{text(clip(change.path))}</div>'

    def side(own: str, tag: str) -> str:
        shown, room = [], _LONGEST
        for at, (op, words) in enumerate(pieces):
            if op == "same" and len(words) > 2 * _CONTEXT:
                # Only the words that are next to a change are kept.
                head = words[:_CONTEXT] if at > 0 else ""
                tail = words[-_CONTEXT:] if at < len(pieces) - 1 else ""
                words = f"{head} … {tail}"
            if op in ("same", own) and room > 0:
                cut = text(words[:room])
                if len(words) >= room:
                    cut += "…"
                shown.append(cut if op == "same" else f"<{tag}>{cut}</{tag}>")
                room -= len(words)
        return f'{path}<div class="text">{"".join(shown) or "&nbsp;"}</div>'

    return side("removed", "del"), side("added", "ins")
