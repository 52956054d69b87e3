"""What a plugin's reader gives, and the drafts that are made of it."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass
from datetime import datetime

import msgspec

from ...data.chat import Message, Usage
from ..values.fields import error_text, label, number
from ..values.plain import plain
from ..values.times import moment
from .conversation import Conversation
from .draft import Draft, Reading


@dataclass(frozen=True, eq=False)
class LoggedStep:
    """A call that a reader has found in a file. The fields are those of `Step`, and None is unknown.

    An `llm_call` gets its messages from `input` and its reply from `output`. Each may be a text, a list of
    messages or the body that a well-known API has. `timestamp` may also be an ISO date or an epoch number.
    `parent` is the `LoggedStep` that this one ran inside. The steps keep the order in which they are given.
    """

    kind: str
    name: str
    _: KW_ONLY
    input: object = None
    output: object = None
    error: str | None = None
    timestamp: datetime | str | float | None = None
    duration_s: float | None = None
    parent: "LoggedStep | None" = None
    model: str | None = None
    usage: Usage | None = None


def reading_of(found: Iterable[Message | LoggedStep]) -> Reading:
    drafts: list[Draft] = []
    talk = Conversation(drafts)
    # The list keeps every step alive, so that `id` tells them apart.
    for item in list(found):
        if isinstance(item, LoggedStep):
            drafts.append(_draft(item))
        else:
            talk.add(_checked(item))
    return Reading(drafts, in_order=True)


def _checked(message: object) -> Message:
    try:
        return msgspec.convert(plain(message), Message)
    except msgspec.ValidationError as error:
        raise TypeError(f"it gave something that is neither a LoggedStep nor a Message: {error}") from None


def _draft(step: LoggedStep) -> Draft:
    if not label(step.kind):
        raise TypeError("it gave a LoggedStep with no kind")
    draft = Draft(label(step.kind), label(step.name), moment(step.timestamp), number(step.duration_s))
    draft.id = str(id(step))
    if step.parent is not None:
        draft.parent_id = str(id(step.parent))
    draft.input, draft.output = plain(step.input), plain(step.output)
    draft.error, draft.model = error_text(step.error), label(step.model) or None
    if step.usage is not None:
        draft.usage = msgspec.convert(asdict(step.usage), Usage)
    if draft.kind == "llm_call":
        draft.read_bodies()
    return draft
