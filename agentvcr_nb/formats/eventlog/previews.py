"""One masked line for each of many values, at a small part of the cost of `brief` for each."""

import re
from typing import Any

import msgspec

from ...state.compare import clip
from ...state.secret_names import is_secret
from ...state.secrets import vault

_WIDTH = 80
_SOUGHT = 4000
_NAME = re.compile(r'"([^"]{3,80})":"')
_LOOKS_OPAQUE = "0a" * 16
_encode = msgspec.json.Encoder().encode


def previews(values: list[Any]) -> list[str]:
    texts = [
        "" if value is None else (value if type(value) is str else _encode(value).decode())[:_SOUGHT]
        for value in values
    ]
    joined = " ".join(set(texts))
    if any(is_secret(name, _LOOKS_OPAQUE) for name in set(_NAME.findall(joined))):
        return [_carefully(value) for value in values]
    if vault.mask(joined) != joined:
        return [clip(text, _WIDTH) for text in texts]
    if "\n" in joined or "\r" in joined or "\t" in joined:
        texts = [" ".join(text[: 4 * _WIDTH].split()) for text in texts]
    return [text if len(text) <= _WIDTH else text[: _WIDTH - 1] + "…" for text in texts]


def _carefully(value: Any) -> str:
    if value is None:
        return ""
    return clip(value if type(value) is str else _encode(vault.learn_json(value)).decode(), _WIDTH)
