"""`%%record --replay production.json`: answers the local agent's calls from an imported run.

The first run follows the file, and gets its model replies too. Branches inherit only the other calls, all of
them: those happened, whether or not the local agent came as far.
"""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import asdict

from ...data.step import Step
from ...data.step_kinds import HTTP, MEMORY, MESSAGE, MODEL, TOOL
from ...engine.call import Call
from ...engine.imported import ImportedAnswer
from ...engine.verdict import Ledger, Verdict
from ...errors import VCRError
from ...state.previews import brief
from ...tape.bodies import StoredImport
from ...tape.log import Log
from ...traces.base import ReadableRun
from . import replies
from .calls import ImportedCall

_CALLS = (TOOL, MEMORY, HTTP)
_RETRIES = 10
"""How often a failed model step answers again. A tracer keeps one step for all of an SDK's attempts."""


class InheritedAnswers:
    """Answers calls with the imported ones that really happened, each of them once."""

    def __init__(self, source: str, calls: list[ImportedCall]) -> None:
        self._source, self._calls = source, calls
        self._has_left_the_file = True
        """Whether the run has stopped following the file."""
        self._named: dict[str, list[ImportedCall]] = defaultdict(list)
        for made in calls:
            self._named[made.name].append(made)

    @classmethod
    def of(cls, stored: StoredImport) -> "InheritedAnswers":
        return InheritedAnswers(stored.source, [ImportedCall(**asdict(call)) for call in stored.calls])

    def begin(
        self, log: Log, ledger: Ledger, reveal: Callable[[str], str], warn: Callable[[str], None]
    ) -> None:
        self._log, self._ledger, self._reveal, self._warn = log, ledger, reveal, warn

    def end(self) -> None:
        """A branch is not expected to make the file's calls."""

    def stored(self) -> StoredImport:
        return StoredImport(source=self._source, calls=list(self._calls))

    def _unused(self, call: Call) -> list[ImportedCall]:
        if call.kind not in _CALLS or call.entered:
            return []
        named = self._named.get(call.name, [])
        return [made for made in named if not self._ledger.is_spent((self._source, made.index))]

    def answer(self, call: Call, lane: str, *, rerun: bool) -> ImportedAnswer | None:
        made = next((made for made in self._unused(call) if made.is_call(call)), None)
        if made is None or rerun:
            return None
        if self._ledger.differed:
            self._warn(f"{call.name} was served after an effect differed from the file, so it may be stale.")
        return self._give(made.index, made.result(call, self._reveal))

    def _give(self, index: int, result: object, changed: str | None = None) -> ImportedAnswer:
        def give(*args: object, **kwargs: object) -> object:
            if isinstance(result, Exception):
                raise result
            return result

        return ImportedAnswer(
            (self._source, index), "reused" if self._has_left_the_file else "replayed", give, changed
        )

    def review(self, call: Call, verdict: Verdict) -> Verdict:
        if verdict.permission == "approve":
            self.settle(call)
        elif verdict.permission == "allow" or verdict.reason == "unsafe":
            unused = self._unused(call)
            if doubt := next(filter(None, (made.doubt(call) for made in unused)), None):
                why = f"The imported run has such a call {doubt}, so it may have taken effect."
                return Verdict(reason="unsettled", why=why)
            if verdict.reason and unused and (changes := unused[0].changes(call)[:3]):
                told = [
                    f"no {c.path}" if c.change == "added" else f"{c.path}={brief(c.before)}" for c in changes
                ]
                return Verdict(reason="unsafe", why=f"The imported run has {', '.join(told)}.")
        return verdict

    def settle(self, call: Call) -> None:
        doubtful = [(self._source, made.index) for made in self._unused(call) if made.doubt(call)]
        self._ledger.skipped.update(doubtful[:1])


class FollowedAnswers(InheritedAnswers):
    """Answers with the file's model replies too, until a call comes that the file cannot answer."""

    def __init__(self, imported: ReadableRun) -> None:
        steps = list(imported)
        self._inside: dict[int | None, tuple[str, ...]] = {None: ()}
        """Step -> the names of the calls that it is or lies in."""
        for step in steps:
            outer = self._inside.get(step.parent, ())
            self._inside[step.index] = (*outer, step.name) if step.kind in _CALLS else outer
        calls = sorted((s for s in steps if s.kind in _CALLS), key=lambda s: len(self._inside[s.index]))
        super().__init__(f"file:{imported.id}", [ImportedCall.of(step) for step in calls])
        self.tools = list(dict.fromkeys(s.name for s in calls if s.kind == TOOL and s.name.isidentifier()))
        self._replies = [step for step in steps if step.kind == MODEL]
        self._entered: set[str] = set()
        self._failed: dict[str, tuple[Step, dict[str, object], int]] = {}
        """Lane -> its last model step if that failed, the request, and how often that has come."""
        self._has_left_the_file = self._has_warned_of_a_change = False
        if not calls and not any(map(replies.has_reply, self._replies)):
            raise VCRError(
                "--replay found no model reply and no tool call in this file, so the cell has not run. It "
                "needs steps of the kinds llm_call or tool_call, with their outputs: see vcr.load(file).df."
            )

    def begin(
        self, log: Log, ledger: Ledger, reveal: Callable[[str], str], warn: Callable[[str], None]
    ) -> None:
        super().begin(log, ledger, reveal, warn)
        self._log.row.forked_at = None

    def answer(self, call: Call, lane: str, *, rerun: bool) -> ImportedAnswer | None:
        if call.entered or call.kind == MESSAGE:
            self._entered.add(call.name)
            return None
        if call.kind != MODEL:
            found = super().answer(call, lane, rerun=rerun)
        else:
            found = None if self._has_left_the_file else self._reply(call, lane)
        if found is None and not self._has_left_the_file:
            self._has_left_the_file = True
            self._log.row.forked_at = step = len(self._log.entries)
            self._warn(
                f"From step {step} on this is a new run: the file has no answer to "
                f"{call.name}({call.preview()}). Model calls are live, and a new unsafe call is blocked."
            )
        return found

    def _waiting(self) -> list[Step]:
        """The unused replies, but for those inside a tool that was served and so will not ask for them."""
        return [step for step in self._replies if self._entered.issuperset(self._inside[step.index])]

    def _reply(self, call: Call, lane: str) -> ImportedAnswer | None:
        waiting = [step for step in self._waiting() if replies.fits(step, call)]
        # Threads and tasks race, so their requests are matched by messages first, and only then by order.
        candidates = waiting if lane else waiting[:1]
        same = (step for step in candidates if not replies.difference(step, call))
        step = next(same, None)
        failed, request, count = self._failed.pop(lane, (None, None, 0))
        if step is None and request == call.input and count < _RETRIES:
            step = failed
        step = step or next(iter(waiting), None)
        if step is None or not replies.has_reply(step):
            return None
        changed = replies.difference(step, call)
        answer = self._give(step.index, replies.reply(step, call, self._reveal), changed)
        self._replies = [other for other in self._replies if other is not step]
        if step.error:
            self._failed[lane] = (step, call.input, count + 1 if step is failed else 1)
        if changed and not self._has_warned_of_a_change:
            self._has_warned_of_a_change = True
            self._warn(
                f"Step {len(self._log.entries)} got the file's reply, "
                f"though its request differs at {changed}. "
                "Each such step has the path in step.data['changed']."
            )
        return answer

    def end(self) -> None:
        left = [(step.index, step.name) for step in self._waiting() if replies.writes_text(step)]
        left += [
            (made.index, made.name)
            for made in self._calls
            if len(self._inside[made.index]) == 1 and (self._source, made.index) not in self._ledger.used
        ]
        if left and not self._has_left_the_file:
            index, name = min(left)
            self._warn(
                f"The agent did not make {len(left)} of the file's calls. The first is step {index}, {name}."
            )
