"""`agentvcr mcp`: the command line's requests as tools for a coding agent."""

import argparse
import importlib.util
import math
import os

from ...errors import VCRError
from .. import imports
from ..reading import Reader
from ..running import functions, notebook
from ..running.job import Access
from .budget import Budget


def mcp(given: argparse.Namespace) -> int:
    if given.max_cost is not None and not 0 <= given.max_cost < math.inf:
        given.refuse("--max-cost takes a number of dollars from 0")
    if given.cells and not given.notebook:
        given.refuse("--cells needs --notebook")
    offered: dict[str, str] = {}
    for text in given.named:
        if not functions.is_named(text):
            given.refuse(f"{text!r} is not of the form file.py:function or module:function")
        if offered.setdefault(name := text.rpartition(":")[2], text) != text:
            given.refuse(f"two functions are called {name}")
    file = given.notebook and os.path.abspath(os.path.expanduser(given.notebook))
    if file:
        notebook.read(file)
    if importlib.util.find_spec("mcp") is None:
        raise VCRError('The server needs the MCP SDK. Install it with: pip install "agentvcr-nb[mcp]"')
    from .server import serve
    from .tools import Tools

    budget = None
    if given.max_calls is not None or given.max_cost is not None:
        budget = Budget(given.max_calls, given.max_cost)
    access = Access(functions=offered, notebook=file, cells=given.cells)
    with imports.careful():
        serve(Tools(Reader(given.store, only_stored=True), access, budget))
    return 0
