"""Takes a question to the run that it is about."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace

from ..errors import VCRError
from ..traces.base import ReadableRun, RunHolder, readable
from . import actions, family
from .actions import Action, Click
from .editing import python, trials
from .editing.trials import PlannedTrial
from .editing.typed import Typed
from .questions.branches import AskCompare, AskRecipe, CheckDrafts, StartRun
from .questions.every import RunQuestion
from .questions.playground import AskEstimate, StartTrial
from .run_view import RunView

_KEPT_RUNS = 6


def _typed(asked: CheckDrafts | AskEstimate | StartRun | StartTrial) -> Typed:
    return Typed(asked.index, asked.drafts, asked.force, asked.sandbox, asked.prompt)


class OpenRuns:
    """The runs that one client is looking at, with the Python that leads to each. It is not thread-safe.

    `label` is the variable that holds the `home` run. Other runs are opened by `load`, or else sought
    among the relatives of the current run.
    """

    def __init__(
        self, home: RunHolder | ReadableRun | None, label: str, load: Callable[[str], RunHolder] | None = None
    ) -> None:
        self.home = None if home is None else RunView(home)
        """The run that the client started with."""
        self.current = self.home
        """The run that the client has gone on to. Like `home`, it stays open."""
        self._load = load or self._load_relative
        self._recent: OrderedDict[str, RunView] = OrderedDict()
        self._label = label
        self._recipes: dict[str, list[str]] = {}
        """For each run that buttons have made or moved on, a line of Python for each press."""

    def answer(self, run: str, question: RunQuestion) -> object:
        """Answers a question about the run with this id. The question's class names the answer's type."""
        view = self.view(run)
        match question:
            case AskCompare(other, start):
                return family.compare(view, self.view(other), start)
            case CheckDrafts():
                return actions.check(view, self.name(view), _typed(question))
            case AskEstimate():
                return trials.plan(view, self.name(view), _typed(question), question.choice).estimate
            case AskRecipe():
                return self.recipe(run)
            case _:
                return question.answer(view)

    def prepare(self, view: RunView, act: StartRun) -> Action:
        """Checks an action without starting it. The client starts it, and hands the result to `adopt`."""
        click = Click(act.action, _typed(act), act.anyway, act.effects_seen, act.reply)
        return actions.prepare(view, self._lasting_name(view), click)

    def prepare_trial(self, view: RunView, act: StartTrial) -> PlannedTrial:
        """Checks a trial without starting it."""
        return replace(
            trials.plan(view, self._lasting_name(view), _typed(act), act.choice), anyway=act.anyway
        )

    def adopt(self, source: RunView, action: Action, made: RunHolder) -> RunView:
        """The view of what an action on `source` has made: a branch, or the same run if that was paused."""
        branched = readable(made).id != source.run.id
        view = RunView(made) if branched else source
        lines = actions.assigned_to_branch(action.lines) if branched else action.lines
        earlier = self._recipes.get(source.run.id, [])
        self._recipes[view.run.id] = [*earlier, *lines]
        return view

    def view(self, run: str) -> RunView:
        """The view of the run with this id, brought up to date."""
        view = self._open_view(run)
        if view is None:
            view = RunView(self._load(run))
        self._recent[run] = view
        self._recent.move_to_end(run)
        if len(self._recent) > _KEPT_RUNS:
            self._recent.popitem(last=False)
        view.refresh()
        return view

    def _open_view(self, run: str) -> RunView | None:
        for view in (self.current, self.home):
            if view is not None and view.run.id == run:
                return view
        return self._recent.get(run)

    def name(self, view: RunView) -> str:
        """Python for the run as the notebook is now."""
        if view is self.home:
            return python.naming(view.run, self._label)
        return self._lasting_name(view)

    def _lasting_name(self, view: RunView) -> str:
        """For Python that stays in view.

        A variable may be recorded again. And `branch.resume(approve=True)` after a fork that is made anew
        would approve whichever call that fork is held at.
        """
        fallback = self._label if view is self.home else f"vcr.load({view.run.id!r})"
        return python.loading(view.run) or fallback

    def recipe(self, run: str) -> str:
        """Python that does what the buttons did to make the run."""
        return python.script(self._recipes.get(run, []))

    def _load_relative(self, run: str) -> RunHolder | ReadableRun:
        if self.current is not None:
            for relative in self.current.run.tree():
                if relative.id == run:
                    return self.current.trace_of(relative)
        raise VCRError(f"Run {run} is not in the store any more.")
