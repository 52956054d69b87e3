"""Rule 6: what becomes of each touch of the world.

In any run it is charged to the footprint of the open step. An effect that no step owns is a problem of a
recording, and stops a replay or a fork before it happens.
"""

import contextlib
import os
import sysconfig
from collections.abc import Callable, Collection, Sequence

from ...errors import StoreError
from ...secrets.vault import vault
from ...tape.bodies import TouchKind
from ...tape.events import HoldReason
from .. import context as contexts
from ..call import Call
from ..context import Context, Suspected
from ..footprints import stamps
from ..footprints.recording import WRITES
from ..frames import user_frames
from ..modes import Mode
from ..plan import matches
from ..run import Run, run_of
from ..sandbox.limits import Unavailable
from ..stop import Latch
from . import state_files
from .confined import hold_step, sandboxed_step
from .housekeeping import is_housekeeping_effect

_NO_FILES = (os.devnull, os.devnull.upper(), "/dev/stdout", "/dev/stderr", "/dev/tty")
_NOT_THE_USERS = (
    *("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/"),
    *(sysconfig.get_path(part) + os.sep for part in ("stdlib", "purelib", "platlib")),
)
"""What a library reads in these folders is its own equipment, and no input of the agent."""


class _Permitted(set[str]):
    """What a run may write to: its temporary files and folders, and what was approved."""

    def covers(self, target: str) -> bool:
        return any(target == own or target.startswith(own + os.sep) for own in self)


class _Temporary(_Permitted):
    """The files and folders that the run has made for itself."""


class _ReadOutsideSteps(dict[tuple[TouchKind, str], tuple[int, str, Suspected | None]]):
    """The files and tables that the agent's own code has read.

    Each has the next step, the function, and the call around it that may have become a step since.
    """

    def has(self, key: tuple[TouchKind, str]) -> bool:
        return key in self and not ((suspect := self[key][2]) and suspect.is_a_step)


class _WrittenOutsideSteps(set[str]):
    """The files and tables that the agent's own code has written."""


def made_temporary(path: str) -> None:
    """Notes a file or a folder that the run has made for itself."""
    if context := contexts.current():
        run_of(context).local(_Permitted).add(path)
        run_of(context).local(_Temporary).add(path)


def temporary_files(run: Run) -> Collection[str]:
    return run.local(_Temporary)


def _doer() -> str:
    frames = user_frames()
    if frames and frames[0].f_code.co_qualname != "<module>":
        return frames[0].f_code.co_qualname
    return ""


def _make_it_a_tool(function: str) -> str:
    if function and not function.endswith(">"):
        name = function.rpartition("<locals>.")[2]
        return f"Mark {name} with @vcr.tool, or else only the part of it that does this."
    return "Move that line into a function, and mark the function with @vcr.tool."


def _is_approved(run: Run, call: Call) -> bool:
    """No step will show that the effect was made, so the store has a claim on its approval."""
    keyed = run.describe(call)
    approval = run.boundary.take_approval(keyed, keyed.key) if run.boundary else None
    if approval is None or run.plan.store is None:
        return False
    with contextlib.suppress(StoreError):
        return call.name == "read" or run.plan.store.claim(approval.run, "approval")
    return False


def _has_leave(run: Run, *names: str) -> bool:
    return matches(run.plan.allow + run.plan.rerun, *names)


def _is_confined(context: Context, call: Call, aliases: Sequence[str], confine: Callable[[], None]) -> bool:
    """Confines a command that has to be, or holds it. It is never left to run as it is."""
    run, names = run_of(context), (call.name, call.input["target"], *aliases)
    step = sandboxed_step(run, context)
    is_named = context.guarded and matches(run.plan.sandbox, *names) and not _has_leave(run, *names)
    if step is None and not is_named:
        return False
    run.control.check()
    try:
        confine()
    except Unavailable as why:
        if step is not None:
            hold_step(run, step, str(why))
        _guard(context, call, aliases, "effect", str(why))
        return False
    if run.files is None and run.plan.mode is not Mode.REPLAY:
        run.recorder.note(
            "The run was recorded without --files, so its sandboxed commands find the files as they are now, "
            "and can change none."
        )
    return True


def _guard(context: Context, call: Call, aliases: Sequence[str], reason: HoldReason, why: str) -> None:
    run, target = run_of(context), call.input["target"]
    run.control.check()
    if _has_leave(run, call.name, target, *aliases):
        return
    if reason == "effect" and (step := context.parent) in run.confined:
        hold_step(run, step, f"It was about to touch the world: {call.name}({vault.mask(target)!r:.200}).")
    if not _is_approved(run, call):
        latch = Latch("blocked", call, reason, why)
        latch.offers_the_sandbox = (
            call.name == "subprocess" and run.files is not None and not run.plan.sandbox
        )
        run.control.hold(latch, run.describe(call), context)
    if call.name != "subprocess":
        run.local(_Permitted).add(target)


def has_an_effect(
    name: str,
    target: str,
    aliases: Sequence[str],
    *touches: tuple[TouchKind, str],
    replaces: bool = False,
    confine: Callable[[], None] | None = None,
) -> None:
    """`name` says what kind it is. `allow=` may name that, the `target`, or one of the `aliases`.

    `confine` is for a command. It sees to it that the command runs in a sandbox, or raises `Unavailable`.
    """
    context = contexts.current()
    if context is None or is_housekeeping_effect(name):
        return
    run = run_of(context)
    with run.monitor.lock:
        if run.local(_Permitted).covers(target):
            return
    if (suspect := context.suspect) and not _has_leave(run, name, target, *aliases):
        suspect.acts()
        suspect.update(context)
    with contexts.within(None), run.monitor.lock:
        call = Call("effect", name, {"target": target})
        is_confined = confine is not None and _is_confined(context, call, aliases, confine)
        if context.guarded and not is_confined:
            why = f"No step recorded this, so it cannot be served. {_make_it_a_tool(_doer())}"
            _guard(context, call, aliases, "effect", why)
        if run.files and confine:
            run.files.tracked.before_a_command()
        with run.recorder.shield("record a footprint"):
            if not (context.in_call or is_confined or run.recorder.footprints.has_an_owner(context.parent)):
                _report_unowned(run, name, target, touches)
            for how, what in touches:
                if run.boundary and how in WRITES:
                    run.boundary.world.before_writing(how, what, replaces=replaces)
                run.recorder.footprints.add(context.parent, how, what, replaces=replaces)
                _report_if_overwritten(run, how, what)


def _report_unowned(run: Run, name: str, target: str, touches: Sequence[tuple[TouchKind, str]]) -> None:
    message = f"No step owns {name}({vault.mask(target)!r:.200}), so a replay stops there."
    if name == "connect":
        message += " The connection could not be read, so its calls are no steps."
    stamped, fix = run.local(_WrittenOutsideSteps), _make_it_a_tool(_doer())
    new = {what: stamps.of(how, what) for how, what in touches if how in WRITES and what not in stamped}
    stamped.update(new)
    for wrote, before in new.items() or [("", "")]:
        run.recorder.problem("effect", message, fix, len(run.log.entries), wrote=wrote, before=before)


def _report_if_overwritten(run: Run, how: TouchKind, what: str) -> None:
    reads = run.local(_ReadOutsideSteps)
    if not (reads and how.startswith("write")):
        return
    spoiled: list[tuple[TouchKind, str]] = [("read", what), ("read table", what)]
    if not os.path.lexists(what):
        spoiled += [("exists", what), ("read", os.path.dirname(what))]
    for key in filter(reads.has, spoiled):
        step, function, _ = reads.pop(key)
        message = (
            f"The agent reads {key[1]} outside any step, and writes it later. A replay finds it changed."
        )
        run.recorder.problem("overwritten", message, _make_it_a_tool(function), step)


def _is_an_experiment(run: Run, context: Context) -> bool:
    """Whether the code should see the world as its own branch left it. A real effect acts on the real one."""
    if run.plan.mode not in (Mode.FORK, Mode.RETEST, Mode.RESUME):
        return False
    step = None if context.parent is None else run.log.entries[context.parent]
    around = [step, *run.log.ancestors(step)] if step else []
    heads = (entry.head for entry in around if entry.head.allowed_by != "sandbox")
    return not any(head.effect or head.given or head.allowed_by for head in heads)


def _check_content(context: Context, how: TouchKind, what: str, aliases: Sequence[str]) -> None:
    """Holds or reports a read of something that is not as this branch has left it."""
    run = run_of(context)
    if run.boundary is None:
        return
    # Once the branch has really written to it, the real content is the one that its effects have to go by.
    why = "" if how == "exists" else run.boundary.world.mixture_in(what)
    if write := run.boundary.world.overwritten_by(how, what) or run.boundary.world.unowned_write(how, what):
        why = f"{write} has written to it since, and that is not part of this branch."
        if _is_an_experiment(run, context):
            _guard(context, Call("effect", "read", {"target": what}), aliases, "overwritten", why)
        run.control.causes[f"The agent reads {what}, but {why}"] = None
    if why and run.plan.mode is not Mode.REPLAY:
        run.recorder.note(f"{what} was read as it really is. {why}")


def reads(how: TouchKind, what: str, aliases: Sequence[str]) -> None:
    context = contexts.current()
    if context is None or (how != "read table" and state_files.reads(context, what)):
        return
    if is_housekeeping_effect("read"):
        return
    run = run_of(context)
    with contexts.within(None), run.monitor.lock:
        if run.local(_Permitted).covers(what):
            return
        if not run.plan.mode.goes_on:
            _check_content(context, how, what, aliases)
        with run.recorder.shield("record a footprint"):
            run.recorder.footprints.add(context.parent, how, what)
            if context.suspect:
                context.suspect.has_read(how, what)
            if not context.in_call and not run.local(_ReadOutsideSteps).has((how, what)):
                run.local(_ReadOutsideSteps)[how, what] = len(run.log.entries), _doer(), context.suspect


def check_effect(name: str, target: str, *aliases: str) -> None:
    """For an effect of a kind that an adapter knows. It stops the run, unless the code has permission."""
    has_an_effect(name, target, aliases, ("command", target))


def _names_of(path: object) -> tuple[str, list[str]] | None:
    """A file's whole path, and the other names by which `allow=` may mean it."""
    if not isinstance(path, str | bytes | os.PathLike) or (given := os.fsdecode(path)) in _NO_FILES:
        return None
    try:
        whole = os.path.abspath(given)
    except OSError:  # the working directory is gone
        return given, []
    aliases = [given, os.path.basename(whole)]
    with contextlib.suppress(OSError, ValueError):  # it is on another drive
        aliases.append(os.path.relpath(whole))
    return whole, aliases


def reads_file(path: object, how: TouchKind = "read") -> None:
    if isinstance(path, str) and path.startswith(_NOT_THE_USERS):
        return
    if (names := _names_of(path)) and not names[0].startswith(_NOT_THE_USERS):
        reads(how, *names)


def writes_file(
    path: object,
    name: str = "open",
    *,
    also: object = None,
    replaces: bool = False,
    appends: bool = False,
    shares: str | None = None,
) -> None:
    """`also` is a second file that changes with it, as the old name does in a move.

    `replaces` says that nothing of the old content stays. `shares` is the file that a hard link is made to.
    """
    if (names := _names_of(path)) is None:
        return
    paths = [found[0] for found in (names, _names_of(also)) if found]
    if (context := contexts.current()) is None:
        return
    # A move to or from the run's own temporary folder is judged by its other end.
    lasting = [path for path in paths if not run_of(context).local(_Temporary).covers(path)] or paths
    names = _names_of(lasting[0]) or names
    links_to_the_world = shares is not None and not state_files.is_state(context, os.path.abspath(shares))
    if not links_to_the_world and state_files.writes(context, lasting, name, replaces=replaces):
        return
    if appends:
        run_of(context).recorder.footprints.on_files.appended.add(paths[0])
    touches: list[tuple[TouchKind, str]] = [("write", each) for each in paths]
    has_an_effect(name, *names, *touches, replaces=replaces)


def connects(address: object, *aliases: str) -> None:
    if isinstance(address, tuple):
        target = f"{address[0]}:{address[1]}"
        has_an_effect("connect", target, [str(address[0]), *aliases], ("host", target))
    elif isinstance(address, str | bytes) and address:
        has_an_effect("connect", os.fsdecode(address), aliases, ("host", os.fsdecode(address)))
