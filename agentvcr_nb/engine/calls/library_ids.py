"""The ids that libraries draw. Most only label a log, and are not taped. Those that reach a model are."""

import re
from collections import defaultdict
from typing import NamedTuple
from uuid import UUID

from ...state.codec.encode import document
from ...tape.bodies import Draw
from ..call import ModelTurn
from ..context import Context, Suspected
from ..recorder import Recorder

_MOST = 10_000
"""How many ids of a run may wait for a request."""
_PART = 8
"""A library may cut an id short. It is known again by this many of its first or last digits."""
_DIGITS = re.compile(rf"[0-9a-f]{{{_PART},}}")


class _Drawn(NamedTuple):
    value: UUID
    parent: int | None
    suspect: Suspected | None


class LibraryIds:
    """The ids that no request has had so far. Hold the run's lock to use it."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[_Drawn]] = defaultdict(list)
        """By the key of the draw."""
        self._keys: dict[str, str] = {}
        """That key, by the first and the last digits of each id."""

    def add(self, context: Context, key: str, value: UUID) -> None:
        if len(self._keys) < 2 * _MOST:
            self._waiting[key].append(_Drawn(value, context.parent, context.suspect))
            self._keys[value.hex[:_PART]] = self._keys[value.hex[-_PART:]] = key

    def tape_those_in(self, request: ModelTurn, recorder: Recorder) -> None:
        """Each goes with all others that its function has drawn, so that a replay has them in order."""
        if not self._keys:
            return
        for digits in _DIGITS.findall(str(request.last_messages())):
            key = self._keys.get(digits[:_PART]) or self._keys.get(digits[-_PART:], "")
            for value, parent, suspect in self._waiting.pop(key, []):
                if not (suspect and suspect.is_a_step):  # else a replay does not draw it
                    recorder.draws.append(Draw(parent, key, document(value)))
