"""`numpy.random`. What its functions give is taped. Of a new generator, only the seed is."""

import random
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from ...engine import Hook, Patches, draw, is_taped
from ...state.previews import brief
from . import rebinding
from .randomness import fresh_seed

T = TypeVar("T")
_NOT_DRAWS = {"seed", "get_state", "set_state", "shuffle"}


def install(module: ModuleType, patches: Patches) -> None:
    state, permutation = module.RandomState, module.permutation

    def taped(name: str, real: Callable[..., T], *args: object, **kwargs: object) -> T:
        def seeded(generator: random.Random) -> T:
            return getattr(state(generator.getrandbits(32)), name)(*args, **kwargs)

        if not is_taped():
            return real(*args, **kwargs)
        return draw(f"{name}{brief((args, kwargs), 200)}", lambda: real(*args, **kwargs), seeded)

    def by_value(name: str) -> Hook:
        def hook(original: Callable[..., object]) -> Callable[..., object]:
            return lambda *args, **kwargs: taped(name, original, *args, **kwargs)

        return hook

    def shuffle(original: Callable[[object], None]) -> Callable[[object], None]:
        def shuffled(x: Any) -> None:
            if not is_taped():
                return original(x)
            order = taped("permutation", permutation, len(x))
            if hasattr(x, "shape"):
                x[:] = x[order]
            else:
                x[:] = [x[at] for at in order]

        return shuffled

    def default_rng(original: Callable[[object], object]) -> Callable[[object], object]:
        def make_generator(seed: object = None) -> object:
            if seed is None and is_taped():
                seed = fresh_seed()
            return original(seed)

        return make_generator

    for name, function in list(vars(module).items()):
        if getattr(function, "__self__", None) is module.mtrand._rand and name not in _NOT_DRAWS:
            rebinding.wrap(patches, module, name, by_value(name))
    rebinding.wrap(patches, module, "shuffle", shuffle)
    rebinding.wrap(patches, module, "default_rng", default_rng)
    rebinding.apply(patches)
