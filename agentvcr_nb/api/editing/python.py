"""The pieces of the Python that the widget shows beside each button."""

import re
import sys
from collections.abc import Iterable

from ...analysis.line_diff import blocks, joined, lines_of
from ...store import locate
from ...store.archive import Archive
from ...store.store import Store
from ...traces.base import ReadableRun, RunHolder, readable
from ...traces.recorded import RecordedRun

_SHORT = 200
"""A text up to this length is written out."""
_MOST_REPLACEMENTS = 20
_CONTEXTS = (0, 1, 2, 4, 8)
_PACKAGE = __name__.partition(".")[0]
_MODULES = {"numpy": "numpy", "vcr": _PACKAGE}
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")


def notebook_variables() -> dict[str, object]:
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell.user_ns if shell else {}


def loading(run: ReadableRun) -> str | None:
    """Python that gives this run, whatever the notebook's variables hold. None for one that is not stored."""
    if not isinstance(run, RecordedRun):
        return None
    source = run.log.events.source
    trust = ", trust=True" if run.log.trust and not run.log.events.signed_by_user() else ""
    if isinstance(source, Archive):
        return f"vcr.load({source.location!r}{trust})" if source.main.id == run.id else None
    if not isinstance(source, Store):
        return None
    # The address of a server is shown without its password, and this process knows the server anyway.
    is_known = source.database.remote or source.location == locate.open_store().location
    store = "" if is_known else f", store={source.location!r}"
    return f"vcr.load({run.id!r}{trust}{store})"


def naming(run: ReadableRun, label: str) -> str:
    """`label` for as long as that variable holds the run. It may have been recorded again since."""
    held = notebook_variables().get(label)
    if isinstance(held, RunHolder) and readable(held).id == run.id:
        return label
    return loading(run) or label


def script(lines: Iterable[str]) -> str:
    """The lines, after the imports that they need and that the notebook lacks."""
    text = "\n".join(lines)
    used, variables = set(re.findall(r"(?<![\w.])(\w+)\.", _QUOTED.sub("''", text))), notebook_variables()
    imports = [
        f"import {module}" if name == module else f"import {module} as {name}"
        for name, module in _MODULES.items()
        if name in used and variables.get(name, "") is not sys.modules.get(module)
    ]
    return "\n".join([*imports, text])


def edited_text(source: str, stored: str, before: str, after: str) -> str:
    """Python for `after`. `source` gives the `stored` text, and `before` is that with today's masks."""
    if len(after) > _SHORT and (calls := _replacements(stored, before, after)):
        return min(repr(after), source + calls, key=len)
    return repr(after)


def _replacements(stored: str, before: str, after: str) -> str | None:
    """Calls of `replace` that make `after` of the stored text."""
    old, new, calls = lines_of(before), lines_of(after), list[str]()
    for block in blocks(old, new):
        # The lines above have been replaced by now, and those below have not.
        for context in _CONTEXTS:
            above = joined(new, range(max(block.new.start - context, 0), block.new.start))
            below = joined(old, range(block.old.stop, block.old.stop + context))
            sought = above + joined(old, block.old) + below
            if sought and stored.count(sought) == 1:
                break
        else:
            return None
        replacement = above + joined(new, block.new) + below
        stored = stored.replace(sought, replacement)
        calls.append(f".replace({sought!r}, {replacement!r})")
        if len(calls) > _MOST_REPLACEMENTS:
            return None
    return "".join(calls) if stored == after else None
