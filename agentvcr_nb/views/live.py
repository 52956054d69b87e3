"""Follows a run that is growing. A kernel may not answer while a cell runs, so the news is pushed."""

import _thread
import contextvars
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable

from ..session import session

_ONLOOKERS = 32
_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 5
_POLL_S = 0.5
_SHARE = 20
"""About one part in this many of the time is spent pushing, since the agent needs the interpreter too."""


def start_thread(work: Callable[..., None], *args: object) -> None:
    """Starts a bare thread, because a run takes each new `threading.Thread` for one of the agent's."""
    _thread.start_new_thread(lambda: contextvars.Context().run(work, *args), ())


class Follower:
    """Calls `push` on a thread of its own: soon after `wake`, and now and then, until it returns False.

    The agent's thread only sets an event, so it never waits for the view.
    """

    def __init__(self, push: Callable[[], bool]) -> None:
        self._push = push
        self._woken = threading.Event()
        self._lock = threading.Lock()
        self._running = self._wanted = False

    def wake(self) -> None:
        self._woken.set()
        with self._lock:
            self._wanted = True
            if not self._running:
                self._running = True
                start_thread(self._follow)

    def _follow(self) -> None:
        last = 0.0
        while True:
            self._woken.wait(_POLL_S)
            self._woken.clear()
            self._wanted = False
            began = time.thread_time()
            going = self._push()
            took = time.thread_time() - began
            # The quicker of the last two pushes counts, so that a single slow one causes no long pause.
            time.sleep(min(max(_PAUSE_S, min(took, last) * _SHARE), _LONGEST_PAUSE_S))
            last = took
            with self._lock:
                if not (going or self._wanted):
                    self._running = False
                    return


class _Onlookers:
    """The newest widgets. What they show beside a finished run can still change, as its relatives do."""

    def __init__(self) -> None:
        self.looks: deque[weakref.WeakMethod[Callable[[], object]]] = deque(maxlen=_ONLOOKERS)


_onlookers = session.part(_Onlookers)


def look_after_each_cell(look: Callable[[], object]) -> None:
    """`look` is a bound method. It is also called after the work of any widget's button."""
    _onlookers.looks.append(weakref.WeakMethod(look))
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell and all_look not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", all_look)


def all_look(_result: object = None) -> None:
    for reference in list(_onlookers.looks):
        if look := reference():
            look()
