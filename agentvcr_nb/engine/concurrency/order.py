"""Sleeps and the ends of threads. They are no steps, but the outcome of a race depends on them too."""

from ...tape.events import LaneEvent, WakeEvent
from ..context import Context
from ..control import Control
from ..edits.editor import Editor
from ..recorder import timestamp
from ..replay.player import Player
from ..waiting import Waits


class Order:
    """Writes these moments while recording, and holds each to its turn in a replay."""

    def __init__(self, control: Control, player: Player | None, editor: Editor) -> None:
        self._control, self._player, self._editor = control, player, editor

    def write(self, what: type[LaneEvent], context: Context) -> None:
        recorder = self._control.recorder
        with recorder.lock, recorder.shield("record the order of a race"):
            if not recorder.ended:
                recorder.write(what(time=timestamp(), lane=context.lane, parent=context.parent))

    def in_turn(self, what: type[LaneEvent], context: Context, goes_on: str | None = None) -> Waits[bool]:
        """Waits for this moment's turn, and says whether the tape has it.

        `goes_on` is the lane that it wakes.
        """
        player = self._player
        moment = player and player.prefix.claim_soft(what, context)
        if not player or not moment:
            return False
        player.prefix.arrived(context.lane)
        try:
            yield from player.turn(moment.position, context)
        finally:
            player.prefix.take(moment.position, context.lane if goes_on is None else goes_on)
        self.write(what, context)
        self._editor.arm()
        self._control.moved_on()
        return True

    def sleep(self, context: Context) -> Waits[bool]:
        """Says whether the sleep is over. If it is not, the caller really sleeps, and then calls `woke`."""
        self._control.check()
        if self._player is None:
            return False
        if (yield from self.in_turn(WakeEvent, context)):
            return True
        self._player.prefix.arrived(context.lane)
        # With other lanes about, a sleep that the tape lacks is one that never ended, such as a timeout.
        alone = not self._control.lanes.any and not context.lane
        return alone and not self._player.reached

    def woke(self, context: Context) -> None:
        if self._control.lanes.any or context.lane:
            self.write(WakeEvent, context)
