"""`%%record --replay production.json`: answers the local agent's calls from an imported run.

The first run follows the file, and gets its model replies too. Branches inherit only the other calls, all of
them: those happened, whether or not the local agent came as far.
"""

from collections import defaultdict
from typing import Any

from ...data.run import RunLike
from ...data.step import Step
from ...data.step_kinds import HTTP, MEMORY, MESSAGE, MODEL, TOOL
from ...engine.boundary.imported import ImportedAnswer
from ...engine.boundary.rules import Verdict
from ...engine.call import Call
from ...engine.plan import Plan, matches
from ...engine.run import Run
from ...errors import VCRError
from ...state.previews import brief
from ...tape.event_lines import EventLines
from ...tape.log import Log
from ...tape.row import RunRow
from . import replies
from .calls import ImportedCall

_CALLS = (TOOL, MEMORY, HTTP)
_RETRIES = 10
"""How often a failed model step answers again. A tracer keeps one step for all of an SDK's attempts."""


class InheritedAnswers:
    """The calls that really happened."""

    def __init__(self, source: str, calls: list[ImportedCall]) -> None:
        self._source, self._calls = source, calls
        self._left = True
        """Whether the run has stopped following the file."""
        self._named: dict[str, list[ImportedCall]] = defaultdict(list)
        for done in calls:
            self._named[done.name].append(done)

    def begin(self, run: Run) -> None:
        """A branch has nothing to set up."""

    def stored(self) -> dict[str, Any]:
        return {"source": self._source, "calls": [dict(vars(done)) for done in self._calls]}

    def _unused(self, run: Run, call: Call) -> list[ImportedCall]:
        assert run.boundary
        spent = run.boundary.used | run.plan.skip
        named = self._named.get(call.name, []) if call.kind in _CALLS and not call.entered else []
        return [done for done in named if (self._source, done.index) not in spent]

    def answer(self, run: Run, call: Call, lane: str) -> ImportedAnswer | None:
        assert run.boundary
        done = next((done for done in self._unused(run, call) if done.is_call(call)), None)
        if done is None or matches(run.plan.rerun, call.name):
            return None
        if run.boundary.differed:
            run.note(f"{call.name} was served after an effect differed from the file, so it may be stale.")
        return self._give(done.index, done.result(call, run.reveal))

    def _give(self, index: int, result: Any, changed: str | None = None) -> ImportedAnswer:
        def give(*args: Any, **kwargs: Any) -> Any:
            if isinstance(result, Exception):
                raise result
            return result

        return ImportedAnswer((self._source, index), "reused" if self._left else "replayed", give, changed)

    def review(self, run: Run, call: Call, verdict: Verdict) -> Verdict:
        if verdict.permission == "approve":
            self.settle(run, call)
        elif verdict.permission == "allow" or verdict.reason == "unsafe":
            unused = self._unused(run, call)
            if doubt := next(filter(None, (done.doubt(call) for done in unused)), None):
                why = f"The imported run has such a call {doubt}, so it may have taken effect."
                return Verdict(reason="unsettled", why=why)
            if verdict.reason and unused and (changes := unused[0].changes(call)[:3]):
                told = [
                    f"no {c.path}" if c.change == "added" else f"{c.path}={brief(c.before)}" for c in changes
                ]
                return Verdict(reason="unsafe", why=f"The imported run has {', '.join(told)}.")
        return verdict

    def settle(self, run: Run, call: Call) -> None:
        doubtful = [(self._source, done.index) for done in self._unused(run, call) if done.doubt(call)]
        run.plan.skip.update(doubtful[:1])


class FollowedAnswers(InheritedAnswers):
    """Also the model's replies, until a call comes that the file cannot answer."""

    def __init__(self, imported: RunLike) -> None:
        steps = list(imported)
        self._inside: dict[int | None, tuple[str, ...]] = {None: ()}
        """Step -> the names of the calls that it is or lies in."""
        for step in steps:
            self._inside[step.index] = self._inside.get(step.parent, ()) + (step.name,) * (
                step.kind in _CALLS
            )
        calls = sorted((s for s in steps if s.kind in _CALLS), key=lambda s: len(self._inside[s.index]))
        super().__init__(f"file:{imported.id}", [ImportedCall.of(step) for step in calls])
        self.tools = list(dict.fromkeys(s.name for s in calls if s.kind == TOOL and s.name.isidentifier()))
        self._replies = [step for step in steps if step.kind == MODEL]
        self._entered: set[str] = set()
        self._failed: dict[str, tuple[Step, dict[str, Any], int]] = {}
        """Lane -> its last model step if that failed, the request, and how often that has come."""
        self._left = self._marked = False
        if not calls and not any(map(replies.has_reply, self._replies)):
            raise VCRError(
                "--replay found no model reply and no tool call in this file, so the cell has not run. It "
                "needs steps of the kinds llm_call or tool_call, with their outputs: see vcr.load(file).df."
            )

    def begin(self, run: Run) -> None:
        run.log.row.forked_at = None
        run.on_finish[self] = lambda: self._report(run)

    def answer(self, run: Run, call: Call, lane: str) -> ImportedAnswer | None:
        if call.entered or call.kind == MESSAGE:
            self._entered.add(call.name)
            return None
        if call.kind != MODEL:
            found = super().answer(run, call, lane)
        else:
            found = None if self._left else self._reply(run, call, lane)
        if found is None and not self._left:
            self._left = True
            run.log.row.forked_at = step = len(run.log.entries)
            run.note(
                f"From step {step} on this is a new run: the file has no answer to "
                f"{call.name}({call.preview()}). Model calls are live, and a new unsafe call is blocked."
            )
        return found

    def _waiting(self) -> list[Step]:
        """A model call inside a tool went with that tool's answer, unless the tool is an agent here."""
        return [step for step in self._replies if self._entered.issuperset(self._inside[step.index])]

    def _reply(self, run: Run, call: Call, lane: str) -> ImportedAnswer | None:
        waiting = [step for step in self._waiting() if replies.fits(step, call)]
        # Threads and tasks race, so there a request is known by its messages before its turn.
        same = (step for step in waiting[: None if lane else 1] if not replies.difference(step, call))
        step = next(same, None)
        failed, request, count = self._failed.pop(lane, (None, None, 0))
        if step is None and request == call.input and count < _RETRIES:
            step = failed
        step = step or next(iter(waiting), None)
        if step is None or not replies.has_reply(step):
            return None
        changed = replies.difference(step, call)
        answer = self._give(step.index, replies.reply(step, call, run.reveal), changed)
        self._replies = [other for other in self._replies if other is not step]
        if step.error:
            self._failed[lane] = (step, call.input, count + 1 if step is failed else 1)
        if changed and not self._marked:
            self._marked = True
            run.note(
                f"Step {len(run.log.entries)} got the file's reply, though its request differs at {changed}. "
                "Each such step has the path in step.data['changed']."
            )
        return answer

    def _report(self, run: Run) -> None:
        assert run.boundary
        left = [(step.index, step.name) for step in self._waiting() if replies.writes_text(step)]
        left += [
            (done.index, done.name)
            for done in self._calls
            if len(self._inside[done.index]) == 1 and (self._source, done.index) not in run.boundary.used
        ]
        if left and not self._left and not run.latch:
            index, name = min(left)
            run.note(
                f"The agent did not make {len(left)} of the file's calls. The first is step {index}, {name}."
            )


def follow(imported: RunLike, plan: Plan) -> None:
    """Makes a recording's plan that of a fork of nothing: under rule 5 wherever the file has no answer."""
    plan.imported = followed = FollowedAnswers(imported)
    plan.tools = list(dict.fromkeys([*plan.tools, *followed.tools]))
    plan.tape, plan.at = Log(RunRow("", None, "ok", None, "", None, 0.0), EventLines("", None)), 0


def inherited(stored: dict[str, Any]) -> InheritedAnswers:
    return InheritedAnswers(stored["source"], [ImportedCall(**call) for call in stored["calls"]])
