"""What the live objects among a call's arguments carry. Its key has only their types.

A keyed hash of that is stored with the call. A call that is now given other data is stale.
"""

from collections.abc import Iterable, Mapping
from types import MethodType

from ..secrets.vault import vault
from ..state.codec.content_keys import with_payloads
from ..state.codec.fingerprint import digest
from ..state.codec.nodes import IN_THE_STATE, Document, HandleNode
from ..state.values import contents, kinds, payloads
from ..state.values.data_handles import MEMORY_FILES
from ..state.values.payloads import Payload
from ..state.values.usercode import is_user_class
from ..tape.log import Entry, Log
from .call import KeyedCall
from .rewind.snapshots import Snapshots

PREFIX = "&"
"""Starts the name of such an entry in `CallBody.depends_on`."""
_MAY_BE_LIVE = (kinds.HANDLE, kinds.FOREIGN, kinds.OPAQUE)


class _Reader:
    """Reads the live objects in one argument."""

    def __init__(self, snapshots: Snapshots, *, reads_libraries: bool) -> None:
        self._snapshots, self._reads_libraries = snapshots, reads_libraries
        self._libraries = payloads.LibraryObjects()
        self.not_state: list[object] = []
        """Those that it has read, and that a served call leaves unchanged."""
        self.unreadable: type | None = None

    def is_inside_a_payload(self, value: object) -> bool:
        return id(value) in self._libraries.copyable

    def payload(self, value: object, *, is_handle: bool) -> Payload | None:
        try:
            return self._read(value, is_handle=is_handle)
        except Exception:  # It is closed.
            return None

    def _read(self, value: object, *, is_handle: bool) -> Payload | None:
        snapshots, cls = self._snapshots, type(value)
        if cls in MEMORY_FILES:
            return payloads.of_plain_handle(value)
        if type(value) is MethodType:
            return [getattr(value.__func__, "__qualname__", ""), snapshots.identity(value.__self__)]
        # It is not rewound, so what it holds now says nothing about then.
        if path := snapshots.path_at_the_start(value):
            return [path] if is_handle and not snapshots.identity(value) else None
        found = payloads.of_plain_handle(value)
        is_a_librarys = not (is_user_class(cls) or issubclass(cls, kinds.CODE + kinds.CALLABLE_BUILTINS))
        is_more_than_data = is_handle or payloads.pickles_itself(cls)
        if found is None and self._reads_libraries and is_a_librarys and is_more_than_data:
            try:
                found = self._libraries.payload(value)
            except Exception:  # It has a lock, or native data, or is too deep for `pickle`.
                self.unreadable = cls
        if found is not None:
            self.not_state.append(value)
        return found


def _has_a_live_object(stored: Document) -> bool:
    handles = (node for node in stored.nodes if isinstance(node, HandleNode))
    return any(n.link.note != IN_THE_STATE and not n.link.name and n.type_name != "function" for n in handles)


def note(keyed: KeyedCall, snapshots: Snapshots, digests: Mapping[int, str]) -> None:
    """Adds them to what the call depends on."""
    call = keyed.call
    given = call.arguments
    # Beside the model's arguments, a tool may be given a library's context, which is new in each run.
    if has_more := given is not call.input:
        given = {name: value for name, value in given.items() if kinds.kind_of(type(value)) == kinds.HANDLE}
    elif not (isinstance(keyed.stored, Document) and _has_a_live_object(keyed.stored)):
        return
    for name, value in given.items():
        reader = _Reader(snapshots, reads_libraries=not has_more)
        if found := with_payloads(value, reader, snapshots.identity, digests):
            keyed.depends_on[f"{PREFIX}{name}"] = f"data:{digest(vault.fingerprint(found))}"
            keyed.not_state[name] = reader.not_state
        if cls := reader.unreadable:
            keyed.unreadable = f"its argument {name} has a live {cls.__name__}, whose data cannot be compared"


class LiveArguments:
    """Compares them with an earlier call's, in one run."""

    def __init__(self) -> None:
        self._in_doubt: dict[int, object] = {}

    def served(self, reached: Iterable[object]) -> None:
        """A served call was given these, or could reach them, or gave them.

        They lack its changes, or have those of later steps, and may differ for that reason alone.
        """
        self._in_doubt |= {id(each): each for each in reached if kinds.kind_of(type(each)) in _MAY_BE_LIVE}

    def other(self, log: Log, entry: Entry, keyed: KeyedCall, *, in_doubt: bool) -> str:
        """The name of an argument that carries other data than then."""
        then = log.call_body(entry).depends_on if keyed.not_state and log.events.signed_by_user() else {}
        for name, live in keyed.not_state.items():
            now = keyed.depends_on[PREFIX + name]
            if then.get(PREFIX + name, now) != now and self._has_one_in_doubt(live) == in_doubt:
                return name
        return ""

    def _has_one_in_doubt(self, live: list[object]) -> bool:
        parts = (part for each in live for part in (each, *(contents.own_dict(each) or {}).values()))
        return any(id(part) in self._in_doubt for part in parts)
