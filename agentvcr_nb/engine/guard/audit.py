"""Rule 6: in a replay or a fork, stops effects that no step recorded.

An audit hook sees files, subprocesses and connections before they happen, whichever library asks. It
cannot be removed, and does nothing for code that has no scope.
"""

import functools
import os
import sys
from typing import Any

from ...state.values.usercode import is_user_frame
from .. import scope as scopes
from ..call import Call
from ..frames import is_bottom
from ..plan import matches
from ..stop import Latch

_HOUSEKEEPING = {
    *(
        "importlib",
        "_frozen_importlib",
        "_frozen_importlib_external",
        "logging",
        "platform",
        "tempfile",
        "uuid",
    ),
    *(
        "ctypes.util",
        "socketserver",
        "linecache",
        "ipykernel",
        "zmq",
        "debugpy",
        "coverage",
        "IPython.core.history",
    ),
    *("matplotlib.font_manager", "tiktoken", "huggingface_hub.file_download", "filelock", "portalocker"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_FILE_EVENTS = {
    *(
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.mkdir",
        "os.truncate",
        "os.link",
        "os.symlink",
        "os.chmod",
        "os.chown",
        "shutil.rmtree",
    ),
}
_PROCESS_EVENTS = {
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.spawn",
    "os.posix_spawn",
    "os.fork",
    "os.forkpty",
}
_WATCHED = {
    *_FILE_EVENTS,
    *_PROCESS_EVENTS,
    *("open", "socket.connect", "socket.sendto", "sqlite3.connect", "tempfile.mkstemp", "tempfile.mkdtemp"),
}
_hooked = False


def housekeeping(*modules: str) -> None:
    """Lets by what these modules, and those under them, do of their own accord."""
    _HOUSEKEEPING.update(modules)
    _keeps_house.cache_clear()


@functools.cache
def _keeps_house(module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in _HOUSEKEEPING)


def _callers() -> list[str]:
    """The modules between the user's code, or the start of the run, and the effect."""
    modules, frame = [], sys._getframe(1)
    while frame and not is_user_frame(frame) and not is_bottom(frame):
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back  # type: ignore[assignment]
    return modules


def check(name: str, target: str, *aliases: str) -> None:
    """Stops the run, unless the running code has leave for this effect."""
    scope = scopes.current()
    if scope is None or not scope.guarded or any(map(_keeps_house, _callers())):
        return
    run = scope.run
    with scopes.within(None), run.monitor.lock:
        permitted = run.attached.setdefault("permitted", set())
        if any(target == own or target.startswith(own + os.sep) for own in permitted):
            return
        run.check()
        if matches(run.plan.allow + run.plan.rerun, name, target, *aliases):
            return
        described = run.recorder.describe(Call("effect", name, {"target": target}))
        if run.boundary and run.boundary.approves(described.call, described.key):
            if name != "subprocess":
                permitted.add(target)
            return
        why = "No step recorded this, so it cannot be served. Mark the function that does it with @vcr.tool."
        run.hold(Latch("blocked", described.call, "effect", why), described, scope)


def check_file(path: Any, name: str = "open") -> None:
    if isinstance(path, str | bytes | os.PathLike):
        given = os.fsdecode(path)
        if given not in (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty"):
            whole = os.path.abspath(given)
            check(name, whole, given, os.path.basename(whole), os.path.relpath(whole))


def check_address(address: Any) -> None:
    if isinstance(address, tuple):
        check("connect", f"{address[0]}:{address[1]}", str(address[0]))
    elif address:
        check("connect", os.fsdecode(address))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (scope := scopes.current()) is None or scope.run.player is None:
        return
    if event == "open":
        if arguments[2] & _WRITING:
            check_file(arguments[0])
    elif event.startswith("tempfile"):
        scope.run.attached.setdefault("permitted", set()).add(os.fsdecode(arguments[0]))
    elif event in _FILE_EVENTS:
        if event in ("os.remove", "os.rmdir") and arguments[1] != -1 and "shutil" in _callers():
            return  # a name inside a folder whose removal has been checked
        if event != "os.mkdir" or not os.path.exists(arguments[0]):
            check_file(arguments[1 if event in ("os.rename", "os.link", "os.symlink") else 0], event)
    elif event in _PROCESS_EVENTS:
        if event == "subprocess.Popen" or "subprocess" not in _callers():
            command = (
                arguments[1 if event in ("subprocess.Popen", "os.exec", "os.posix_spawn") else -1]
                if arguments
                else event
            )
            words = (
                [os.fsdecode(word) for word in command]
                if isinstance(command, list | tuple)
                else [str(command)]
            )
            check("subprocess", " ".join(words), os.path.basename(words[0]))
    elif event == "sqlite3.connect":
        # The patched `connect` guards each statement. Any other way to a database has no such guard.
        patched = sys._getframe(1).f_globals.get("__name__") == f"{__package__}.open_handles"
        if not patched and is_on_disk(arguments[0]):
            check_file(arguments[0])
    else:
        check_address(arguments[1])


def is_on_disk(database: Any) -> bool:
    name = os.fsdecode(database)
    return name not in ("", ":memory:") and "mode=ro" not in name and "mode=memory" not in name


def install() -> None:
    global _hooked
    if not _hooked:
        _hooked = True
        sys.addaudithook(_audit)
