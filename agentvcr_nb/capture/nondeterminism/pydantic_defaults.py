"""Pydantic keeps a field's `default_factory` in native code. So the model gets another validator."""

import sys
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ...engine import Patches
from .holders import Replace

_VALIDATOR = "__pydantic_validator__"
_rebuilt: WeakKeyDictionary[type, tuple[int, object]] = WeakKeyDictionary()
"""For each model, the id of its own validator and the one to use in a run, which may be None."""


def replace(cls: type, stand_in: Replace, patches: Patches) -> bool:
    """Says whether the class is a model with a factory to replace."""
    own: Any = vars(cls).get(_VALIDATOR)
    core = sys.modules.get("pydantic_core")
    if core is None or type(own) is not core.SchemaValidator:
        return False
    known, rebuilt = _rebuilt.get(cls, (0, None))
    if own is rebuilt:
        return True
    if known != id(own):
        _rebuilt[cls] = id(own), None  # A model may contain itself.
        schema, config, *_ = own.__reduce__()[1]
        new = _with_stand_ins(schema, stand_in, patches)
        rebuilt = None
        if new is not schema:
            # For a class that says it is complete, pydantic would only wrap the validator that it has.
            incomplete = Patches()
            incomplete.set(cls, "__pydantic_complete__", False)
            try:
                rebuilt = core.SchemaValidator(new, config)
            finally:
                incomplete.roll_back()
        _rebuilt[cls] = id(own), rebuilt
    if rebuilt is not None:
        patches.set(cls, _VALIDATOR, rebuilt)
    return rebuilt is not None


def _factory(factory: Any, stand_in: Replace) -> object:
    if type(factory) is not partial:
        return stand_in(factory)
    inner: Any = stand_in(factory.func)
    return factory if inner is factory.func else partial(inner, *factory.args, **factory.keywords)


def _with_stand_ins(schema: Any, stand_in: Replace, patches: Patches) -> object:
    """A copy of a part of a core schema, or that very part if it has no factory to replace."""
    if type(schema) is list:
        items = [_with_stand_ins(item, stand_in, patches) for item in schema]
        return schema if all(a is b for a, b in zip(items, schema, strict=True)) else items
    if type(schema) is not dict:
        return schema
    if isinstance(schema.get("cls"), type):
        # A new validator takes those of the inner models from their classes.
        replace(schema["cls"], stand_in, patches)
    new = {
        key: _factory(held, stand_in)
        if key == "default_factory"
        else _with_stand_ins(held, stand_in, patches)
        for key, held in schema.items()
    }
    return schema if all(new[key] is held for key, held in schema.items()) else new
