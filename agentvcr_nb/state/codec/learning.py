"""Lets a new process meet the secrets that the set-up cells have made again, so that masks can be undone."""

from collections import deque
from collections.abc import Iterable, Mapping

from ...data.json_values import map_text
from ...secrets.vault import vault
from ..values import contents, kinds
from ..values.columns import labelled_cells
from .encode import document

_MOST_SEARCHED = 20_000
"""How many values are looked at in one search."""
_MOST_CHILDREN = 1000
_LONGEST_SEARCHED = 100_000


def learn(variables: Mapping[str, object], wanted: Mapping[str, str]) -> None:
    """Meets the secrets in these variables as a recording would. `wanted` has the name of each mask."""
    if not vault.lacks(wanted):
        return
    stored = document(dict(variables))
    if vault.lacks(wanted):
        map_text(stored.as_json(), vault.mask)


def search(values: Iterable[object], wanted: Mapping[str, str]) -> None:
    """Looks for the values of masks, under any name. The nearest values are looked at first."""
    missing = {mask: wanted[mask] for mask in vault.lacks(wanted)}
    todo, seen = deque(values), dict[int, object]()
    while missing and todo and len(seen) < _MOST_SEARCHED:
        value = todo.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if type(value) is bytes:
            value = value[:_LONGEST_SEARCHED].decode(errors="replace")
        if type(value) is str:
            vault.recognise(value[:_LONGEST_SEARCHED], missing)
        else:
            todo += _children(value)


def _children(value: object) -> list[object]:
    kind = kinds.kind_of(type(value))
    if kind in (kinds.ATOM, kinds.SCALAR, kinds.ENUM):
        return []
    if kind == kinds.OPAQUE:
        return [text for _, text in labelled_cells(value, None)[:_MOST_CHILDREN]]
    if kind == kinds.HANDLE and not isinstance(value, kinds.CODE):
        # What a client holds leads on to the whole process, so only its plain data is read.
        held = (contents.own_dict(value) or {}).values()
        return [each for each in list(held) if type(each) in (str, tuple)]
    items, attrs = contents.read(value, kinds.OBJECT if kind == kinds.FOREIGN else kind)
    return items[:_MOST_CHILDREN] + attrs[1:_MOST_CHILDREN:2]
