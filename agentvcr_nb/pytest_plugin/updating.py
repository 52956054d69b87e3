"""`--agentvcr=update`: serves a test for as long as it does the same, and records the rest anew."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import pytest

from ..engine.modes import Mode, Strictness
from ..engine.plan import Plan
from ..errors import VCRWarning
from ..tape.log import Log
from . import changes, effects, tapes


@dataclass
class _UpdatePlan(Plan):
    @property
    def is_foreign(self) -> bool:
        """As in a replay of a test, the tape is not trusted, and nothing of it is run."""
        return False


class Update:
    """One test's recording, with the effects of its earlier versions."""

    def __init__(self, config: pytest.Config, file: Path, tape: Log) -> None:
        self._config, self._file, self._tape = config, file, tape
        self.earlier = effects.earlier_runs(file)

    def plan(self, replay: Plan) -> Plan:
        """The plan of a replay, changed so that the first difference is a fork point."""
        plan = _UpdatePlan(**{field.name: getattr(replay, field.name) for field in fields(replay)})
        # A rerun is also served the model requests that are unchanged after the difference. But it goes by
        # today's files and keeps its changes to them, which a test must not.
        plan.mode = Mode.TEST if plan.files else Mode.RERUN
        plan.strictness, plan.at = Strictness.WHILE_SAME, len(self._tape.entries)
        plan.tree = plan.relatives = lambda: [self._tape, *self.earlier]
        plan.allow += tuple(self._config.getoption("agentvcr_allow"))
        plan.rerun += tuple(self._config.getoption("agentvcr_rerun"))
        plan.reuse += tuple(self._config.getoption("agentvcr_reuse"))
        # The summary says this. pytest puts the filters back after each test.
        warnings.filterwarnings(
            "ignore", r"From step \d+ on this is a new run|The run ended before", VCRWarning
        )
        return plan

    def has_changed(self, log: Log) -> bool:
        return changes.differs(self._tape, log)

    def passed(self, log: Log, wording: Callable[[str], str]) -> str:
        """Replaces the recording, and says what has changed."""
        older = [self._tape, *self.earlier]
        tapes.write(self._file, [tapes.to_save(log, older=older), *effects.left_behind(log, older)])
        effects.pending_file(self._file).unlink(missing_ok=True)
        return changes.described(self._tape, log, wording)

    def failed(self, log: Log, wording: Callable[[str], str]) -> str:
        made = effects.keep_pending(log, self._file, [self._tape, *self.earlier])
        lines = [changes.described(self._tape, log, wording, is_whole=False)]
        if made:
            pending = effects.pending_file(self._file).name
            lines.append(
                f"{', '.join(made)} really ran. {pending} keeps the next update from repeating that."
            )
        return "\n".join(lines)
