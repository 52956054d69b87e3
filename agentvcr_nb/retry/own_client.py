"""Finds the client that a recorded model call was made with, for `step.retry(client=trace)`.

The trace only picks among the clients that this process has, so no key goes to an address from a trace.
"""

import contextlib
import gc
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

from ..data.step import Step
from ..engine.live_objects import unstored
from ..errors import VCRError
from ..secrets.vault import vault
from ..state.codec.heap import ROOT, Nodes, entries, node_at, section
from ..state.codec.nodes import Value, number_of
from ..state.values.contents import pairs
from ..tape.log import Log
from ..traces.base import RunHolder, readable
from ..traces.recorded import RecordedRun
from . import clients
from .requests import ANTHROPIC, CHAT, ON_A_CLOUD, RESPONSES

SDKS = {CHAT: "openai", RESPONSES: "openai", **dict.fromkeys((ANTHROPIC, *ON_A_CLOUD), "anthropic")}
_A_FORK = "A fork sends it through the agent's own code."


@contextlib.contextmanager
def of(trace: RunHolder, step: Step) -> Iterator[Any]:
    run, url, sdk = readable(trace), step.data.get("url"), SDKS.get(step.name)
    if not isinstance(run, RecordedRun) or not isinstance(url, str) or sdk is None:
        raise VCRError(
            f"Nothing was sent: only a call that was recorded from an OpenAI or Anthropic client can be "
            f"sent again with its own client, and step {step.index} is {step.name}. {_A_FORK}"
        )
    found = [client for client in _in_this_process(sdk) if _reaches(client, url)]
    if len(found) > 1:
        found = _of_the_run(run.log, step.index, found)
    if len({_caller(client) for client in found}) > 1:
        raise VCRError(
            f"Nothing was sent: several clients with different keys reach {_address(url)}, and the trace "
            f"does not say which made step {step.index}. Pass it to retry() as client=. {_A_FORK}"
        )
    if found:
        yield found[0]
        return
    # An agent may make its client from the environment for each run, and then drop it.
    if os.environ.get(f"{sdk.upper()}_API_KEY"):
        with clients.default(sdk) as made:
            if _reaches(made, url):
                yield made
                return
    raise VCRError(
        f"Nothing was sent: this process has no open client for {_address(url)}, where step {step.index} "
        f"went. Run the cell that makes the client. {_A_FORK}"
    )


def _address(url: str) -> str:
    return "/".join(url.split("/")[:3])


def _in_this_process(sdk: str) -> list[Any]:
    """A framework may keep its client anywhere, so all objects are looked at."""
    base = getattr(sys.modules.get(f"{sdk}._base_client"), "BaseClient", None)
    if base is None:
        return []
    found = (each for each in gc.get_objects() if issubclass(type(each), base))
    return [client for client in found if hasattr(client, "_client") and not client.is_closed()]


def _reaches(client: Any, url: str) -> bool:
    """The rest of the URL must be the SDK's own doing, or a client of `/` would do for `/team-b/`."""
    base = vault.mask(str(client.base_url)).rstrip("/") + "/"
    own = r"(deployments/[^/]+/)?(chat/completions|responses)|v1/messages|model/.+|projects/.+"
    return url.startswith(base) and bool(re.fullmatch(own, url[len(base) :].partition("?")[0]))


def _caller(client: Any) -> str:
    headers = {
        name: value for name, value in client.default_headers.items() if "stainless" not in name.lower()
    }
    headers.pop("User-Agent", None)
    texts = sorted((name, value) for name, value in headers.items() if isinstance(value, str))
    return repr([getattr(client, "api_key", None), texts, client.default_query])


def _of_the_run(log: Log, index: int, found: list[Any]) -> list[Any]:
    """The one that the calling line names, or else those that the run has held."""
    objects, by_id = unstored.objects(log.id), {id(client): client for client in found}
    with log.lock:
        nodes = log.nodes(log.state_position(index))
        for frame in (entries(nodes, each) for each in node_at(nodes, entries(nodes, ROOT)["frames"]).items):
            words = set(re.findall(r"\w+", log.events.text(str(frame["source"]))))
            module = section(nodes, "spaces").get(str(frame["module"]))
            variables = {**entries(nodes, module), **entries(nodes, frame["locals"])}
            reached = _reached(nodes, [value for name, value in variables.items() if name in words], words)
            if named := [by_id[key] for n in reached if (key := id(objects.start.get(n))) in by_id]:
                return named
    return [client for client in found if objects.saw(client)] or found


def _reached(nodes: Nodes, roots: list[Value], words: set[str]) -> list[int]:
    """The nodes under the roots. Where an object has attributes that the line names, only those count."""
    found: dict[int, None] = {}
    waiting = deque(roots)
    while waiting:
        number = number_of(waiting.popleft())
        if number is None or number in found or number not in nodes:
            continue
        found[number] = None
        attributes = dict(pairs(nodes[number].attrs))
        named = [held for name, held in attributes.items() if name in words]
        waiting += named or [*attributes.values(), *nodes[number].items]
    return list(found)
