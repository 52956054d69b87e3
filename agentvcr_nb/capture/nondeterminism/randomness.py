"""`random` and `uuid`. `secrets` and `os.urandom` are never taped: what they give is meant to be secret."""

import os
import random
import uuid
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ...engine import Hook, Patches, draw, is_taped, swap
from . import rebinding


def fresh_seed() -> int:
    return draw("seed", lambda: int.from_bytes(os.urandom(16)), lambda seeded: seeded.getrandbits(128))


def _primitive(name: str) -> Hook:
    def hook(original: Callable[..., float]) -> Callable[..., float]:
        def drawn(*args: object) -> float:
            return draw(f"{name}{args}", lambda: original(*args), lambda seeded: getattr(seeded, name)(*args))

        return drawn

    return hook


def _seed(original: Callable[..., None]) -> Callable[..., None]:
    def seed(self: random.Random, a: object = None, version: int = 2) -> None:
        if a is None and is_taped():
            a = fresh_seed()
        original(self, a, version)

    return seed


def _uuid(real: FunctionType, args: tuple[object, ...], kwargs: dict[str, object]) -> uuid.UUID:
    def seeded(generator: random.Random) -> uuid.UUID:
        return uuid.UUID(int=generator.getrandbits(128), version=4)

    if real.__name__ == "uuid4":
        return draw("uuid4", lambda: real(*args, **kwargs), seeded)
    # The other versions hold the time, so a seed cannot make them.
    return draw(real.__name__, lambda: real(*args, **kwargs))


def install(patches: Patches) -> None:
    # Every function of the module is a method of one generator, and draws through these two.
    shared: Any = random._inst
    shared.gauss_next = None
    for name in ("random", "getrandbits"):
        patches.wrap(shared, name, _primitive(name))
        rebinding.wrap(patches, random, name, _primitive(name))
    patches.wrap(random.Random, "seed", _seed)
    for name in ("uuid1", "uuid4", "uuid6", "uuid7"):
        if hasattr(uuid, name):
            swap(getattr(uuid, name), _uuid, patches)
