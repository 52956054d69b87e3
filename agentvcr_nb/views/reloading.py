"""The Python that brings a run back in a new kernel."""

import keyword
import os
from collections.abc import Mapping
from pathlib import Path

from IPython.core.getipython import get_ipython

from ..analysis import markup
from ..store import archive, locate
from ..store.sqlite import DEFAULT_FOLDER, FILE
from ..store.store import Store
from ..traces.base import ReadableRun
from ..traces.joined import JoinedRun
from ..traces.recorded import RecordedRun

_CODE = "margin:0 0 12px;padding:6px 10px;background-color:rgba(128,128,128,0.12)"


def variable(label: str) -> str:
    """A widget's label may be any expression."""
    return label if label.isidentifier() and not keyword.iskeyword(label) else "trace"


def advice(runs: Mapping[str, ReadableRun]) -> str:
    """HTML with the lines that load these runs into these variables."""
    lines = [f"{name} = {call}" for name, run in runs.items() if (call := load_call(run))]
    if lines:
        return as_html("This brings it back in a new kernel, and makes no call:", lines)
    if any(isinstance(run, RecordedRun) for run in runs.values()):
        return "<p>This run is not in a store, so it ends with its kernel.</p>"
    return "<p>In a new kernel, open its file again with <code>vcr.load(path)</code>.</p>"


def as_html(sentence: str, lines: list[str]) -> str:
    code = "\n".join(["import agentvcr_nb as vcr", *lines])
    return f"<p>{sentence}</p><pre style='{_CODE}'>{markup.text(code)}</pre>"


def load_call(run: ReadableRun) -> str | None:
    """It goes by the id, since the name stands for another run as soon as the cell is run again."""
    if isinstance(run, JoinedRun):
        call = load_call(run._source)
        return call and f"{call}.joined()"
    if not isinstance(run, RecordedRun):
        return None
    source = run.log.events.source
    if isinstance(source, archive.Archive) and source.main.id == run.id:
        return f"vcr.load({_shortest(source.location)!r})"
    if isinstance(source, Store):
        return f"vcr.load({', '.join([repr(run.id), *store_argument(source)])})"
    return None


def store_argument(store: Store) -> list[str]:
    """`store=...`, unless a new kernel looks there by itself."""
    if locate.is_server(store.location):
        # Its location lacks the password, which the configured URL has.
        return [] if store is locate.open_store() else [f"store={store.location!r}"]
    default = os.environ.get("AGENTVCR_STORE") or DEFAULT_FOLDER
    file = Path(store.location)
    place = file.parent if file.name == FILE else file
    if (_first_folder() / os.path.expanduser(default)).resolve() in (file, place):
        return []
    return [f"store={_shortest(place)!r}"]


def _first_folder() -> Path:
    """Where a new kernel starts."""
    return Path(getattr(get_ipython(), "starting_dir", None) or Path.cwd()).resolve()


def _shortest(location: str | Path) -> str:
    """A relative path still holds when the notebook's folder is moved, but not after a `chdir`."""
    path, folder = Path(location).resolve(), _first_folder()
    if Path.cwd().resolve() == folder and path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    return str(path)
