"""Sleeps and the ends of threads. They are no steps, but a race hangs on them too."""

from typing import TYPE_CHECKING

from ..recording.recorder import now, without_empty
from ..scope import Scope
from ..waiting import Waits

if TYPE_CHECKING:
    from ..run import Run


class Order:
    def __init__(self, run: "Run") -> None:
        self._run = run

    def write(self, what: str, scope: Scope) -> None:
        run = self._run
        with run.monitor.lock, run.shield("record the order of a race"):
            if not run.ended:
                run.recorder.write(
                    {
                        "e": what,
                        "t": round(now(), 6),
                        "lane": scope.lane,
                        **without_empty({"parent": scope.parent}),
                    }
                )

    def in_turn(self, what: str, scope: Scope, goes_on: str | None = None) -> Waits[bool]:
        """Waits for this moment's turn, if the tape has it."""
        player = self._run.player
        moment = player and player.prefix.claim_soft(what, scope)
        if not player or not moment:
            return False
        player.prefix.arrived(scope.lane)
        try:
            yield from player.turn(moment.position, scope)
        finally:
            player.prefix.take(moment.position, scope.lane if goes_on is None else goes_on)
        self.write(what, scope)
        self._run.moved_on()
        return True

    def sleep(self, scope: Scope) -> Waits[bool]:
        """Whether the sleep is over. If not, the caller really sleeps, and then calls `woke`."""
        run = self._run
        run.check()
        if run.player is None:
            return False
        if (yield from self.in_turn("wake", scope)):
            return True
        run.player.prefix.arrived(scope.lane)
        # With other lanes about, a sleep that the tape lacks is one that never ended, such as a timeout.
        alone = not run.lanes.any and not scope.lane
        return alone and not run.player.reached

    def woke(self, scope: Scope) -> None:
        if self._run.lanes.any or scope.lane:
            self.write("wake", scope)
