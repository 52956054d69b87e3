"""Has a job done in a new process, which sees the code as it is on disk now and has its own stdout."""

import contextlib
import signal
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from typing import IO

import anyio
from anyio.abc import Process

from ...api.wire import cut
from ...errors import VCRError
from ..running.job import Mailbox

_TICK_S = 0.05
_TICKS_A_BEAT = 100
_GRACE_S = 10
_EXIT_S = 2


class Child:
    """One such process. `pid` is 0 until it has started."""

    def __init__(self) -> None:
        self.pid = 0

    async def run(self, box: Mailbox, beat: Callable[[], Awaitable[None]]) -> None:
        """The process has ended afterwards, also if the client cancels. `beat` is called now and then."""
        command = [sys.executable, "-P", "-m", "agentvcr_nb.cli.running", box.folder]
        with tempfile.TemporaryFile() as output:
            process = await anyio.open_process(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            self.pid = process.pid
            try:
                ticks = 0
                while process.returncode is None and not box.is_answered:
                    await anyio.sleep(_TICK_S)
                    if (ticks := ticks + 1) % _TICKS_A_BEAT == 0:
                        await beat()
            finally:
                with anyio.CancelScope(shield=True):
                    await _end(process, box)
            if not box.is_answered:
                raise VCRError(
                    f"The agent's process ended with the code {process.returncode}.{_tail(output)}"
                )


async def _end(process: Process, box: Mailbox) -> None:
    """An interrupt lets a fork put its files back. A thread of the agent's may never let the process exit."""
    with contextlib.suppress(ProcessLookupError):
        if process.returncode is None and not box.is_answered and sys.platform != "win32":
            process.send_signal(signal.SIGINT)
        with anyio.move_on_after(_EXIT_S if box.is_answered else _GRACE_S):
            await process.wait()
        if process.returncode is None:
            process.kill()
    await process.aclose()


def _tail(output: IO[bytes]) -> str:
    output.seek(max(output.seek(0, 2) - 8000, 0))
    text = cut(output.read().decode(errors="replace"), 10_000).strip()[-1000:]
    return f" It printed:\n{text}" if text else ""
