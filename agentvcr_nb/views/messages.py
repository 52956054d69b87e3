"""All that passes between the kernel and a view, apart from the questions and answers of `api/`.

The front end's types are generated from these: run `python widgets/generate_types.py` after a change.
"""

from typing import Annotated, Literal

import msgspec

from ..api.answers.branches import RunHeader
from ..api.answers.steps import StepRow
from ..api.arguments import Index
from ..api.questions.base import Question
from ..api.questions.branches import Act
from ..api.questions.every import ReadingQuestion, RunQuestion
from ..api.questions.runs import RunsQuestion
from ..api.wire import Wire
from ..errors import VCRError

Mode = Annotated[Literal["timeline", "editor", "runs"], msgspec.Meta(title="Mode")]


class Show(Question[None], tag="show"):
    """Makes the run the one in view. A new scene follows."""

    index: Index | None
    """The step to select. None picks the one that matters most."""


class AskEditorCode(Question[str], tag="editor"):
    """The script of the code editor, which is too large to be sent with every widget."""


WidgetQuestion = RunQuestion | RunsQuestion | Act | Show | AskEditorCode


class Request(Wire):
    """What a view sends over the widget's comm."""

    ticket: str
    """The reply repeats it. Every view of a widget hears every reply, and finds its own by this."""
    run: str
    """The id of the run that the question is about. Empty if it is about none."""
    question: WidgetQuestion


class AnswerReply(Wire):
    """The reply to a request that was answered."""

    ticket: str
    answer: object


class ErrorReply(Wire):
    """The reply to a request that was malformed or that failed."""

    ticket: str
    """Empty if the request had none."""
    error: str


class ReadyAnswer(Wire, array_like=True):
    """An answer that is sent before its question is asked."""

    question: ReadingQuestion
    answer: object


class Scene(Wire):
    """What the kernel pushes unasked. It is enough to draw the run while the kernel is too busy to answer."""

    serial: int
    """Rises with each scene."""
    label: str
    """The variable that holds the widget's own run."""
    head: RunHeader | None
    """The run in view. A list of runs has none until one is opened."""
    home: RunHeader | None = None
    """The widget's own run, while another is in view."""
    answers: tuple[ReadyAnswer, ...] = ()
    busy: bool = False
    """Whether a button's work is running."""
    problem: str | None = None
    """Why that work failed, or why the view no longer follows the run."""
    code: str = ""
    """Python that does what the buttons did to make the run in view."""
    printed: str | None = None
    """What the agent printed meanwhile."""


class Traits(msgspec.Struct):
    """The traits that every widget keeps in step with its views."""

    mode: Mode = msgspec.field(name="_mode")
    scene_json: str = msgspec.field(name="_scene_json")
    """The `Scene` as text: a saved notebook would give each number of a list an indented line of its own."""
    step: int
    """The selected step. It is the only trait that a view sets."""


class PageData(Wire):
    """What an exported page has in place of a kernel."""

    scene: Scene
    rows: list[StepRow]
    texts: list[str]
    """What a search reads of each step."""
    lanes: list[str]
    lane_of: list[int]
    """Each step's position in `lanes`."""
    answers: list[ReadyAnswer]


def read_request(message: object) -> Request:
    try:
        return msgspec.convert(message, Request)
    except msgspec.ValidationError as error:
        raise VCRError(f"The view sent a malformed question: {error}") from None


def ticket_of(message: object) -> str:
    """Even a malformed request gets its reply under its ticket, or the view would wait for ever."""
    ticket = message.get("ticket") if isinstance(message, dict) else None
    return ticket if isinstance(ticket, str) else ""
