"""The stored form of a value that is copied by pickle."""

import base64
from itertools import pairwise

from ...secrets.text_forms import TOKEN
from ...secrets.vault import vault
from ...settings import settings
from ..values import opaque
from ..values.chunks import SEAM, Chunk, Chunked
from ..values.columns import labelled_cells, packed_texts
from ..values.insides import is_numpy_array
from .nodes import Pickle
from .shadow import Shadow

_MOST_MASKED_CELLS = 200
"""A table with more secrets than this is stored as one mask."""
_MOST_SOUGHT_CELLS = 20_000


def masked(shadow: Shadow) -> tuple[list[Chunk], Pickle]:
    """A mask can take the place of any bytes of a pickle, since it is undone before they are read."""
    frozen = shadow.frozen
    shown = opaque.shown(shadow.value, is_large=isinstance(frozen, Chunked) and len(frozen.parts) > 1)
    cells = labelled_cells(shadow.value, shadow.label)
    secrets = {
        text: label for label, text in cells[:_MOST_SOUGHT_CELLS] if vault.labelled(label, text) != text
    }
    if not isinstance(frozen, Chunked) or any(_has_new_text(part) for part in frozen.parts):
        found = vault.with_secrets(packed_texts(shadow.value))  # From now on most are found anywhere.
        if settings.patterns and is_numpy_array(shadow.value):  # A pattern cannot read its bytes.
            secrets |= dict.fromkeys(found, TOKEN)
    if isinstance(frozen, Chunked):
        if not (secrets or any(map(_has_a_secret_in_a_seam, frozen.parts))):
            parts = [(len(part), part[0].is_text) for part in frozen.parts]
            return [chunk for part in frozen.parts for chunk in part], Pickle(parts=parts, shown=shown)
        frozen = opaque.freeze(frozen.value(), float("inf"))
    text = frozen.decode("latin-1")
    if len(secrets) > _MOST_MASKED_CELLS or (secrets and len(cells) > _MOST_SOUGHT_CELLS):
        name = next(iter(secrets.values())).name
        return [], Pickle(latin1=vault.hide(f"table with {name}", text), shown=shown)
    if not secrets:
        return [], whole(frozen, shown)
    spellings = {
        secret.encode(encoding, "replace").decode("latin-1"): label.name
        for secret, label in secrets.items()
        for encoding in ("utf-8", "utf-32-le", "latin-1")  # NumPy has four bytes for each character.
    }
    return [], Pickle(latin1=vault.hide_all(text, spellings), shown=shown)


def whole(frozen: bytes, shown: str) -> Pickle:
    if vault.found_in(frozen):
        return Pickle(latin1=frozen.decode("latin-1"), shown=shown)
    return Pickle(base64=base64.b64encode(frozen).decode(), shown=shown)


def _has_new_text(part: list[Chunk]) -> bool:
    return part[0].is_text and not all(chunk.stored for chunk in part)


def _has_a_secret_in_a_seam(part: list[Chunk]) -> bool:
    """One inside a chunk is masked when that is written, as in any text."""
    if not part[0].is_text:
        return False
    seams = (
        left.data[-SEAM:] + right.data[:SEAM]
        for left, right in pairwise(part)
        if not (left.stored and right.stored)
    )
    return any(map(vault.found_in, seams))
