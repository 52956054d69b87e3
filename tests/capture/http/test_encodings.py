"""What is packed for a replay must be readable by whichever library the agent's client uses."""

import gzip
import sys
import zlib

import pytest

from agentvcr_nb.capture.http import encodings

brotli, zstandard = pytest.importorskip("brotli"), pytest.importorskip("zstandard")

CHUNKS = [b"data: one\n\n", b"data: two\n\n" * 50, b"data: [DONE]\n\n"]
BODY = b"".join(CHUNKS)
READERS = {
    "gzip": lambda: zlib.decompressobj(31).decompress,
    "deflate": lambda: zlib.decompressobj().decompress,
    "br": lambda: brotli.Decompressor().process,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj().decompress,
}
SENT = {
    "gzip": ("gzip", gzip.compress(BODY)),
    "two gzip members": ("gzip", gzip.compress(BODY[:20]) + gzip.compress(BODY[20:])),
    "deflate": ("deflate", zlib.compress(BODY)),
    "deflate with no header": ("deflate", zlib.compress(BODY, wbits=-15)),
    "br": ("br", brotli.compress(BODY)),
    "two zstd frames": ("zstd", zstandard.compress(BODY[:20]) + zstandard.compress(BODY[20:])),
    "two encodings": ("gzip, br", brotli.compress(gzip.compress(BODY))),
}


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "cut"])
@pytest.mark.parametrize("encoding", READERS)
def test_each_served_chunk_can_be_unpacked_as_it_arrives(encoding, whole):
    read = READERS[encoding]()
    assert [read(chunk) for chunk in encodings.packed(encoding, CHUNKS, whole=whole)] == CHUNKS


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize("case", SENT)
def test_a_body_is_unpacked_wherever_its_chunks_end(case, size):
    encoding, sent = SENT[case]
    decode = encodings.decoder(encoding)
    assert b"".join(decode(sent[at : at + size]) for at in range(0, len(sent), size)) == BODY


def test_an_encoding_that_cannot_be_undone_is_left_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "brotli", None)
    assert (encodings.decoder("br"), encodings.decoder("compress")) == (None, None)
