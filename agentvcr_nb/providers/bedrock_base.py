"""What Bedrock's APIs share: a model and an action in the URL, and JSON held as base64."""

import base64
import re
from urllib.parse import quote, unquote

from . import streams
from .base import Json, Request
from .shapes import obj, parse, string

# An ARN holds a slash, which not every client escapes.
_CALL = re.compile(r"/model/(?P<model>[^/]+|arn(?::|%3A)[^/]+/[^/]+)/(?P<action>[a-z-]+)$")


def action(request: Request) -> str:
    found = _CALL.search(request.path)
    return found["action"] if found else ""


def model(request: Request) -> str | None:
    found = _CALL.search(request.path)
    return unquote(found["model"]) if found else None


def with_model(request: Request, name: str) -> Request:
    if not action(request):
        return request
    return request.with_path(_CALL.sub(rf"/model/{quote(name, safe='')}/\g<action>", request.path))


def wrap(value: Json) -> str:
    return base64.b64encode(streams.encode(value)).decode()


def unwrap(text: object) -> Json:
    try:
        return obj(parse(base64.b64decode(string(text))))
    except ValueError:
        return {}
