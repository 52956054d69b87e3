"""The kernel's half of every widget: it replies to requests, pushes scenes, and runs the buttons' work."""

import asyncio
import contextlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import anywidget
import traitlets
from msgspec.structs import replace

from ..api import lineage
from ..api.actions import Action
from ..api.editing.trials import PlannedTrial
from ..api.header import header
from ..api.open_runs import OpenRuns
from ..api.questions.base import Reading
from ..api.questions.branches import AddNote, Rename, StartRun, StopWork
from ..api.questions.playground import StartTrial
from ..api.questions.runs import RunsQuestion
from ..api.run_view import RunView
from ..api.wire import cut, explain, sendable
from ..errors import StepError, VCRError
from ..traces import annotations
from ..traces.base import ReadableRun, RunHolder
from . import button_work, ready_answers
from .assets import bundle
from .listening import listen
from .live import Follower, all_look, look_after_each_cell
from .messages import AnswerReply, AskEditorCode, ErrorReply, Request, Scene, Show, read_request, ticket_of

MimeBundle = tuple[dict[str, object], dict[str, object]]
"""What IPython displays: the data by MIME type, and its metadata."""
_LONGEST_CODE = 4000
"""A scene must stay small, so the view asks for longer Python."""
_LATER = object()
"""Stands for an answer that the work sends itself, once it is accepted or refused."""


@dataclass
class _Work:
    """A button's work while it runs."""

    source: ReadableRun
    ticket: str
    is_accepted: bool = False
    may_be_stopped: bool = False
    known_runs: set[str] | None = None
    """The ids of the runs that the tree had before a fork. Any other run in it is the new branch."""


class RunWidget(anywidget.AnyWidget):
    """Shows one run at a time: its own, or one that the user went on to.

    `messages.Traits` says what the synced traits hold.
    """

    _esm = bundle("widget.js")
    _css = bundle("style.css")
    _mode = traitlets.Unicode("timeline").tag(sync=True)
    _scene_json = traitlets.Unicode().tag(sync=True)
    _ipython_display_ = None
    """That of ipywidgets 7 would be used in place of our bundle, which has the static fallback."""
    step = traitlets.CInt(0, help="The index of the selected step.").tag(sync=True)

    def __init__(
        self,
        run: RunHolder | ReadableRun | None,
        label: str,
        step: int | None = None,
        load: Callable[[str], RunHolder] | None = None,
    ) -> None:
        self._lock = threading.RLock()
        self._runs = OpenRuns(run, label, load)
        self._printed: dict[str, button_work.Printed] = {}
        self._problem: str | None = None
        self._work: _Work | None = None
        self._step_was_chosen = False
        """Whether the user has picked a step, which then stays selected when the run ends."""
        self._scene = Scene(serial=0, label=label, head=None)
        self._published: tuple[str, int, str] | None = None
        """The id, version and status of the run in the last scene."""
        self._around: object = None
        """Its surroundings then."""
        self._follower = Follower(self._push)
        self._unwatch: Callable[[], None] | None = None
        super().__init__()
        listen(self, self._hear, self._is_urgent)
        self._show(self._runs.home, step)
        look_after_each_cell(self._look_around)

    @property
    def run(self) -> RunHolder | ReadableRun | None:
        """The run in view. After a fork from the widget, that is the branch."""
        shown = self._runs.current
        return None if shown is None else shown.trace

    @traitlets.validate("step")
    def _valid_step(self, proposal: Mapping[str, int]) -> int:
        step, shown = proposal["value"], self._runs.current
        count = max(len(shown.run), len(shown.steps), 1) if shown else 1
        # The editor can also be opened at the end of the run, which is no step.
        highest = count if self._mode == "editor" else count - 1
        if "step" in self._property_lock:
            # The view has set it, and may be a moment behind, on a longer run.
            step = min(step, count - 1)
        elif not -count <= step <= highest:
            raise StepError(f"There is no step {step}: the run has {count}, counted from 0.")
        self._step_was_chosen = True
        return step + count if step < 0 else step

    def close(self) -> None:
        unwatch = getattr(self, "_unwatch", None)  # a widget whose `__init__` failed is closed too
        if unwatch:
            unwatch()
        super().close()

    # Requests.

    def _is_urgent(self, message: object) -> bool:
        """Whether the main thread may be busy with the agent, and the question only reads."""
        shown = self._runs.current
        if self._work is None and (shown is None or shown.status != "running"):
            return False
        try:
            return isinstance(read_request(message).question, Reading | AskEditorCode | StopWork)
        except VCRError:
            return False  # it is refused in its turn

    def _hear(self, message: object) -> None:
        try:
            request = read_request(message)
            with self._lock:
                answer = self._answer(request)
            if answer is _LATER:
                return
            reply = sendable(AnswerReply(request.ticket, answer))
        except Exception as error:
            reply = sendable(ErrorReply(ticket_of(message), explain(error)))
        self.send(reply)

    def _answer(self, request: Request) -> object:
        match request.question:
            case AskEditorCode():
                return bundle("codemirror.js")
            case question if isinstance(question, RunsQuestion):
                raise VCRError("This widget has no list of runs.")
            case Show(index):
                view = self._runs.view(request.run)
                self._problem = None
                self._show(view, index)
            case StartRun() | StartTrial() as act:
                self._start(request.ticket, self._runs.view(request.run), act)
                return _LATER
            case StopWork():
                self._stop()
            case AddNote(text, index):
                annotations.add_note(self._runs.view(request.run).run, text, index)
                self._look_around()
            case Rename(name):
                annotations.rename(self._runs.view(request.run).run, name.strip() or None)
                self._look_around()
            case question:
                return self._runs.answer(request.run, question)
        return None

    # Scenes.

    def _show(self, view: RunView | None, step: int | None = None) -> None:
        """Puts a run in view, and follows it for as long as it may change."""
        with self._lock:
            if self._unwatch:
                self._unwatch()
            self._runs.current, self._unwatch = view, None
            if view is not None:
                view.refresh()
                if view.may_change:
                    self._unwatch = view.run.watch(self._follower.wake)
                    self._follower.wake()
            if view is not None and step is None:
                self._publish(view.focus())
            else:
                self._publish(step)
            self._step_was_chosen = step is not None

    def _publish(self, step: int | None = None) -> None:
        """Sends a new scene, and with it the step to select, if one is given."""
        shown, home = self._runs.current, self._runs.home
        is_editor = self._mode == "editor"
        scene = Scene(
            self._scene.serial + 1,
            self._scene.label,
            head=None,
            busy=self._work is not None,
            problem=self._problem,
        )
        with self.hold_sync():
            # The editor stays on the step that it was opened at.
            if step is not None and (not is_editor or scene.serial == 1):
                self.step = step
            if home is not None and home is not shown:
                scene.home = header(home)
            if shown is not None:
                run = shown.run.id
                self._published = run, shown.version, shown.status
                self._around = self._surroundings(shown)
                scene.head = header(shown)
                code = self._runs.recipe(run)
                scene.head.has_recipe = bool(code)
                if len(code) <= _LONGEST_CODE:
                    scene.code = code
                if not is_editor:
                    scene.answers = tuple(ready_answers.for_scene(shown, self.step))
                if run in self._printed:
                    scene.printed = cut(self._printed[run].text, 20_000)
            self._set_scene(scene)

    def _set_scene(self, scene: Scene) -> None:
        self._scene = scene
        self._scene_json = json.dumps(sendable(scene), ensure_ascii=False, separators=(",", ":"))

    def _push(self) -> bool:
        """Sends what is new. Returns whether more is to be expected."""
        with self._lock:
            if self.comm is None:
                return False
            try:
                self._show_new_branch()
                return self._catch_up()
            except Exception as error:
                problem = f"The view stopped following. {explain(error)}"
                self._set_scene(replace(self._scene, problem=problem))
                return False

    def _show_new_branch(self) -> None:
        """Goes on to the branch that a button is making, as soon as that is in the store."""
        work, shown = self._work, self._runs.current
        if work is None or work.known_runs is None or shown is None:
            return
        if shown.run is not work.source or work.source.status == "running":
            return
        for run in work.source.tree():
            if run.id not in work.known_runs:
                self._show(RunView(shown.trace_of(run)))
                return

    def _catch_up(self) -> bool:
        shown = self._runs.current
        if shown is None:
            return False
        shown.refresh()
        if self._published != (shown.run.id, shown.version, shown.status):
            stopped = shown.status != "running"
            if stopped and (shown.held is not None or not self._step_was_chosen):
                self._publish(shown.focus())
            else:
                self._publish()
        return shown.status == "running" or self._work is not None

    def _surroundings(self, shown: RunView) -> object:
        """What a scene depends on besides the run's own steps."""
        if shown.status == "running":
            return None
        run = shown.run
        relatives = lineage.progress_of_the_tree(run) if shown.held else None
        return run.name, run.notes, run.scores, self._runs.name(shown), relatives

    def _look_around(self) -> None:
        """A cell or another widget may have run a call of this tree, or added a note."""
        with self._lock, contextlib.suppress(VCRError):
            shown = self._runs.current
            if self.comm is not None and shown is not None and self._surroundings(shown) != self._around:
                shown.version += 1  # the view's answers are out of date
                self._publish()

    # Buttons.

    def _start(self, ticket: str, view: RunView, act: StartRun | StartTrial) -> None:
        if self._work:
            raise VCRError("This widget is already running something. Wait for it, or interrupt the kernel.")
        plan = (
            self._runs.prepare(view, act)
            if isinstance(act, StartRun)
            else self._runs.prepare_trial(view, act)
        )
        self._work, self._problem = _Work(view.run, ticket), None
        self._publish()
        button_work.schedule(self._perform(view, plan, self._work))

    async def _perform(self, source: RunView, plan: Action | PlannedTrial, work: _Work) -> None:
        printed, made, problem, doubt = button_work.Printed(), None, None, None
        try:
            async with button_work.between_cells():
                with printed.capturing(), button_work.interruptible(), self._stoppable(work):
                    if not (doubt := plan.confirm()):
                        made = await self._carry_out(plan, work)
        except (KeyboardInterrupt, asyncio.CancelledError):
            problem = "Interrupted."
        except BaseException as error:  # even the agent's SystemExit must not end the kernel's loop
            problem = explain(error)
        with self._lock:
            self._work = None
            self._problem = problem if work.is_accepted else None
            if work.is_accepted and isinstance(plan, Action):
                shown = self._runs.current or source
                if made is not None:
                    shown = self._runs.adopt(source, plan, made)
                self._printed[shown.run.id] = printed
                self._show(shown)
            else:
                self._publish()
        if not work.is_accepted:
            self.send(
                sendable(ErrorReply(work.ticket, problem) if problem else AnswerReply(work.ticket, doubt))
            )
        all_look()

    async def _carry_out(self, plan: Action | PlannedTrial, work: _Work) -> RunHolder | None:
        if isinstance(plan, Action):
            work.known_runs = {run.id for run in work.source.tree()}
        work.is_accepted = True
        self.send(sendable(AnswerReply(work.ticket, None)))
        if isinstance(plan, PlannedTrial):
            plan.run(self._show_progress)
            return None
        self._follower.wake()
        return await plan.start()

    def _show_progress(self) -> None:
        with self._lock:
            self._publish()

    @contextlib.contextmanager
    def _stoppable(self, work: _Work) -> Iterator[None]:
        """Outside this block, an interrupt could hit a cell."""
        work.may_be_stopped = True
        try:
            yield
        finally:
            with self._lock:
                work.may_be_stopped = False

    def _stop(self) -> None:
        if self._work and self._work.may_be_stopped:
            self._work.may_be_stopped = False
            button_work.interrupt()
