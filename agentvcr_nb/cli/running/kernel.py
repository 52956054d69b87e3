"""Finds the Jupyter kernel that recorded a run, and has it do a job."""

import contextlib
import json
import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ...api.reports.set_answers import WorkReport
from ...errors import VCRError
from ...tape.log import Log
from ...tape.row import is_elsewhere, is_gone
from ...traces import catalog
from .job import Job, Mailbox

_PATIENCE_S = 10
"""A kernel that has not taken the job by then is busy."""
_TICK_S = 0.05
_FLAG = re.compile(r"^(--?f|--[\w.]*connection_file)=")


@dataclass(frozen=True)
class Kernel:
    """A running kernel of this user."""

    owner: str
    """As a run's row names it."""
    pid: int
    connection_file: str


def of_run(log: Log) -> Kernel | None:
    """The kernel that made the run, or else the recording that it descends from."""
    recordings = catalog.related(log, lambda row: row.id == log.row.tree)
    owners = dict.fromkeys(each.row.owner for each in (log, *recordings) if not each.is_foreign())
    return next(filter(None, map(_running, owners)), None)


def _running(owner: str) -> Kernel | None:
    if is_elsewhere(owner) or is_gone(owner):
        return None
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(int(owner.partition(" ")[0]))
        if process.username() != psutil.Process().username():
            return None
        for file in _connection_files(process):
            if _is_of(process, file):
                return Kernel(owner, process.pid, str(file))
    return None


def _connection_files(process: psutil.Process) -> list[Path]:
    """The one that it was started with, or the one that a kernel makes when it is given none."""
    words = [_FLAG.sub("", word) for word in process.cmdline()]
    names = [*(word for word in words if word.endswith(".json")), f"kernel-{process.pid}.json"]
    folders = [process.cwd(), process.environ().get("JUPYTER_RUNTIME_DIR")]
    with contextlib.suppress(ImportError):
        from jupyter_core.paths import jupyter_runtime_dir

        folders.append(jupyter_runtime_dir())
    return [Path(folder, name) for name in names for folder in filter(None, folders)]


def _is_of(process: psutil.Process, file: Path) -> bool:
    """Whether the file is this user's, and this very process listens at the address in it."""
    try:
        if hasattr(os, "getuid") and file.stat().st_uid != os.getuid():
            return False
        told = json.loads(file.read_bytes())
        host, port, is_tcp = told["ip"], told["shell_port"], told.get("transport", "tcp") == "tcp"
    except (OSError, ValueError, LookupError, TypeError):
        return False
    sockets = getattr(process, "net_connections", None) or process.connections  # psutil 6 renamed it
    addresses: list[Any] = [each.laddr for each in sockets("tcp" if is_tcp else "unix")]
    if is_tcp:
        return (host, port) in map(tuple, addresses)
    return os.path.isabs(host) and f"{host}-{port}" in addresses


def ask(kernel: Kernel, job: Job) -> WorkReport:
    """The request is silent: it adds nothing to the kernel's history, and binds no variable."""
    try:
        from jupyter_client.blocking.client import BlockingKernelClient
    except ImportError:
        raise VCRError(
            "Forking in a running kernel needs jupyter_client: pip install jupyter-client"
        ) from None
    client = BlockingKernelClient()
    client.load_connection_file(kernel.connection_file)
    client.start_channels(iopub=False, stdin=False, hb=False, control=False)
    job.kernel = kernel.owner
    try:
        with Mailbox.holding(job) as box:
            code = f"__import__('importlib').import_module({__package__ + '.places'!r}).serve({box.folder!r})"
            client.execute(code, silent=True, store_history=False, allow_stdin=False, stop_on_error=False)
            try:
                _wait(kernel, box, client)
            except KeyboardInterrupt:
                if box.withdraw() or box.is_answered:
                    raise
                os.kill(kernel.pid, signal.SIGINT)
                _wait(kernel, box, client)
                raise
            return box.report(job)
    finally:
        client.stop_channels()


def _wait(kernel: Kernel, box: Mailbox, client: Any) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        has_replied, has_ended = client.shell_channel.msg_ready(), is_gone(kernel.owner)
        if box.is_answered:
            return
        if has_ended:
            raise VCRError(f"The run's kernel (process {kernel.pid}) has ended meanwhile.")
        if has_replied:
            said = client.get_shell_msg()["content"]
            raise VCRError(
                f"The run's kernel (process {kernel.pid}) could not do it: "
                f"{said.get('ename', said['status'])}: {said.get('evalue', '')}. "
                "If it has an older agentvcr_nb loaded, use --notebook FILE."
            )
        if time.monotonic() > deadline and box.withdraw():
            raise VCRError(
                f"The run's kernel (process {kernel.pid}) is busy, so nothing was run. Try again when its "
                "cell has finished, or use --notebook FILE to fork after the set-up cells."
            )
        time.sleep(_TICK_S)
