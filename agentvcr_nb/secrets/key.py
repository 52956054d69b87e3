"""The user's own key, which signs their runs and keys the masks of their secrets."""

import contextlib
import getpass
import os
import secrets
import tempfile
from functools import cache
from pathlib import Path

_KEY_BYTES = 32


def data_folder() -> Path:
    base = os.environ.get("XDG_DATA_HOME") or os.environ.get("APPDATA") or "~/.local/share"
    return Path(base).expanduser() / "agentvcr"


@cache
def user_key() -> bytes:
    """Made on first use. Where it cannot be kept, runs are trusted by this process only."""
    with contextlib.suppress(OSError, RuntimeError):
        path = data_folder() / "identity"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Linked into place whole, so that two kernels that start together agree on one key.
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                draft.write(secrets.token_bytes(_KEY_BYTES))
                draft.flush()
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
        key = path.read_bytes()
        if len(key) == _KEY_BYTES:
            return key
    return secrets.token_bytes(_KEY_BYTES)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"
