"""Makes an `ssl.SSLContext` again in another process.

A context cannot be pickled, and does not say how it was made. So it is compared with the contexts that the
HTTP libraries make by default, here and again in the worker.
"""

import contextlib
import functools
import hashlib
import os
import ssl
import sys
from importlib import import_module
from pickle import PicklingError, UnpicklingError

_MAKERS = ("httpx2", "httpx", "certifi", "ssl")


def reduce(context: ssl.SSLContext) -> tuple[object, ...]:
    settings = _settings(context)
    if not _has_a_certificate(context):
        for maker in (name for name in _MAKERS if name in sys.modules):
            for trusts_env in (True, False):
                if _default_settings(maker, trusts_env, _environment()) == settings:
                    return _rebuilt, (maker, trusts_env, settings)
    raise PicklingError("it has TLS settings of its own")


def _rebuilt(maker: str, trusts_env: bool, settings: str) -> ssl.SSLContext:
    context = _default(maker, trusts_env)
    if _settings(context) != settings:
        raise UnpicklingError("a client would trust other certificates than in the kernel")
    return context


def _environment() -> tuple[str | None, str | None]:
    return os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")


def _default(maker: str, trusts_env: bool) -> ssl.SSLContext:
    if maker == "ssl":
        return ssl.create_default_context()
    if maker == "certifi":
        file, folder = _environment() if trusts_env else (None, None)
        return ssl.create_default_context(cafile=file or import_module(maker).where(), capath=folder)
    made: ssl.SSLContext = import_module(maker).create_ssl_context(trust_env=trusts_env)
    return made


@functools.lru_cache(maxsize=16)
def _default_settings(maker: str, trusts_env: bool, environment: object) -> str:
    """Loading the certificates takes tens of milliseconds."""
    return _settings(_default(maker, trusts_env))


def _inner(context: ssl.SSLContext) -> ssl.SSLContext:
    """truststore's context wraps a plain one."""
    return getattr(context, "_ctx", context)


def _settings(context: ssl.SSLContext) -> str:
    inner = _inner(context)
    found = [
        (type(context).__module__, type(context).__name__),
        (inner.verify_mode, inner.check_hostname, inner.verify_flags, inner.options),
        (inner.minimum_version, inner.maximum_version, [cipher["id"] for cipher in inner.get_ciphers()]),
        (inner.cert_store_stats(), sorted(inner.get_ca_certs(binary_form=True))),
    ]
    return hashlib.sha256(repr(found).encode()).hexdigest()


def _has_a_certificate(context: ssl.SSLContext) -> bool:
    """No attribute tells. But a server that is handed the context can answer a hello only if it has one.

    The exchange is in memory, and leaves the context as it is.
    """
    hello, answer = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(answer, hello, server_hostname="worker")
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).wrap_bio(hello, answer, server_side=True)
    server.context = _inner(context)
    try:
        server.do_handshake()
    except ssl.SSLWantReadError:
        return True
    except ssl.SSLError:
        return False
    return True
