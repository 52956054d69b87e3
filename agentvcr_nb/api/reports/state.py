"""The variables just before a step."""

from ...secrets.vault import vault
from ...state.paths import last_word
from ...state.previews import brief
from .. import inspector
from ..run_view import RunView
from ..values import is_idle_handle
from .answers import Next, StateReport
from .excerpts import at_path, excerpt
from .facts import difference
from .steps import more_of

_MOST_CHANGES = 12
_MOST_VALUES = 8
_MOST_FRAMES = 5


def state(
    view: RunView, ref: str, at: int | None, path: str | None, since: int | None, start: int
) -> StateReport:
    """With no `at`, the end of the run. With no `since`, the changes are those of the step before."""
    run = view.run
    at = len(run) if at is None else run.index(at)
    since = max(at - 1, 0) if since is None else run.index(since)
    variables = dict(view.state_at(at))
    value: object = {name: held for name, held in variables.items() if not is_idle_handle(held)}
    if path:
        value, path = at_path(variables, path, f"at step {at}")
    changes = [each for each in run.changes(since, at) if not path or _overlaps(each.path, path)]
    history = run.history(path) if path and not start else []
    frames = inspector.stack(view, at)[:_MOST_FRAMES]
    report = StateReport(
        run=run.id,
        at=at,
        state=excerpt(value, path or "", start),
        frames=[f"{frame.function} ({frame.file}:{frame.line}): {frame.source}" for frame in frames],
        since=since,
        changed=len(changes),
        changes=[difference(inspector.shown_change(each)) for each in changes[:_MOST_CHANGES]],
        history=[(index, _shown(path or "", held)) for index, held in history[-_MOST_VALUES:]],
    )
    report.next += more_of([report.state], "state", {"run": ref, "at": at})
    shown = report.state.value
    if path and type(value) in (str, int, float) and shown == value and 0 < len(str(shown).strip()) <= 80:
        report.next.append(Next("where this value came from", "why", {"run": ref, "value": str(shown)}))
    if at < len(run):
        report.next.append(Next("the step that came next", "steps", {"run": ref, "step": at}))
    elif at:
        report.next.append(Next("the variables before the last step", "state", {"run": ref, "at": at - 1}))
    return report


def _shown(path: str, value: object) -> str:
    """The name that a value is under may say that it is a secret."""
    return brief(vault.named(last_word(path), value) if type(value) is str else value, 120)


def _overlaps(path: str, other: str) -> bool:
    """Whether one of two paths leads through the other."""
    short, long = sorted((path, other), key=len)
    return long == short or long.startswith((f"{short}[", f"{short}."))
