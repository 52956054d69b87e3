"""An OpenAI client for the examples: on the scripted server, or on a real provider."""

import os
import threading
from typing import TYPE_CHECKING

from ..errors import VCRError
from ._server import ScriptedServer, is_closed

if TYPE_CHECKING:
    from openai import OpenAI

_OPENAI_MODEL = "gpt-4.1-mini"
# The SDK wants some key, and would otherwise send the user's own to a server that is not OpenAI's.
_NO_KEY = "no-key-is-needed-here"

_lock = threading.Lock()
_shared: ScriptedServer | None = None


def server() -> ScriptedServer:
    """The scripted server that `connect()` uses. There is one in a process, started on first use."""
    global _shared
    with _lock:
        if _shared is None or is_closed(_shared):
            _shared = ScriptedServer()
        return _shared


def connect(provider: str = "scripted", *, model: str | None = None) -> tuple["OpenAI", str]:
    """A real `openai.OpenAI` client, and the name of a model to ask it for.

    >>> client, model = connect()            # scripted replies: no key, no network
    >>> client, model = connect("openai")    # reads OPENAI_API_KEY, and costs money
    >>> client, model = connect("http://localhost:11434/v1", model="llama3.2")

    A server given by URL gets no key. If it needs one, use `client.with_options(api_key=...)`.
    """
    try:
        import openai
    except ImportError as error:
        raise VCRError("connect() needs the OpenAI SDK. Install it with: pip install openai") from error

    if provider == "scripted":
        # A proxy from the environment could not reach this machine's loopback.
        direct = openai.DefaultHttpxClient(trust_env=False)
        client = openai.OpenAI(base_url=f"{server().url}/v1", api_key=_NO_KEY, http_client=direct)
        return client, model or "scripted"
    if provider == "openai":
        if not os.environ.get("OPENAI_API_KEY"):
            raise VCRError(
                'connect("openai") needs a key, and OPENAI_API_KEY is not set. '
                "Set it, or call connect() for scripted replies."
            )
        return openai.OpenAI(), model or _OPENAI_MODEL
    if isinstance(provider, str) and provider.startswith(("http://", "https://")):
        if not model:
            raise VCRError('connect() needs the name of a model on that server: pass model="...".')
        return openai.OpenAI(base_url=provider, api_key=_NO_KEY), model
    raise VCRError(
        f'Unknown provider {provider!r}. Use "scripted", "openai", '
        'or the base URL of an OpenAI-compatible server, such as "http://localhost:11434/v1".'
    )
