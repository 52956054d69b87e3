"""How much a file may ask of the reader."""

from ...errors import StoreError

MIB = 1 << 20
FILE_BYTES = 4096 * MIB
UNPACKED_BYTES = 1024 * MIB
LINE_BYTES = 128 * MIB
DEPTH = 128
BAD_LINES = 100_000


class OverLimit(StoreError):
    """A file is past one of the limits."""


def nested_too_deep(where: str) -> OverLimit:
    return OverLimit(f"{where} is nested more than {DEPTH} levels deep. Flatten or remove that value.")


def may_be_too_deep(text: bytes) -> bool:
    """Whether JSON text has enough brackets to nest deeper than `DEPTH`."""
    return len(text) > DEPTH and text.count(b"[") + text.count(b"{") > DEPTH


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(DEPTH):
        inside: list[object] = []
        for held in level:
            if type(held) is dict:
                inside += held.values()
            elif type(held) is list:
                inside += held
        level = [held for held in inside if type(held) is dict or type(held) is list]
        if not level:
            return False
    return True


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
