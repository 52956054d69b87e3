"""The caches in which libraries keep a model's replies.

A recording uses such a cache as ever, and tapes what each lookup found. A replay or a fork never touches it:
a lookup comes out as it was recorded before the fork point, and misses after it, and nothing is stored.
"""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from ..engine import Finding, Patches, Scope, current, described, unrecorded, wrap_everywhere
from ..secrets.vault import vault
from ..state.codec.fingerprint import digest
from ..state.values.usercode import is_user_frame
from .http.exchange import untraced

Arguments = dict[str, Any]
_LOST = object()
"""A recorded hit whose value cannot be made again. The cache itself is asked for it."""


@dataclass(frozen=True)
class _Kind:
    """One library's class of cache."""

    library: str
    classes: str
    lookups: str
    stores: str
    """These three are names, with spaces between."""
    question: Callable[[Arguments], object]
    """What a lookup asks. It leaves out the server's address, which may be another after a restart."""
    storable: Callable[[Any], object] = lambda hit: hit
    is_general: bool = False
    """It can hold anything. It counts as a cache of replies only for a library, and outside a tool."""


def _dspy_question(given: Arguments) -> object:
    ignored = [*(given.get("ignored_args_for_cache_key") or ()), "api_base", "base_url"]
    return given["self"].cache_key(given["request"], ignored)


def _litellm_question(given: Arguments) -> object:
    return [given["kwargs"].get(name) for name in ("model", "messages", "prompt", "input")]


def _with_plain_text(hit: Any) -> object:
    """A generation's `text` is of a callable subclass of `str`, which a snapshot takes for a live object."""
    with contextlib.suppress(AttributeError, TypeError):
        return [each.model_copy(update={"text": "".join(each.text)}) for each in hit]
    return hit


_KINDS = {
    "dspy.clients.cache": _Kind("DSPy", "Cache", "get", "put", _dspy_question),
    "langchain_core.caches": _Kind(
        "LangChain",
        "BaseCache",
        "lookup alookup",
        "update aupdate",
        lambda given: given.get("prompt"),
        _with_plain_text,
    ),
    "litellm.caching.caching": _Kind(
        "LiteLLM",
        "Cache",
        "get_cache async_get_cache",
        "add_cache async_add_cache async_add_cache_pipeline batch_cache_write",
        _litellm_question,
    ),
    "diskcache": _Kind(
        "diskcache",
        "Cache FanoutCache",
        "get __getitem__ __contains__",
        "set __setitem__ add",
        lambda given: given["key"],
        is_general=True,
    ),
}


def _is_used_by_a_library() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(("diskcache", __name__)):
        if frame.f_globals["__name__"] in ("diskcache.persistent", "diskcache.recipes"):
            return False  # These make queues, tables and locks of it.
        frame = frame.f_back
    return frame is not None and not is_user_frame(frame)


def _scope_for(kind: _Kind) -> Scope | None:
    scope = current()
    if scope is None or scope.has_tape_of_format_1:
        return None
    if kind.is_general and (scope.in_call or not _is_used_by_a_library()):
        return None
    return scope


class _Use:
    """One call of a cache's method by the code of a run."""

    def __init__(self, kind: _Kind, scope: Scope, method: Callable[..., object], given: Arguments) -> None:
        self._kind, self._scope, self._name, self._given = kind, scope, method.__name__, given
        self._is_a_lookup = self._name in kind.lookups.split()
        question = described(scope, f"{kind.library}'s cache", self._question) if self._is_a_lookup else ""
        asks = "has" if self._name == "__contains__" else "gets"
        self._finding = Finding(f"{kind.library} {asks} {question}")
        self._taped = self._finding.taped(_LOST) if self._is_a_lookup else None
        self.is_real = self._finding.is_recording or self._name == "__init__" or self._taped is _LOST
        # What a general cache holds may be the agent's data. So only what the recording missed is hidden.
        if kind.is_general and self._is_a_lookup and self._taped is None and not self._finding.was_ever([]):
            self.is_real = True

    def _question(self, scope: Scope) -> str:
        try:
            return digest(vault.mask(repr(self._kind.question(self._given))))
        except (TypeError, ValueError):  # The library cannot make a key of it either, and misses.
            return ""

    def found(self, value: object) -> None:
        if not self._is_a_lookup:
            return
        is_a_hit = value is not self._given.get("default") and (value or self._name != "__contains__")
        self._finding.keep([self._kind.storable(value)] if is_a_hit else [])
        if is_a_hit and self._finding.is_recording and not self._kind.is_general:
            self._scope.warn(
                f"{self._kind.library}'s cache answered a model call, so that call is no step. "
                "To fork at it, record with the cache switched off."
            )

    def bypassed(self) -> object:
        if not self._is_a_lookup:
            return True if self._name in ("set", "add") else None
        taped = self._taped
        self._finding.keep(taped or [])
        if isinstance(taped, list) and taped:
            return taped[0]
        if taped is None:
            self._finding.may_explain(f"{self._kind.library}'s cache may have answered here when recorded.")
        if self._name == "__getitem__":
            raise KeyError(self._given["key"])
        return False if self._name == "__contains__" else self._given.get("default")


def _hook(kind: _Kind, original: Callable[..., Any]) -> Callable[..., object]:
    def use_of(args: tuple[object, ...], kwargs: Arguments) -> _Use | None:
        if (scope := _scope_for(kind)) is None:
            return None
        try:
            given = inspect.signature(original).bind(*args, **kwargs).arguments
        except TypeError:
            return None
        return _Use(kind, scope, original, {"kwargs": {}, **given})

    def method(*args: object, **kwargs: object) -> object:
        with untraced:
            if (use := use_of(args, kwargs)) is None:
                return original(*args, **kwargs)
            if not use.is_real:
                return use.bypassed()
            try:
                with unrecorded():
                    value = original(*args, **kwargs)
            except KeyError:
                use.found(None)
                raise
        use.found(value)
        return value

    async def amethod(*args: object, **kwargs: object) -> object:
        with untraced:
            if (use := use_of(args, kwargs)) is None:
                return await original(*args, **kwargs)
            if not use.is_real:
                return use.bypassed()
            with unrecorded():
                value = await original(*args, **kwargs)
        use.found(value)
        return value

    return amethod if inspect.iscoroutinefunction(original) else method


def install(module: ModuleType, patches: Patches) -> None:
    kind = _KINDS[module.__name__]
    methods = f"__init__ {kind.lookups} {kind.stores}".split()
    for name in kind.classes.split():
        wrap_everywhere(getattr(module, name), methods, functools.partial(_hook, kind), patches)
