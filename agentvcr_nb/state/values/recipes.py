"""Live objects that a call gives and that are only data, such as an HTTP response or a view of a dict.

An outcome stores their parts, and a served call makes them again with their public constructors. That needs
no trust in the recording, and works in another process.
"""

import datetime as dt
import gc
import http.client
import importlib
import io
import re
import subprocess
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial
from operator import methodcaller
from types import MappingProxyType
from typing import Any, NamedTuple

from . import data_handles
from .kinds import type_name

Parts = dict[str, Any]


class Recipe(NamedTuple):
    """How to take one type of object apart, and how to put it together."""

    parts: Callable[[Any], Parts]
    """It gives none for an object that cannot be made again, such as a response that is still streaming."""
    make: Callable[[Parts], object]
    is_whole: bool = True
    """If not, the recorded object is the better one for as long as this process has it."""


def _attributes(*names: str) -> Callable[[object], Parts]:
    return lambda value: {name: getattr(value, name) for name in names}


def _memory_file(cls: type[io.IOBase], parts: Parts) -> object:
    file = cls()
    for name in ("content", "position"):
        data_handles.set_part(file, name, parts[name])
    return file


def _viewed(view: object) -> Parts:
    return {"of": gc.get_referents(view)[-1]}


def _view(method: str, parts: Parts) -> object:
    return methodcaller(method)(parts["of"])


def _match_parts(match: re.Match[str]) -> Parts:
    return {"pattern": match.re, "text": match.string, "span": match.span(), "stop": match.endpos}


def _match(parts: Parts) -> object:
    start, stop = parts["span"]
    found = parts["pattern"].match(parts["text"], start, parts["stop"])
    return found if found and found.end() == stop else parts["pattern"].fullmatch(parts["text"], start, stop)


def _headers(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Without cookies, since a process that lacks their values could not be served."""
    return [(str(name), value) for name, value in pairs if name.lower() != "set-cookie"]


def _message(parts: Parts) -> object:
    message = http.client.HTTPMessage()
    for name, value in parts["headers"]:
        message[name] = value
    return message


def _multidict(parts: Parts) -> object:
    multidict = importlib.import_module("multidict")
    return multidict.CIMultiDictProxy(multidict.CIMultiDict(parts["headers"]))


def _request_parts(request: Any) -> Parts:
    """Its headers are left out: they hold the credentials."""
    return {"method": request.method, "url": str(request.url)}


def _httpx_request(library: str, parts: Parts) -> object:
    return importlib.import_module(library).Request(parts["method"], parts["url"])


def _httpx_response_parts(response: Any) -> Parts:
    held = vars(response)
    if "_content" not in held:
        return {}
    return {
        **_attributes("status_code", "reason_phrase", "http_version", "content")(response),
        "headers": _headers(response.headers.multi_items()),
        "request": held["_request"],
        "elapsed": held.get("_elapsed", dt.timedelta()),
    }


def _httpx_response(library: str, parts: Parts) -> object:
    httpx = importlib.import_module(library)
    extensions = {name: parts[name].encode() for name in ("reason_phrase", "http_version")}
    response = httpx.Response(
        parts["status_code"], content=parts["content"], request=parts["request"], extensions=extensions
    )
    # The headers come last, or the content would be decoded a second time.
    response.headers, response.elapsed = httpx.Headers(parts["headers"]), parts["elapsed"]
    return response


_OF_A_RESPONSE = ("status_code", "reason", "url", "encoding", "elapsed", "request")


def _requests_response_parts(response: Any) -> Parts:
    if response._content is False:
        return {}
    headers = _headers(response.headers.items())
    return {**_attributes(*_OF_A_RESPONSE)(response), "headers": headers, "content": response._content}


def _requests_response(parts: Parts) -> object:
    response = importlib.import_module("requests").Response()
    vars(response).update({name: parts[name] for name in _OF_A_RESPONSE}, _content_consumed=True)
    response.headers.update(parts["headers"])
    response._content = parts["content"]
    return response


def _requests_request(parts: Parts) -> object:
    return importlib.import_module("requests").Request(parts["method"], parts["url"]).prepare()


def _header_parts(headers: Any) -> Parts:
    return {"headers": _headers(headers.items())}


_BY_TYPE: dict[type, Recipe] = {
    **{cls: Recipe(data_handles.parts, partial(_memory_file, cls)) for cls in data_handles.MEMORY_FILES},
    **{
        type(getattr(table, method)()): Recipe(_viewed, partial(_view, method))
        for table in (dict[str, str](), OrderedDict[str, str]())
        for method in ("keys", "values", "items")
    },
    MappingProxyType: Recipe(_viewed, lambda parts: MappingProxyType(parts["of"])),
    re.Match: Recipe(_match_parts, _match),
    subprocess.CompletedProcess: Recipe(
        _attributes("args", "returncode", "stdout", "stderr"),
        lambda parts: subprocess.CompletedProcess(**parts),
    ),
    http.client.HTTPMessage: Recipe(_header_parts, _message, False),
}
RECIPES: dict[str, Recipe] = {
    **{type_name(cls): recipe for cls, recipe in _BY_TYPE.items()},
    "multidict._multidict:CIMultiDictProxy": Recipe(_header_parts, _multidict, False),
    "requests.models:Response": Recipe(_requests_response_parts, _requests_response, False),
    "requests.models:PreparedRequest": Recipe(_request_parts, _requests_request, False),
}
"""By the name of the type."""
for _library in ("httpx", "httpx2"):
    RECIPES[f"{_library}:Request"] = Recipe(_request_parts, partial(_httpx_request, _library), False)
    RECIPES[f"{_library}:Response"] = Recipe(_httpx_response_parts, partial(_httpx_response, _library), False)
