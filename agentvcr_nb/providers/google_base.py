"""What Google's APIs share: a model and a method in the URL, and two spellings for each field."""

import re
from urllib.parse import quote, unquote

from .base import Json, Request
from .shapes import obj, objs, string

_CALL = re.compile(r"/(?:models|tunedModels|endpoints)/(?P<model>[^/:]+):(?P<method>\w+)$")
_COLLECTION = re.compile(r"(/publishers/[^/]+)?/(models|tunedModels|endpoints)/[^/:]+(?=:\w+$)")


def method(request: Request) -> str:
    found = _CALL.search(request.path)
    return found["method"] if found else ""


def model(request: Request) -> str | None:
    found = _CALL.search(request.path)
    return unquote(found["model"]) if found else None


def on_vertex(request: Request) -> bool:
    return "/publishers/" in request.path or "/endpoints/" in request.path


def with_model(request: Request, name: str, publisher: str = "google") -> Request:
    """`name` is a model's own name, with or without `models/`, or a tuned one's `tunedModels/...`."""
    if not method(request):
        return request
    name = name.removeprefix("models/")
    if not name.startswith(("tunedModels/", "endpoints/", "publishers/")):
        name = f"publishers/{publisher}/models/{name}" if on_vertex(request) else f"models/{name}"
    return request.with_path(_COLLECTION.sub("/" + quote(name, safe="/@"), request.path))


def snake(name: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


def field(holder: Json, name: str) -> object:
    """The field `name`, given in camelCase. The API takes snake_case too, and clients use both."""
    return holder[name] if name in holder else holder.get(snake(name))


def with_field(holder: Json, name: str, value: object) -> Json:
    """A copy with the field set, in the spelling that `holder` already uses."""
    if snake(name) in holder:
        name = snake(name)
    return {**holder, name: value}


def repeated(value: object) -> list[Json]:
    """A list of objects. The API takes a lone object for a list of one."""
    return [value] if isinstance(value, dict) else objs(value)


def parts_of(content: object) -> list[Json]:
    return repeated(obj(content).get("parts"))


def text_of(content: object, separator: str = "\n") -> str:
    texts = (string(part.get("text")) for part in parts_of(content) if not part.get("thought"))
    return separator.join(filter(None, texts))
