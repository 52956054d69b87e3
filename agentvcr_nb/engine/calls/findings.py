"""Tapes what a library finds out with no step: that its cache has a reply, or that a server is down.

It is stored as a draw. Unlike a draw it is found by what was asked, in any lane, and only on the run's own
tape: another branch may have found something else.
"""

import contextlib
from collections import defaultdict, deque

from ...secrets.vault import MissingSecret
from ...state.codec.decode import Unavailable, revived
from ...state.codec.encode import document
from ...state.codec.nodes import Document
from ...tape.bodies import Draw
from .. import context as contexts
from ..modes import Mode
from ..run import run_of

_MARK = "found "


class _Taped:
    """The findings on a run's tape."""

    def __init__(self) -> None:
        self.is_read = False
        self.all: dict[str, list[Document]] = defaultdict(list)
        self.left: dict[tuple[int | None, str], deque[Document]] = defaultdict(deque)
        """Those that the run has not yet taken, by their step and their key."""


class Finding:
    """One question that the calling code, which must work for a run, asks of the world."""

    def __init__(self, question: str) -> None:
        context = contexts.current()
        assert context
        self._context, self._run, self._key = context, run_of(context), _MARK + question

    @property
    def is_recording(self) -> bool:
        """Whether the run is a recording, or has become one again after a breakpoint."""
        player = self._run.player
        return player is None or (self._run.plan.mode is Mode.UNPAUSE and player.reached)

    def taped(self, lost: object = None) -> object:
        """What the recording found. It is None where it has nothing, and from the fork point on.

        `lost` stands for a value that cannot be made again.
        """
        run, tape = self._run, self._run.plan.tape
        if tape is None or run.player is None or run.player.reached:
            return None
        with contexts.within(None), run.monitor.lock:
            if queue := self._on_the_tape().left.get((self._context.recorded, self._key)):
                with contextlib.suppress(MissingSecret, Unavailable):
                    return revived(queue.popleft(), tape.trusted, run.reveal)
                return lost
        return None

    def was_ever(self, value: object) -> bool:
        """Whether the recording found this at any time, also after the fork point."""
        with contexts.within(None), self._run.monitor.lock:
            return document(value) in self._on_the_tape().all[self._key]

    def _on_the_tape(self) -> _Taped:
        taped, tape = self._run.local(_Taped), self._run.plan.tape
        if tape and not taped.is_read:
            taped.is_read = True
            for draw in tape.draws():
                if draw.key.startswith(_MARK):
                    taped.left[draw.parent, draw.key].append(draw.value)
                    taped.all[draw.key].append(draw.value)
        return taped

    def keep(self, value: object) -> None:
        recorder = self._run.recorder
        with contexts.within(None), recorder.lock, recorder.shield("record what a library found"):
            if not recorder.ended:
                recorder.draws.append(Draw(self._context.parent, self._key, document(value)))

    def may_explain(self, cause: str) -> None:
        """Has a divergence name this cause."""
        self._run.control.causes[cause] = None
