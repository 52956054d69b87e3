"""The front end, as built from widgets/ and committed, so that an install needs no node."""

from functools import cache
from importlib.resources import files


@cache
def bundle(name: str) -> str:
    return (files(__package__) / "bundles" / name).read_text("utf-8")
