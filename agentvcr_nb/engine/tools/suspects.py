"""A call that may turn out to be a tool. All that its step would need is noted when it starts."""

import dataclasses
from collections.abc import Callable
from types import FrameType

from ...errors import VCRError
from ...tape.bodies import Draw, TouchKind
from ..call import Outcome
from ..calls.admission import Begun, admit
from ..calls.ticket import RunningCall
from ..context import Context, Suspected, within
from ..frames import user_frames
from ..hooks.call_events import Followed
from ..outcomes import OutcomeDraft
from ..run import Run
from .found_calls import FoundCall


class Suspect(Suspected):
    """It becomes a step at its first effect, or after its end. Most never do."""

    def __init__(
        self,
        run: Run,
        frame: FrameType,
        context: Context,
        call: FoundCall,
        on_effect: Callable[["Suspect"], None],
        on_end: Callable[["Suspect"], None],
    ) -> None:
        """Call it while the frame starts. `on_end` is called if it ends without having become a step."""
        self._run, self.outside, self._on_effect, self._on_end = run, context, on_effect, on_end
        self.call = call
        self.outer = context.suspect if isinstance(context.suspect, Suspect) else None
        self.gives_way = False
        """Whether a call inside it is the likelier tool, even with no more evidence."""
        self.outcome: Outcome | None = None
        self.reads: dict[tuple[TouchKind, str], None] = {}
        self.draws: list[Draw] = []
        self._is_open = True
        self._ticket: RunningCall | None = None
        self._draft: OutcomeDraft | None = None
        recorder = run.recorder
        with within(None), recorder.lock:
            recorder.variables.pin(call)
            frames = user_frames(frame.f_back) + context.frames
            recorder.look(frames)
            self._begun = Begun(run.describe(call, has_just_looked=True), frames, recorder.mark())
            recorder.watch(call, context.lane)
        self._inside = dataclasses.replace(context, suspect=self)
        self._block = within(self._inside)
        self._followed: Followed | None = Followed(frame, self._ended)
        self._block.__enter__()

    @property
    def is_running(self) -> bool:
        return self._followed is not None

    def chain(self) -> list["Suspect"]:
        """Itself, and the suspects that it runs inside."""
        return [self, *(self.outer.chain() if self.outer else [])]

    # What the engine tells it.

    @property
    def is_a_step(self) -> bool:
        return any(each._ticket for each in self.chain())

    def update(self, context: Context) -> None:
        chain = self.chain()
        ticket = next((each._ticket for each in chain if each._ticket and not each._begun.has_ended), None)
        if ticket is None:
            context.suspect = next((each for each in chain if each._is_open), None)
            return
        inner, context.suspect = ticket.inner, None
        context.parent, context.recorded, context.inside = inner.parent, inner.recorded, inner.inside
        context.free, context.in_call = inner.free, inner.in_call

    def has_read(self, how: TouchKind, what: str) -> None:
        for each in self.chain():
            each.reads[how, what] = None

    def has_drawn(self, draw: Draw) -> None:
        for each in self.chain():
            each.draws.append(draw)

    def acts(self) -> None:
        with within(None), self._run.recorder.shield("make a step of a tool"):
            self._on_effect(self)

    # What becomes of it.

    def become_a_step(self) -> None:
        """Raises `Stop` if it is held."""
        run, recorder = self._run, self._run.recorder
        with recorder.lock:
            if self._ticket or not (self._is_open or self._draft):  # another lane has been quicker
                return
            self._is_open, self._begun.has_ended = False, self._draft is not None
            self.call.acts = not self._begun.has_ended
            if self.outer:
                self.outer.dismiss()
        ticket = run.monitor.drive(admit(self.call, self.outside, self._begun))
        assert isinstance(ticket, RunningCall)
        with recorder.lock:
            self._ticket, step = ticket, ticket.inner.parent
            recorder.draws += (Draw(step, draw.key, draw.value) for draw in self.draws)
            for how, what in self.reads:
                recorder.footprints.add(step, how, what)
        run.notify()
        if self.outcome:
            ticket.finish(self.outcome, self._draft)

    def conclude(self) -> None:
        """It has ended, and may yet become a step. Its result and its changes are stored as they are now."""
        assert self.outcome
        self._draft = self._run.recorder.conclude(self.call, self.outcome)

    def dismiss(self) -> None:
        """Neither it nor any suspect around it will be a step."""
        for each in self.chain():
            each._let_go()

    def _let_go(self) -> None:
        if self._is_open:
            self._is_open = False
            self._run.recorder.unwatch(self.call)
            self._run.recorder.variables.unpin(self.call)

    def abandon(self) -> None:
        """The run has ended before it."""
        if self._followed:
            self._followed.give_up()

    def _ended(self, outcome: Outcome | None) -> None:
        self._block.__exit__()
        # A frame that is kept would keep its files open.
        self._followed, self._begun.frames = None, []
        recorder = self._run.recorder
        if self._ticket:
            self._ticket.finish(outcome or self._unseen_error())
            return
        self.outside.spawned = self._inside.spawned
        with within(None), recorder.lock:
            if self._is_open and outcome and not recorder.ended:
                self.outcome = outcome
                with recorder.shield("look at a call that may be a tool"):
                    self._on_end(self)
            self._let_go()

    def _unseen_error(self) -> Outcome:
        message = f"{self.call.name} raised an exception that a tracer, such as coverage, has hidden."
        self._run.recorder.problem("incomplete", message, f"Mark {self.call.aliases[0]} with @vcr.tool.")
        return Outcome(error=VCRError(message))
