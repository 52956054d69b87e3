"""`Content-Encoding`. A body is stored unpacked, so that secrets are found in it, and packed to be served."""

import contextlib
import importlib
import zlib
from collections.abc import Callable
from typing import Any

_FLUSH_BLOCK = 1


def _deflate() -> Callable[[bytes], bytes]:
    """Servers send `deflate` both with zlib's header and without."""
    made: list[Any] = []

    def feed(data: bytes) -> bytes:
        if not made and data:
            made.append(zlib.decompressobj(15 if data[0] & 15 == 8 else -15))
        return made[0].decompress(data) if made else b""

    return feed


def _members(make: Callable[[], Any]) -> Callable[[bytes], bytes]:
    """A body may be several compressed members in a row."""
    current = [make()]

    def feed(data: bytes) -> bytes:
        found = b""
        while data:
            if current[0].eof:
                current[0] = make()
            found += current[0].decompress(data)
            data = current[0].unused_data if current[0].eof else b""
        return found

    return feed


def _first_of(*modules: str) -> Any:
    for module in modules[:-1]:
        with contextlib.suppress(ImportError):
            return importlib.import_module(module)
    return importlib.import_module(modules[-1])


def _zstd() -> Any:
    unpacker = _first_of("compression.zstd", "backports.zstd", "zstandard").ZstdDecompressor()
    return unpacker.decompressobj() if hasattr(unpacker, "decompressobj") else unpacker


_DECODERS: dict[str, Callable[[], Callable[[bytes], bytes]]] = {
    "gzip": lambda: _members(lambda: zlib.decompressobj(31)),
    "x-gzip": lambda: _members(lambda: zlib.decompressobj(31)),
    "deflate": _deflate,
    "br": lambda: _first_of("brotli", "brotlicffi").Decompressor().process,
    "zstd": lambda: _members(_zstd),
}


def _names(encoding: str) -> list[str]:
    return [name for name in encoding.lower().replace(" ", "").split(",") if name not in ("", "identity")]


def decoder(encoding: str) -> Callable[[bytes], bytes] | None:
    """Undoes a `Content-Encoding`, chunk by chunk. None if that cannot be done here."""
    try:
        steps = [_DECODERS[name]() for name in reversed(_names(encoding))]
    except (KeyError, ImportError):
        return None

    def feed(data: bytes) -> bytes:
        for step in steps:
            data = step(data)
        return data

    return feed


def _packer(name: str) -> tuple[Callable[[bytes], bytes], Callable[[], bytes]]:
    """What packs one chunk so that it can be unpacked at once, and what ends the body."""
    if name == "br":
        brotli = _first_of("brotli", "brotlicffi").Compressor(quality=1)
        return lambda data: brotli.process(data) + brotli.flush(), brotli.finish
    if name == "zstd":
        zstd = _first_of("compression.zstd", "backports.zstd", "zstandard").ZstdCompressor()
        if hasattr(zstd, "compressobj"):
            zstd = zstd.compressobj()
        return lambda data: zstd.compress(data) + zstd.flush(_FLUSH_BLOCK), zstd.flush
    packer = zlib.compressobj(1, wbits=15 if name == "deflate" else 31)
    return lambda data: packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH), packer.flush


def packed(encoding: str, chunks: list[bytes], *, whole: bool) -> list[bytes]:
    """The same content in as many chunks, though not the bytes that the server sent."""
    for name in _names(encoding) if chunks else ():
        pack, end = _packer(name)
        chunks = [pack(chunk) for chunk in chunks]
        chunks[-1] += end() if whole else b""
    return chunks
