"""Where in one step a searched text is, so that the inspector can open just those parts."""

from itertools import islice

from ..state.paths import suffix
from .answers.steps import Hits
from .arguments import Trail
from .conversation import reply_of, sent_messages
from .run_view import RunView
from .search import words
from .values import leaf_text, parts

_MOST = 20
_MOST_PARTS = 100_000


def hits(view: RunView, index: int, text: str) -> Hits:
    step, sought = view.step(index), text.lower()
    messages, _, fresh, _ = sent_messages(view, step)
    if not messages:
        return Hits([], _trails(step.input, sought), _trails(step.output, sought))
    said = [*messages, reply_of(step)]
    found = (
        at
        for at in [*fresh, len(messages)]
        if sought in words([said[at]["content"], said[at].get("tool_calls")]).lower()
    )
    return Hits(list(islice(found, _MOST)), [], [])


def _trails(root: object, sought: str) -> list[Trail]:
    found: list[Trail] = []
    todo: list[tuple[Trail, str, object]] = [([], "", root)]
    seen: dict[int, object] = {}
    for _ in range(_MOST_PARTS):
        if not todo or len(found) == _MOST:
            break
        trail, name, value = todo.pop()
        inner = parts(value)
        if sought in name.lower() or (not inner and sought in leaf_text(value).lower()):
            found.append(trail)
        if inner and id(value) not in seen:
            seen[id(value)] = value
            named = type(value) is not list
            todo += reversed(
                [([*trail, at], suffix(key) if named else "", held) for at, (key, held) in enumerate(inner)]
            )
    return found
