"""`numpy.random`: its functions by value, and generators by the seed that they are made with."""

from types import ModuleType
from typing import Any

from ...engine import (
    Patches,
    draw,
    is_taped,
)
from ...state.previews import brief
from . import rebinding
from .randomness import fresh_seed

_NOT_DRAWS = {"seed", "get_state", "set_state", "shuffle"}


def install(module: ModuleType, patches: Patches) -> None:
    state, permutation = module.RandomState, module.permutation

    def taped(name: str, real: Any, *args: Any, **kwargs: Any) -> Any:
        def seeded(generator: Any) -> Any:
            return getattr(state(generator.getrandbits(32)), name)(*args, **kwargs)

        if not is_taped():
            return real(*args, **kwargs)
        return draw(f"{name}{brief((args, kwargs), 200)}", lambda: real(*args, **kwargs), seeded)

    def by_value(name: str) -> Any:
        return lambda original: lambda *args, **kwargs: taped(name, original, *args, **kwargs)

    def shuffle(original: Any) -> Any:
        def shuffled(x: Any) -> None:
            if not is_taped():
                return original(x)
            order = taped("permutation", permutation, len(x))
            x[:] = x[order] if hasattr(x, "shape") else [x[at] for at in order]

        return shuffled

    def default_rng(original: Any) -> Any:
        return lambda seed=None: original(fresh_seed() if seed is None and is_taped() else seed)

    for name, function in list(vars(module).items()):
        if getattr(function, "__self__", None) is module.mtrand._rand and name not in _NOT_DRAWS:
            rebinding.wrap(patches, module, name, by_value(name))
    rebinding.wrap(patches, module, "shuffle", shuffle)
    rebinding.wrap(patches, module, "default_rng", default_rng)
    rebinding.apply(patches)
