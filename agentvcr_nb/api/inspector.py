"""One step: its call, and the state and the stack just before it."""

from msgspec.structs import asdict

from ..analysis.words import Op, word_diff
from ..data.footprint import Footprint
from ..data.state import Change
from ..state.previews import brief, clip
from .answers.steps import ShownChange, ShownFrame, ShownState, StepDetail, ValueNode
from .arguments import Root, Target, Trail
from .conversation import conversation
from .run_view import RunView
from .search import row
from .values import LONGEST, TreeBuilder, as_text, descend, image_url
from .wire import cut

CHANGES = 100
_MOST_FRAMES = 30
_MOST_TOUCHED = 10


def detail(view: RunView, index: int) -> StepDetail:
    step = view.step(index)
    data = step.data
    talk = conversation(view, step)
    has_trees = talk is None and not view.whole  # a page makes its own
    traceback = data.get("traceback")
    touched = _touched(step.touched)
    most = None if view.whole else _MOST_TOUCHED
    first_touched = [(how, cut(thing, 300)) for how, things in touched.items() for thing in things[:most]]
    found = StepDetail(
        **asdict(row(view, index)),
        traceback=cut(traceback[-20_000:], 20_000) if type(traceback) is str else None,
        time=step.timestamp.timestamp() if step.timestamp else None,
        first_token=step.first_token_s,
        usage=step.usage,
        lane=clip(step.lane),
        conversation=talk,
        input=_tree(step.input) if has_trees else None,
        output=_tree(step.output) if has_trees else None,
        touched=first_touched,
        more_touched=sum(map(len, touched.values())) - len(first_touched),
        has_data=bool(data.keys() - {"traceback"}),
    )
    if step.error:
        found.error = cut(step.error, 2000)  # the row has only one line of it
    return found


def _touched(footprint: Footprint) -> dict[str, list[str]]:
    kinds = {
        "wrote": footprint.written,
        "ran": (*footprint.commands, *footprint.statements),
        "reached": footprint.hosts,
        "read": footprint.read,
    }
    return {how: list(things) for how, things in kinds.items() if things}


def _tree(value: object) -> ValueNode:
    return TreeBuilder(budget=60, depth=3).node(value)


def state(view: RunView, index: int, other: int, most: int = CHANGES) -> ShownState:
    start, stop = sorted((index, other))
    found = view.run.changes(start, stop) if start != stop else []
    return ShownState(
        root=value(view, index, "state"),
        between=(start, stop),
        changed=len(found),
        changes=[shown_change(each) for each in found[:most]],
    )


def shown_change(found: Change, target: Target | None = None) -> ShownChange:
    before, after = found.before, found.after
    long_texts = type(before) is str and type(after) is str and max(len(before), len(after)) > 30
    return ShownChange(
        path=found.path[:2000],
        change=found.change,
        before=brief(before, 200),
        after=brief(after, 200),
        words=_changed_words(before, after) if long_texts else None,
        target=target,
    )


def _changed_words(before: str, after: str) -> list[tuple[Op, str]]:
    """A word-level diff, with the middle of each long unchanged stretch left out."""
    pieces: list[tuple[Op, str]] = []
    for op, words in word_diff(cut(before, 100_000), cut(after, 100_000))[:200]:
        if op == "same" and len(words) > 300:
            pieces.append((op, f"{words[:120]} … {words[-120:]}"))
        else:
            pieces.append((op, cut(words, 2000)))
    return pieces


def stack(view: RunView, index: int) -> list[ShownFrame]:
    return [
        ShownFrame(clip(frame.function), clip(frame.file, 300), frame.line, cut(frame.source.strip(), 500))
        for frame in view.state_at(index).frames[:_MOST_FRAMES]
    ]


def root_of(view: RunView, index: int, root: Root) -> object:
    if root in ("input", "output", "data"):
        return getattr(view.step(index), root)
    if root == "result":
        return view.run.result
    if root == "touched":
        return _touched(view.step(index).touched)
    found = view.state_at(index)
    if root.startswith("frame:"):
        return found.frames[int(root.removeprefix("frame:"))].locals
    if root == "env":
        return found.env
    return dict(found)


def value(view: RunView, index: int, root: Root) -> ValueNode:
    return _tree(root_of(view, index, root))


def nodes(view: RunView, index: int, root: Root, trail: Trail, start: int) -> list[ValueNode]:
    found, path = descend(root_of(view, index, root), trail)
    return TreeBuilder(budget=0, depth=0).page(found, path, start)


def text(view: RunView, index: int, root: Root, trail: Trail) -> str:
    found, _ = descend(root_of(view, index, root), trail)
    image = image_url(found)
    if image:
        return image
    return cut(found, LONGEST) if type(found) is str else brief(found)


def whole_text(view: RunView, index: int, root: Root) -> str:
    return cut(as_text(root_of(view, index, root)), LONGEST)
