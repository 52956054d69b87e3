"""How much a file may ask of the reader."""

import re

from ...errors import StoreError

MIB = 1 << 20
FILE_BYTES = 4096 * MIB
UNPACKED_BYTES = 1024 * MIB
LINE_BYTES = 128 * MIB
DEPTH = 128
BAD_LINES = 100_000

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"\n'))


class OverLimit(StoreError):
    """A file is past one of the limits."""


def too_deep(text: bytes) -> bool:
    """Whether JSON text nests deeper than `DEPTH`. It need not be valid."""
    if len(text) <= DEPTH or text.count(b"[") + text.count(b"{") <= DEPTH:
        return False
    import numpy as np

    marks = np.frombuffer(_ESCAPE.sub(b"", text).translate(None, _NOT_STRUCTURE), np.uint8)
    outside = marks[~np.logical_xor.accumulate(marks == ord('"'))] | 0x20
    moves = (outside == ord("{")).astype(np.int8) - (outside == ord("}"))
    return bool(np.cumsum(moves, dtype=np.int32).max(initial=0) > DEPTH)


def check_depth(text: bytes, where: str) -> None:
    if too_deep(text):
        raise OverLimit(f"{where} is nested more than {DEPTH} levels deep. Flatten or remove that value.")


def check_lines(data: bytes | bytearray, name: str, start: int = 0) -> int:
    """Refuses an overlong line. Returns the start of a line from which to go on once `data` has grown."""
    while len(data) - start > LINE_BYTES:
        end = data.rfind(b"\n", start, start + LINE_BYTES + 1)
        if end < 0:
            number = data.count(b"\n", 0, start) + 1
            raise OverLimit(
                f"{name}: line {number} is longer than {LINE_BYTES // MIB} MiB. "
                "Save it with one event or span a line."
            )
        start = end + 1
    return start
