"""Generated values, and changes to them."""

import collections
import dataclasses
import enum
import zoneinfo

import pydantic
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

quick = settings(
    max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


class Colour(enum.Enum):
    RED = 1
    BLUE = (2, 3)


@dataclasses.dataclass
class Box:
    held: object


@dataclasses.dataclass(frozen=True, slots=True)
class Tag:
    name: object


class Model(pydantic.BaseModel):
    held: object = None


class Table(dict):
    pass


Pair = collections.namedtuple("Pair", "a b")
ZONES = st.sampled_from([None, zoneinfo.ZoneInfo("Europe/Oslo")])
atoms = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.text(st.characters(exclude_categories=[]), max_size=8)),
    *(st.binary(max_size=8), st.decimals(allow_nan=False), st.dates(), st.datetimes(timezones=ZONES)),
    *(st.uuids(), st.sampled_from([*Colour, "§", "§" * 23, "long " * 40, b"\xff" * 300, 2**5000, 1.0])),
)
keys = atoms | st.tuples(atoms, atoms) | st.builds(Tag, atoms)
values = st.recursive(
    atoms | st.floats(),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.dictionaries(keys, inner, max_size=4),
        st.dictionaries(keys, inner, max_size=2).map(Table),
        st.dictionaries(keys, inner, max_size=2).map(collections.OrderedDict),
        st.dictionaries(keys, inner, max_size=2).map(lambda found: collections.defaultdict(list, found)),
        st.lists(inner, max_size=3).map(lambda found: collections.deque(found, 5)),
        *(st.sets(keys, max_size=3), st.frozensets(keys, max_size=2), st.tuples(inner, inner)),
        *(st.builds(Box, inner), st.builds(Pair, inner, inner), st.builds(Model, held=inner)),
    ),
    max_leaves=12,
)
changes = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 4), values), max_size=6)


def children(value):
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, Box | Model):
        return [value.held]
    return list(value) if isinstance(value, list | tuple | collections.deque) else []


def mutables(root):
    found, todo = {}, [root]
    while todo:
        value = todo.pop()
        if id(value) not in found:
            if isinstance(value, list | dict | Box | set):
                found[id(value)] = value
            todo += children(value)
    return list(found.values())


def change(root, where, how, new):
    """Changes one container in place. It may make an alias or a cycle."""
    targets = mutables(root)
    target = targets[where % len(targets)]
    new = targets[(where // 7) % len(targets)] if how == 4 and not isinstance(target, Box) else new
    if isinstance(target, Box):
        target.held = new
    elif isinstance(target, set):
        target.add(where)
    elif isinstance(target, list):
        target[how : how + how % 2] = [new] * (how != 1)
    elif how < 2 and target:
        key = next(iter(target))
        target.update({key: target.pop(key)} if how else {key: new})
    else:
        target[where] = new


def picture(value, seen=None):
    """Says types, order and sharing, and uses nothing of the package."""
    seen = {} if seen is None else seen
    if isinstance(value, set | frozenset):
        return type(value).__name__, sorted(map(repr, map(picture, value)))
    if isinstance(value, list | dict | Box | Model | collections.deque):
        if id(value) in seen:
            return "alias", seen[id(value)]
        seen[id(value)] = len(seen)
    elif not isinstance(value, tuple):
        return (
            hex(value) if type(value) is int else picture(value.name) if type(value) is Tag else repr(value)
        )
    extra = [picture(key) for key in value] if isinstance(value, dict) else getattr(value, "maxlen", None)
    return type(value).__name__, extra, [picture(child, seen) for child in children(value)]
