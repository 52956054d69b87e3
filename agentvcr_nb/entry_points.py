"""Loads the plugins that installed packages declare under the entry point group `agentvcr_nb.plugins`."""

import threading

from .errors import warn

GROUP = "agentvcr_nb.plugins"

_lock = threading.RLock()
_loaded = False


def load() -> None:
    """Imports each plugin's module, or calls its function, once in a process. One that fails is a warning."""
    global _loaded
    with _lock:
        if _loaded:
            return
        _loaded = True  # first, since a plugin's own import comes back here
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
            try:
                if callable(plugin := entry.load()):
                    plugin()
            except Exception as error:
                warn(
                    f"The plugin {entry.name} ({entry.value}) could not be loaded, and is left out: {error!r}"
                )
