"""The progress bar of an experiment."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


@contextlib.contextmanager
def progress_bar(forks: int | None, *, shown: bool) -> Iterator["tqdm[NoReturn]"]:
    """In a notebook it is a widget. Its output is emptied, or a saved one would open as "model not found"."""
    from tqdm import auto, notebook

    if not (shown and issubclass(auto.tqdm, notebook.tqdm)):
        with auto.tqdm(total=forks, unit=" forks", leave=False, disable=not shown) as bar:
            yield bar
        return
    from IPython.display import display

    with notebook.tqdm(total=forks, unit=" forks", leave=False, display=False) as bar:
        output = display(bar.container, display_id=True)
        try:
            yield bar
        finally:
            output.update({"text/plain": ""}, raw=True)
