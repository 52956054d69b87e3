"""Writes reference.md from the docstrings: python docs/reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import agentvcr_nb as vcr
from agentvcr_nb.magics import VCRMagics

PAGE = Path(__file__).with_suffix(".md")


def _entry(title: str, thing: Any, level: int) -> str:
    if inspect.isfunction(thing):
        parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
        shown = inspect.Signature([p for p in parameters if p.name != "self"])
        title += re.sub(r"<object object at \w+>", "...", str(shown))
    first, _, rest = (inspect.getdoc(thing) or "").partition("\n\n")
    return f"{'#' * level} `{title}`\n\n{first}\n".replace("\n\n\n", "\n") + (
        f"\n```text\n{rest}\n```\n" if rest else ""
    )


def entries() -> Iterator[str]:
    yield "# Reference\n\n`import agentvcr_nb as vcr`. `python docs/reference.py` writes this page.\n"
    for magic in ("record", "fork"):
        first, _, rest = (inspect.getdoc(getattr(VCRMagics, magic)) or "").partition("\n\n")
        yield f"## `%%{magic}`\n\n{first}\n\n```text\n{rest}\n```\n"
    for name in sorted(vcr.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(vcr, name)
        yield _entry(f"vcr.{name}", thing, 2)
        for member, value in vars(thing).items() if isinstance(thing, type) else ():
            value = getattr(value, "__func__", value)
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield _entry(f"{name}.{member}", value, 3)


if __name__ == "__main__":
    PAGE.write_text("\n".join(entries()))
