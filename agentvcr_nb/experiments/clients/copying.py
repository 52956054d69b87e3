"""Pickles an SDK client as it is, with new connections and locks in place of its live ones.

No constructor runs in the worker, so nothing is read anew from its environment: the address, the key, the
headers, the timeout and the retries are the kernel's. That covers any SDK that is built on httpx.
"""

import copyreg
import re
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pickle import PicklingError
from typing import Any

from ...state.values.usercode import is_user_class
from . import boto, tls
from .surroundings import Surroundings

Reduced = tuple[object, ...]

_HTTPX = ("httpx", "httpx2")
_OF_CLIENTS = re.compile(
    r"(httpx2?|httpcore2?|http\.cookiejar|google\.genai|tenacity|cohere|mistralai)(\.|$)"
)
"""The packages whose locks and threads serve only one client, and whose finalisers close only its own."""
_IN_USE = ("_connections", "_requests", "_loop_clients", "_aiohttp_sessions", "_async_auth_locks")
"""The attributes that hold what a client has opened. A copy starts with none."""
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_CREDENTIAL = re.compile(r"(api_key|access_key|token|credentials|security)(_provider)?$")
_LOOPBACK = re.compile(r"https?://(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])(:|/|$)")


def _instance_of(value: object, module: str, *names: str) -> bool:
    """It imports nothing, and runs none of the value's own code."""
    found = vars(sys.modules[module]) if module in sys.modules else {}
    return any(found.get(name) in type(value).__mro__ for name in names)


def _is_httpx_client(value: object) -> bool:
    return any(_instance_of(value, library, "Client", "AsyncClient") for library in _HTTPX)


def _attributes(value: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _copied(value: object, attributes: dict[str, Any]) -> Reduced:
    return copyreg.__newobj__, (type(value),), attributes, None, None, _fill  # type: ignore[attr-defined]


def _fill(value: object, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


def _new_lock(reentrant: bool) -> object:
    return threading.RLock() if reentrant else threading.Lock()


class ClientCopier:
    """Is asked about each object of one pickle. It raises `PicklingError` for a client that must stay."""

    def __init__(self) -> None:
        self._parts: dict[int, object] = {}
        """The locks and the like that clients hold. Anyone else's cannot be copied."""
        self._is_local = self._finds_credentials = False

    def surroundings(self) -> Surroundings:
        return Surroundings.here(is_local=self._is_local, finds_credentials=self._finds_credentials)

    def reduce(self, value: Any) -> Reduced | None:
        """None for a value that is pickled in the usual way."""
        cls = type(value)
        if issubclass(cls, ssl.SSLContext):
            return tls.reduce(value)
        if id(value) in self._parts:
            return _renewed(value)
        libraries = [
            base for base in cls.__mro__ if base.__module__ != "builtins" and not is_user_class(base)
        ]
        if not libraries or issubclass(cls, type):
            return None
        attributes = _attributes(value)
        if _instance_of(value, "botocore.client", "BaseClient") and cls.__module__ == "botocore.client":
            self._is_local |= bool(_LOOPBACK.match(value.meta.endpoint_url))
            return boto.reduce(value)
        if _instance_of(value, "requests.sessions", "Session"):
            return _session(value, attributes)
        is_part = any(_OF_CLIENTS.match(base.__module__) for base in libraries)
        holds_one = any(map(_is_httpx_client, attributes.values()))
        if is_part or holds_one:
            self._look_at(attributes)
        if holds_one and not is_part and libraries[0].__module__ not in ("abc", "typing", "types"):
            self._finds_credentials |= not _has_a_key(attributes)
        if not is_part:
            return None
        if _is_httpx_client(value):
            _check_httpx(attributes)
        elif holds_one and attributes.keys() & {"api_key", "security"}:
            self._finds_credentials |= not _has_a_key(attributes)
        return self._part(value, attributes)

    def _look_at(self, attributes: dict[str, Any]) -> None:
        for name, held in attributes.items():
            if _CREDENTIAL.search(name) and (callable(held) or getattr(held, "_refresh_handler", None)):
                raise PicklingError(f"a function gives its {name.strip('_')}")
            if name.endswith(("url", "endpoint")) and _LOOPBACK.match(str(held)):
                self._is_local = True

    def _part(self, value: object, attributes: dict[str, Any]) -> Reduced | None:
        live = [
            held
            for held in attributes.values()
            if type(held) in (*_LOCKS, threading.local, ThreadPoolExecutor)
        ]
        self._parts.update((id(held), held) for held in live)
        emptied = {name: type(attributes[name])() for name in _IN_USE if name in attributes}
        finaliser = next((base for base in type(value).__mro__ if "__del__" in vars(base)), None)
        if emptied or (finaliser and not is_user_class(finaliser)):
            return _copied(value, attributes | emptied)
        return None


def _renewed(part: Any) -> Reduced:
    if type(part) is ThreadPoolExecutor:
        return ThreadPoolExecutor, (part._max_workers,)
    if type(part) is threading.local:
        return threading.local, ()
    return _new_lock, (_LOCKS[type(part)] is threading.RLock,)


def _has_a_key(attributes: dict[str, Any]) -> bool:
    """With none, an SDK may look for credentials each time that it sends."""
    keys = (name for name, held in attributes.items() if _CREDENTIAL.search(name) and held)
    return any(not name.endswith("credentials") for name in keys)


def _check_httpx(client: dict[str, Any]) -> None:
    for transport in filter(None, (client["_transport"], *client["_mounts"].values())):
        cls = type(transport)
        is_plain = cls.__name__ in ("HTTPTransport", "AsyncHTTPTransport") and cls.__module__ in _HTTPX
        if not is_plain:
            raise PicklingError(f"it has a transport of its own, {cls.__name__}")
    auth = type(client["_auth"])
    if client["_auth"] and not (auth.__name__ == "BasicAuth" and _OF_CLIENTS.match(auth.__module__)):
        raise PicklingError(f"it authenticates through {auth.__name__}")


def _session(session: Any, attributes: dict[str, Any]) -> Reduced:
    """requests' own pickle drops what it does not know, such as the TLS settings of an adapter."""
    plain = sys.modules["requests.adapters"].HTTPAdapter()
    for adapter in session.adapters.values():
        is_plain = type(adapter) is type(plain) and vars(adapter).keys() == vars(plain).keys()
        if not is_plain or adapter.poolmanager.connection_pool_kw.keys() - {"maxsize", "block", "strict"}:
            raise PicklingError(f"it has an adapter of its own, {type(adapter).__name__}")
    auth = type(session.auth)
    if callable(session.auth) and auth.__name__ != "HTTPBasicAuth":
        raise PicklingError(f"it authenticates through {auth.__name__}")
    return _copied(session, attributes)
