"""A scripted stand-in for a model provider, to try the debugger with no key and no network.

>>> client, model = connect()            # the real OpenAI SDK, on a scripted local server
>>> client, model = connect("openai")    # the same agent, on a real model
"""

from ._connect import connect, server
from ._server import ScriptedServer

__all__ = ["ScriptedServer", "connect", "server"]
