"""The roles of a recording's model calls."""

import difflib

from .. import providers
from ..data.roles import Roles, Voice, voice_of
from ..data.step import Step
from ..data.step_kinds import MODEL
from ..errors import EditError
from ..providers.local import local_messages
from ..state.previews import brief
from ..tape.log import Entry, Log


class RecordedRoles:
    """Reads one request for each voice of a log, which may still grow."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._numbered: dict[int, Voice] = {}
        self._of_steps: list[str | None] = []
        self._roles = Roles()

    def all(self) -> Roles:
        """With that of a model call which is held."""
        with self._log.lock:
            self._read_up_to(len(self._log.entries))
            if self._log.held:
                self._role(self._log.held)
        return self._roles

    def of_step(self, index: int) -> str | None:
        with self._log.lock:
            self._read_up_to(index + 1)
            if index < len(self._of_steps):
                return self._of_steps[index]
            return self._role(self._log.held) if self._log.held and index == len(self._of_steps) else None

    def _read_up_to(self, end: int) -> None:
        self._of_steps += map(self._role, self._log.entries[len(self._of_steps) : end])

    def _role(self, entry: Entry) -> str | None:
        voice = self._voice(entry) if entry.kind == MODEL else None
        return self._roles.of(voice) if voice else None

    def _voice(self, entry: Entry) -> Voice | None:
        """None for a call that only embeds or counts."""
        number = entry.head.voice
        if number in self._numbered:
            return self._numbered[number]
        provider, body = providers.named(entry.name), self._log.call_body(entry)
        if provider is None:
            messages, tools = local_messages(self._log.input(entry)), []
        elif provider.writes_text:
            request = self._log.request(entry) if body.request else self._log.input(entry)
            messages, tools = provider.first_messages(request), provider.tool_names(request)
        else:
            return None
        voice = voice_of(messages, tools, body.site, entry.head.agent)
        if body.asked_system is not None:
            voice = voice._replace(system=body.asked_system)
        if number is not None:
            self._numbered[number] = voice
        return voice


def resolve(log: Log, given: object) -> str:
    """The name of the role that `role=` means: a name, a step, or the index of one."""
    recorded = RecordedRoles(log)
    names = recorded.all().names
    if isinstance(given, str):
        if given not in names:
            near = difflib.get_close_matches(given, names, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else f"It has: {', '.join(names[:10]) or 'none'}."
            raise EditError(f"Run {log.id} has no role {given!r}. {advice}")
        return given
    if isinstance(given, Step):
        index, name = given.index, given.role
    elif isinstance(given, int) and not isinstance(given, bool):
        index, name = (
            given,
            recorded.of_step(given % len(log.entries) if -len(log.entries) <= given < 0 else abs(given)),
        )
    else:
        raise EditError(f"role= takes a role, such as step.role, or a step, not {brief(given)}.")
    if name is None:
        raise EditError(f"Step {index} is no call of a model, so it has no role.")
    return resolve(log, name)
