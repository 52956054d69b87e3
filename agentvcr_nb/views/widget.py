"""The kernel's half of every widget: it answers the view's questions, and runs its forks."""

import asyncio
import json
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from ..api import family
from ..api.editing import actions
from ..api.editing.actions import Action, Recipe
from ..api.editing.drafts import EditDraft
from ..api.header import head
from ..api.questions import QUESTIONS, opening, sendable
from ..api.run_view import RunView
from ..api.values import cut
from ..errors import StepError, VCRError
from ..traces.base import ReadableRun, RunHolder, readable
from . import button_work
from .assets import bundle
from .listening import listen
from .live import Follower

_KEPT_RUNS = 6


class RunWidget(anywidget.AnyWidget):
    """Shows one run at a time: its own, or one that the user went on to."""

    _esm = bundle("widget.js")
    _css = bundle("style.css")
    _mode = traitlets.Unicode("timeline").tag(sync=True)
    # As text: a saved notebook would give each number of a list an indented line of its own.
    _scene_json = traitlets.Unicode().tag(sync=True)
    step = traitlets.CInt(0, help="The index of the selected step.").tag(sync=True)

    def __init__(self, run: RunHolder | ReadableRun | None, label: str, step: int | None = None) -> None:
        self._lock = threading.RLock()
        self._label = label
        self._readers: OrderedDict[str, RunView] = OrderedDict()
        self._home = self._shown = None if run is None else RunView(run)
        self._recipes = {} if run is None else {readable(run).id: Recipe(label)}
        self._printed: dict[str, button_work.Printed] = {}
        self._problem: str | None = None
        self._acting: tuple[ReadableRun, set[str]] | None = None
        """The run that a button is working on, and the runs that its tree had before."""
        self._moved = False
        self._scene: dict[str, Any] = {}
        self._published: tuple[Any, ...] = ()
        self._follower = Follower(self._push)
        self._unwatch: Callable[[], None] | None = None
        super().__init__()
        listen(self, self._hear, self._is_urgent)
        self._show(self._home, step)

    @property
    def run(self) -> RunHolder | ReadableRun | None:
        """The run in view. After a fork from the widget, that is the branch."""
        return None if self._shown is None else self._shown.trace

    @traitlets.validate("step")
    def _valid_step(self, proposal: Any) -> int:
        step, count = proposal["value"], len(self._shown.run) if self._shown else 0
        count = max(count, len(self._shown.steps) if self._shown else 0, 1)
        if "step" in self._property_lock:
            # The view may be a moment behind, on a longer run.
            step = min(step, count - 1)
        elif not -count <= step < count + (self._mode == "editor"):
            raise StepError(f"There is no step {step}: the run has {count}, counted from 0.")
        self._moved = True
        return step + count if step < 0 else step

    def close(self) -> None:
        if unwatch := getattr(self, "_unwatch", None):
            unwatch()
        super().close()

    def _is_urgent(self, message: dict[str, Any]) -> bool:
        """Whether the main thread may be busy with the agent, and the question only reads."""
        busy = self._acting is not None or (self._shown is not None and self._shown.status == "running")
        return busy and (message.get("question") in QUESTIONS or message.get("question") == "editor")

    def _hear(self, message: dict[str, Any]) -> None:
        try:
            with self._lock:
                reply = {"answer": self._answer(message["run"], message["question"], message["args"])}
            reply = sendable(reply)
        except Exception as error:
            reply = sendable({"error": _explain(error)})
        self.send({"ticket": message.get("ticket"), **reply})

    def _answer(self, run: str, question: str, args: list[Any]) -> Any:
        if question == "editor":
            return bundle("codemirror.js")
        reader = self._reader(run)
        if question == "show":
            self._problem = None
            return self._show(reader, *args)
        if question == "act":
            return self._act(reader, *args)
        if question == "check":
            return actions.check(reader, self._recipe(run), *args)
        if question == "compare":
            return family.compare(reader, self._reader(args[0]), args[1])
        return QUESTIONS[question](reader, *args)

    def _reader(self, run: str) -> RunView:
        known = (self._shown, self._home, self._readers.get(run))
        reader = next((each for each in known if each and each.run.id == run), None) or RunView(
            self._load(run)
        )
        self._readers[run] = reader
        self._readers.move_to_end(run)
        if len(self._readers) > _KEPT_RUNS:
            self._readers.popitem(last=False)
        reader.refresh()
        return reader

    def _load(self, run: str) -> RunHolder | ReadableRun:
        for relative in self._shown.run.tree() if self._shown else ():
            if relative.id == run:
                return self._as_trace(relative)
        raise VCRError(f"Run {run} is not in the store any more.")

    def _as_trace(self, relative: ReadableRun) -> RunHolder | ReadableRun:
        shown = self._shown.trace if self._shown else None
        return shown._holding(relative) if isinstance(shown, RunHolder) else relative

    def _recipe(self, run: str) -> Recipe:
        return self._recipes.get(run) or Recipe(f"vcr.load({run!r})")

    def _show(self, reader: RunView | None, step: int | None = None) -> None:
        with self._lock:
            if self._unwatch:
                self._unwatch()
            self._shown, self._unwatch = reader, None
            if reader is not None:
                reader.refresh()
                if reader.status in ("running", "paused") or reader.is_log:
                    self._unwatch = reader.run.watch(self._follower.wake)
                    self._follower.wake()
            self._publish(reader.focus() if reader and step is None else step)
            self._moved = step is not None

    def _publish(self, step: int | None = None) -> None:
        shown, home = self._shown, self._home
        run = shown.run.id if shown else ""
        with self.hold_sync():
            if step is not None and (self._mode != "editor" or not self._scene):
                self.step = step
            self._published = (run, shown.version, shown.status) if shown else ()
            self._stage(
                {
                    "serial": self._scene.get("serial", 0) + 1,
                    "label": self._label,
                    "head": shown and head(shown),
                    "home": head(home) if home and home is not shown else None,
                    "answers": opening(shown, self.step) if shown and self._mode != "editor" else [],
                    "busy": self._acting is not None,
                    "problem": self._problem,
                    "code": "\n".join(self._recipe(run).lines)[:20_000],
                    "printed": cut(self._printed[run].text, 20_000) if run in self._printed else None,
                }
            )

    def _stage(self, scene: dict[str, Any]) -> None:
        self._scene = sendable(scene)
        self._scene_json = json.dumps(self._scene, ensure_ascii=False, separators=(",", ":"))

    def _push(self) -> bool:
        """Sends what is new. Returns whether more is to be expected."""
        with self._lock:
            if self.comm is None:
                return False
            try:
                return self._catch_up()
            except Exception as error:
                self._stage({**self._scene, "problem": f"The view stopped following. {_explain(error)}"})
                return False

    def _catch_up(self) -> bool:
        if (
            self._acting
            and self._shown
            and self._shown.run is self._acting[0]
            and self._acting[0].status != "running"
        ):
            source, known = self._acting
            if branch := next((run for run in source.tree() if run.id not in known), None):
                self._show(RunView(self._as_trace(branch)))
        if (shown := self._shown) is None:
            return False
        shown.refresh()
        if self._published != (shown.run.id, shown.version, shown.status):
            stopped = shown.status != "running" and (shown.held is not None or not self._moved)
            self._publish(shown.focus() if stopped else None)
        return shown.status == "running" or self._acting is not None

    def _act(self, reader: RunView, name: str, index: int, drafts: list[EditDraft], force: bool) -> None:
        if self._acting:
            raise VCRError("This widget is already running something. Wait for it, or interrupt the kernel.")
        action = actions.prepare(reader, self._recipe(reader.run.id), name, index, drafts, force)
        self._acting, self._problem = (reader.run, {run.id for run in reader.run.tree()}), None
        self._publish()
        button_work.schedule(self._perform(reader, action))

    async def _perform(self, source: RunView, action: Action) -> None:
        printed, made, problem = button_work.Printed(), None, None
        try:
            async with button_work.between_cells():
                self._follower.wake()
                with printed.capturing(), button_work.interruptible():
                    made = await action.start()
        except (KeyboardInterrupt, asyncio.CancelledError):
            problem = "Interrupted."
        except BaseException as error:  # even the agent's SystemExit must not end the kernel's loop
            problem = _explain(error)
        with self._lock:
            self._acting, self._problem = None, problem
            shown = self._shown or source
            if made is not None:
                shown = source if readable(made).id == source.run.id else RunView(made)
                self._recipes[shown.run.id] = action.recipe(branched=shown is not source)
            self._printed[shown.run.id] = printed
            self._show(shown)


def _explain(error: BaseException) -> str:
    return cut(str(error) if isinstance(error, VCRError) else f"{type(error).__name__}: {error}", 2000)
