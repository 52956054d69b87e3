"""The variables that code names only while it runs, as the code does that a tool hands to `exec`.

Taking all of a notebook as state would store, and rewind, what the agent has nothing to do with. So such a
variable becomes state when it is first named, and a copy keeps the value that the run had started with.
"""

import sys
from collections.abc import Iterator

from ...state.codec.decode import Unavailable, copy_of
from ...state.codec.heap import Nodes, entries, section
from ...state.codec.nodes import Value
from ...state.tracking.tracker import Tracker
from ...state.values import kinds
from ...state.values.contents import Globals, Namespace
from ...state.values.probe import holds_only_data

NAMED, _FIRST = "named late", "first values"
"""The sections of the state that list these variables and hold their copies, by module and name."""


def add_to_the_state(tracker: Tracker, space: Namespace, new: list[str]) -> list[str]:
    """Gives the variables that could not be copied, and so cannot be rewound."""
    tracker.roots.name(space, new)
    lost = []
    for name in filter(space.names.__contains__, new):
        value = space.values.get(name)
        tracker.root.setdefault(NAMED, {}).setdefault(space.module, {})[name] = 1
        if name not in space.values:
            tracker.root["unset"][f"{space.module}:{name}"] = 1
        elif kinds.kind_of(type(value)) != kinds.HANDLE and id(value) not in tracker.shadows:
            try:
                if not holds_only_data(value, limit=None):
                    raise Unavailable(name)
                tracker.root.setdefault(_FIRST, {}).setdefault(space.module, {})[name] = copy_of(value)
            except Unavailable:
                lost.append(name)
    return lost


def table_of(module: str, main: Globals) -> Globals:
    is_main = module == main.get("__name__", "__main__")
    return main if is_main else getattr(sys.modules.get(module), "__dict__", {})


def first_values(end: Nodes) -> Iterator[tuple[str, str, Value]]:
    """The module, the name and the stored copy of each. `end` is the state at the end of a run."""
    for module, reference in section(end, _FIRST).items():
        for name, stored in entries(end, reference).items():
            yield module, name, stored
