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
    """The findings on a run's tape that it has not yet taken, by their step and their key."""

    queues: dict[tuple[int | None, str], deque[Document]] | None = None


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
            taped = run.local(_Taped)
            if taped.queues is None:
                taped.queues = defaultdict(deque)
                for draw in tape.draws():
                    if draw.key.startswith(_MARK):
                        taped.queues[draw.parent, draw.key].append(draw.value)
            if queue := taped.queues.get((self._context.recorded, self._key)):
                with contextlib.suppress(MissingSecret, Unavailable):
                    return revived(queue.popleft(), tape.trusted, run.reveal)
                return lost
        return None

    def keep(self, value: object) -> None:
        recorder = self._run.recorder
        with contexts.within(None), recorder.lock, recorder.shield("record what a library found"):
            if not recorder.ended:
                recorder.draws.append(Draw(self._context.parent, self._key, document(value)))

    def may_explain(self, cause: str) -> None:
        """Has a divergence name this cause."""
        self._run.control.causes[cause] = None
