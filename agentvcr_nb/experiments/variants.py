"""Reads the `variants=` of a sweep or a retest."""

from collections.abc import Mapping

from ..errors import EditError
from ..state.previews import brief

SHARED = ("role", "stubs", "rerun", "reuse", "sandbox", "secrets", "force", "trust")
"""The arguments of `fork` that may be given for all variants at once."""


def read(variants: object, control: bool, label: str) -> dict[str, Mapping[str, object]]:
    """Each variant's own arguments. With `control`, one that has none comes first, under `label`."""
    variants = {} if variants is None else variants
    if not isinstance(variants, Mapping) or not all(isinstance(own, Mapping) for own in variants.values()):
        raise EditError(
            "variants= takes a dict of labels and fork arguments, such as "
            f'{{"strict": {{"system": "..."}}}}, not {brief(variants)}.'
        )
    edits = {str(given): own for given, own in variants.items()}
    if len(edits) < len(variants):
        raise EditError("Two variants have labels that read the same. Give each its own.")
    if control and all(edits.values()):
        if label in edits:
            raise EditError(
                f"{label!r} is the label of the unedited forks. Rename it, or pass control=False."
            )
        edits = {label: {}, **edits}
    if not edits:
        raise EditError("With control=False and no variants= there is nothing to fork.")
    return edits


def merged(shared: Mapping[str, object], own: Mapping[str, object]) -> dict[str, object]:
    """A variant's fork arguments on top of those of all variants. Stubs and secrets add up."""
    both = {**shared, **own}
    for name in ("stubs", "secrets"):
        for_all, for_one = shared.get(name), own.get(name)
        if isinstance(for_all, Mapping) and isinstance(for_one, Mapping):
            both[name] = {**for_all, **for_one}
    return both
