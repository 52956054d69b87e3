"""The codecs of stored values."""

import base64
import random
import struct
import zlib

import pytest

from agentvcr_nb.errors import StoreError
from agentvcr_nb.store import cipher, compression
from agentvcr_nb.store.compression import compress, decompress

DICE = random.Random(0)
NOISE = DICE.randbytes(300_000)
SMALL_INTS = struct.pack("8192q", *(DICE.randrange(100) for _ in range(8192)))
PREFIXES = [b"", b"data:image/png;base64,"]
SPELT = base64.b64encode(SMALL_INTS)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    ("raw", "most"),
    [(NOISE, 1.005), (SMALL_INTS, 0.14), (bytes(65536), 0.002)],
    ids=["noise", "ints", "zeros"],
)
def test_base64_takes_no_more_room_than_its_bytes(prefix, raw, most):
    text = prefix + base64.b64encode(raw)
    assert len(compress(text)) < most * len(raw)
    assert decompress(compress(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        *(SPELT[:-4] + end for end in (b"QQ==", b"QR==", b"QUI=", b"QUJ=", b"QQ", b"Q", b"QQ===", b"QQ==\n")),
        *(SPELT[:9000] + inner + SPELT[9000:] for inner in (b"\n", b"    ", b"QQ==", b"-_-_", "éé".encode())),
        b"data:" + b"x" * 200 + b"," + SPELT,
        b"data:" + b"x" * 300 + b"," + SPELT,
        NOISE.hex().encode(),
        NOISE,
        b"",
    ],
    ids=len,
)
def test_what_is_nearly_base64_comes_back_as_it_was(text):
    packed = compress(text)
    assert decompress(packed) == text
    assert len(packed) <= len(text) + 1 and packed[:1] != cipher.SEALED


def test_a_long_value_that_was_deflated_still_opens():
    assert decompress(b"\1" + zlib.compress(SPELT, wbits=-15)) == SPELT


@pytest.mark.parametrize("text", [SPELT, bytes(100_000), bytes(2000)], ids=len)
def test_no_codec_unpacks_past_the_limit_or_accepts_a_cut_value(text):
    packed = compress(text)
    assert decompress(packed, len(text)) == text
    with pytest.raises(StoreError, match="more than"):
        decompress(packed, len(text) - 1)
    for length in (0, 1, 2, len(packed) // 2, len(packed) - 1):
        with pytest.raises(StoreError, match="damaged"):
            decompress(packed[:length])


def test_a_python_without_zstd_deflates_and_says_what_it_cannot_read(monkeypatch):
    packed = compress(SPELT)
    monkeypatch.setattr(compression, "_HAS_ZSTD", False)
    assert decompress(compress(SPELT)) == SPELT
    with pytest.raises(StoreError, match="zstd"):
        decompress(packed)
