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
_CARRIED = "only in earlier messages"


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
            more = f'<div class="quiet">and {len(changes) - _CHANGES:,} more</div>' * (
                len(changes) > _CHANGES
            )
            left = _cell(readable(diff.a), row.a, row, "".join(x for x, _ in shown) + more)
            rows.append(
                f"<tr>{left}{_cell(readable(diff.b), row.b, row, ''.join(y for _, y in shown) + more)}</tr>"
            )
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
            carried = sum(row.change == "changed" for row in rows)
            done += len(rows)
            alike = counted(len(rows) - carried, "identical step") * (carried < len(rows))
            yield ", ".join(filter(None, [alike, f"{carried:,} different {_CARRIED}" * bool(carried)])), []
            continue
        for entry in islice(group, _ROWS - shown):
            shown, done = shown + 1, done + 1
            yield entry
    if done < len(diff.rows):
        yield f"{counted(len(diff.rows) - done, 'more row')} in .df", []


def _headline(diff: AlignedRuns) -> str:
    if diff.first is not None:
        return f"The runs part at step {diff.first}."
    ends = "" if _outcome(readable(diff.a)) == _outcome(readable(diff.b)) else " The runs end differently."
    return f"No step differs.{ends}"


def _saved(diff: AlignedRuns) -> str:
    return f"The tape saved {diff.saved}." if diff.saved.calls else ""


def _title(run: ReadableRun) -> str:
    return f"{clip(run.name or '')} {clip(run.id[:8])}".strip() + (
        f" (fork at {run.forked_at})" * (run.forked_at is not None)
    )


def _outcome(run: ReadableRun) -> str:
    if run.blocked:
        return f"{run.status} at {clip(run.blocked.name)} {brief(run.blocked.input)}"
    detail = clip(run.error, 200) if run.error else "" if run.result is None else brief(run.result, 200)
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
    summary = text(f"{asked}\n→ {clip(step.error, 200) if step.error else answered}")
    return f'<td class="{row.change}">{head}<div class="text">{summary}</div></td>'


def _marked(change: Change) -> tuple[str, str]:
    texts = type(change.before) is str and type(change.after) is str
    before, after = (vault.mask(v) if texts else brief(v, _LONGEST) for v in (change.before, change.after))
    pieces = word_diff(
        "" if change.change == "added" else before, "" if change.change == "removed" else after
    )
    path = f'<div class="quiet">{text(clip(change.path))}</div>'

    def side(own: str, tag: str) -> str:
        shown, room = [], _LONGEST
        for at, (op, words) in enumerate(pieces):
            if op == "same" and len(words) > 2 * _CONTEXT:
                words = f"{words[:_CONTEXT] * (at > 0)} … {words[-_CONTEXT:] * (at < len(pieces) - 1)}"
            if op in ("same", own) and room > 0:
                cut = text(words[:room]) + "…" * (len(words) >= room)
                shown.append(cut if op == "same" else f"<{tag}>{cut}</{tag}>")
                room -= len(words)
        return f'{path}<div class="text">{"".join(shown) or "&nbsp;"}</div>'

    return side("removed", "del"), side("added", "ins")
