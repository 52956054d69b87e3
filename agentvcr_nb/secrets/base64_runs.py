"""Long runs of base64, such as images and arrays. Only their ends can have the look of a secret."""

import re
import string

SHORTEST = 2048
_KEPT = 64
"""How much of each end stays. No name of a secret and no prefix of a token is as long."""
_LIKELY = re.compile(r"[A-Za-z0-9+/]{64}")
_KINDS = {
    **dict.fromkeys((string.ascii_letters + string.digits + "+/").encode(), ord("a")),
    **dict.fromkeys(b"_-.~", ord("-")),
    ord("="): ord("="),
}
_OUTLINE = bytes(_KINDS.get(byte, ord(" ")) for byte in range(256))
"""A space stands for all that ends a word, as `tokens` reads words."""


def shortened(text: str) -> str:
    """The text without the middle of each long word that is all base64."""
    pieces: list[str] = []
    outline, done, at = b"", 0, SHORTEST // 2
    while at < len(text):
        if _LIKELY.match(text, at):
            outline = outline or text.encode("latin-1", "replace").translate(_OUTLINE) + b" "
            start, at = outline.rfind(b" ", 0, at) + 1, outline.find(b" ", at)
            end = at - outline.count(b"=", at - 2, at)
            is_base64 = outline.find(b"-", start, at) < 0 and outline.find(b"=", start, end) < 0
            if is_base64 and end - start > 2 * _KEPT:
                pieces.append(text[done : start + _KEPT])
                done = end - _KEPT
        at += SHORTEST
    return "".join([*pieces, text[done:]])
