"""One file of an event log, and how far it has been read."""

from ...errors import StoreError
from ...state.values.bulk import in_bulk
from ..files import limits, source
from ..files.documents import Flaws
from ..files.source import FileText
from .chunk import Chunk
from .field_names import FieldNames
from .rows import can_shape

_CHUNK_BYTES = 1 << 19
_SEAM = 256


class EventFile:
    """One file of an event log, as the chunks that have been read so far."""

    def __init__(self, text: FileText, unit: str = "line", names: FieldNames = ()) -> None:
        self._names = names
        self.name, self.path = text.name, text.path
        self._notes = text.notes
        self._unit, self._size, self._plain = unit, text.size, text.plain
        self._seam = text.data[-_SEAM:]
        """The last bytes that were read. A file that no longer has them there is another file."""
        self._whole: list[Chunk] = []
        self._unfinished: list[Chunk] = []
        self._rest = b""
        self._line = 1
        self._keys: set[str] = set()
        self._add(text.data)

    @property
    def chunks(self) -> list[Chunk]:
        return self._whole + self._unfinished

    def flaws(self) -> Flaws:
        """Raises `OverLimit` if too many lines are malformed."""
        found = Flaws(self.name, self._unit)
        for chunk in self.chunks:
            for reason, line in chunk.skipped:
                found.skip(reason, int(line))
            if chunk.not_utf8:
                found.not_utf8(chunk.not_utf8[0])
        return found

    def notes(self) -> list[str]:
        return self._notes + self.flaws().notes()

    def read_on(self) -> bool:
        """Whether the file has grown."""
        if self.path is None or not self._plain or source.size_of(self.path) in (None, self._size):
            return False
        more = source.read_bytes(self.path, self._size - len(self._seam))
        if not more.startswith(self._seam):
            raise StoreError(f"{self.name} was cut short or replaced. Load it again to see the new file.")
        data = self._rest + more[len(self._seam) :]
        limits.check_lines(data, self.name)
        self._size += len(more) - len(self._seam)
        self._seam = more[-_SEAM:]
        self._add(data)
        return True

    def _add(self, data: bytes) -> None:
        start, whole, bad = 0, data.rfind(b"\n") + 1, 0
        while start < whole:
            stop = data.find(b"\n", start + _CHUNK_BYTES) + 1 or whole
            text, keys = memoryview(data)[start:stop], tuple(sorted(self._keys))
            with in_bulk():
                chunk = Chunk(text, self._line, self.name, self._names, keys)
            self._whole.append(chunk)
            self._keys.update(chunk.keys)
            if not can_shape(list(self._keys)):
                self._keys = set(chunk.keys)
            start, self._line = stop, self._line + chunk.newlines
            if (bad := bad + len(chunk.skipped)) > limits.BAD_LINES:
                self.flaws()
        # A last line with no end may be whole, or still being written: it is read again next time.
        self._rest = data[whole:]
        self._unfinished = (
            [Chunk(memoryview(self._rest), self._line, self.name, self._names)] if self._rest else []
        )
