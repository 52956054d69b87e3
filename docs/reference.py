"""Writes reference.md from the docstrings: python docs/reference.py"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import agentvcr_nb as vcr
from agentvcr_nb.magics import VCRMagics

PAGE = Path(__file__).with_suffix(".md")


def _entry(title: str, thing: object, level: int) -> str:
    if inspect.isfunction(thing):
        parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
        title += str(inspect.Signature([p for p in parameters if p.name not in ("self", "cls", "unknown")]))
    first, _, rest = (inspect.getdoc(thing) or "").partition("\n\n")
    return f"{'#' * level} `{title}`\n\n{first}\n".replace("\n\n\n", "\n") + (
        f"\n```text\n{rest}\n```\n" if rest else ""
    )


def _members(cls: type) -> Iterator[tuple[str, object]]:
    """The documented methods and properties, with those that the class inherits from the package."""
    own = [base for base in cls.__mro__ if base.__module__.startswith(vcr.__name__)]
    for name in dict.fromkeys(name for base in own for name in vars(base) if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        member = getattr(member, "__func__", member)
        if (inspect.isfunction(member) or isinstance(member, property)) and inspect.getdoc(member):
            yield name, member


def _exports(module: object, prefix: str, names: list[str]) -> Iterator[str]:
    for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            continue
        yield _entry(f"{prefix}.{name}", thing, 2)
        if isinstance(thing, type):
            yield from (_entry(f"{name}.{member}", value, 3) for member, value in _members(thing))


def entries() -> Iterator[str]:
    yield "# Reference\n\n`import agentvcr_nb as vcr`. `python docs/reference.py` writes this page.\n"
    for magic in ("record", "fork"):
        first, _, rest = (inspect.getdoc(getattr(VCRMagics, magic)) or "").partition("\n\n")
        yield f"## `%%{magic}`\n\n{first}\n\n```text\n{rest}\n```\n"
    yield from _exports(vcr, "vcr", vcr.__all__)
    yield from _exports(vcr.plugins, "vcr.plugins", vcr.plugins.__all__)


if __name__ == "__main__":
    PAGE.write_text("\n".join(entries()))
