"""Replies that come in pieces, stop halfway or never come, through each HTTP library."""

import socket

import pytest

from tests.capture.transports.clients import UNKNOWN, changed, replays
from tests.notebooks import stored_bytes

READ = """
async def read(path, most=None):
    got = []
    try:
        async with contextlib.aclosing(pieces(path)) as arriving:
            async for piece in arriving:
                got.append(piece)
                if len(got) == most:
                    break
                heard()
    except Exception as error:
        got.append(f"{type(error).__name__}: {error}")
    return got
"""


@pytest.fixture(autouse=True)
def reader(shell):
    shell.run(READ)


def test_chunks_arrive_as_they_come_and_replay_as_they_came(library, shell, site):
    trace = shell.record("await read('/lines')")
    assert (trace.result, trace[0].output) == ([b"one\n", b"two\n", b"three\n"], "one\ntwo\nthree\n")
    replays(shell, site)


def test_a_gzipped_stream_comes_in_the_same_pieces(library, shell, site):
    if library == "urllib":
        pytest.skip("urllib does not unpack")
    assert shell.record("await read('/zipped')").result == [b"one\n", b"two\n"]
    replays(shell, site)


def test_a_stream_left_early_replays_and_cannot_be_read_further(library, shell, site):
    shell.run("most = 2")
    trace = shell.record("await read('/lines', most)")
    assert (trace.result, trace[0].output) == ([b"one\n", b"two\n"], "one\ntwo\n")
    replays(shell, site)
    further = changed(shell, "fork(0, state={'most': 3})")
    assert (further.status, len(site.seen)) == ("diverged", 1)


def test_a_reply_that_breaks_or_times_out_fails_the_same_way_in_a_replay(library, shell, site):
    trace = shell.record("""
        got = [await read("/broken"), await read("/short")]
        TIMEOUT = 0.3
        got + [await read("/silent"), await read("/stalled")]
    """)
    broken, _, silent, stalled = trace.result
    assert (broken[0], len(broken)) == (b"one\n", 2)
    assert "time" in silent[-1].lower() and "time" in stalled[-1].lower()
    # Of an async client's own timeout, the socket sees only that the reply is left.
    assert all(step.error for step in list(trace)[: 3 if library in ("anyio", "asyncio") else 4])
    replays(shell, site)


def test_a_refused_connection_replays(library, shell, site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        shell.run(f"URL = 'http://127.0.0.1:{deaf.getsockname()[1]}'")
        trace = shell.record("await read('/')")
        assert len(trace.result) == 1 and trace.check().ok
        # At the socket there is no request yet, and so no step.
        assert [bool(step.error) for step in trace] == [True] * (library not in UNKNOWN)
        replays(shell, site)


def test_a_secret_split_across_chunks_stays_off_the_disk(library, shell, site, folder):
    halves = [b"the key is sk-proj-Ab3dEf6hIj", f"9kLm2nOp5qRs8tUv{library}\n".encode()]
    site.script.append(lambda request: request.stream(halves, paced=True))
    trace = shell.record("[heard() or len(piece) async for piece in pieces('/')]")
    assert trace.result == [len(half) for half in halves]
    replays(shell, site)
    stored = stored_bytes(folder)
    assert b"Ab3dEf6hIj" not in stored and b"9kLm2nOp5qRs8tUv" not in stored
