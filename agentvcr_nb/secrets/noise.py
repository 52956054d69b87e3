"""Tells a secret from a chance match in packed bytes, such as an image.

Such bytes spell `pw=` or `pw:` once in about 6 MB. A mask there could never be undone after a restart.
"""

import codecs

from .text_forms import Finding

_AROUND = 96
_SHARE_OF_DISTINCT = 0.55
"""In the bytes around a finding. Noise has 0.7, and text in any language well under half."""


def _starts_as_text(value: str) -> bool:
    try:
        start, _ = codecs.utf_8_decode(value[:5].encode("latin-1"), "strict", False)
    except UnicodeDecodeError:
        return False
    except UnicodeEncodeError:  # These are no bytes.
        return True
    return start.isprintable()


def is_chance(found: Finding, text: str) -> bool:
    """Whether the shortest of all names stands amid noise, and what follows it is no text."""
    name = found.label.name
    if len(name) > 8 or "pw" not in name.lower() or _starts_as_text(found.value):
        return False
    around = text[max(0, found.start - _AROUND) : found.start + _AROUND]
    return max(around) <= "\xff" and len(set(around)) > _SHARE_OF_DISTINCT * 2 * _AROUND
