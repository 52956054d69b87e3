"""Stores how a call came out, and makes it come out so again."""

import io
import time
from collections.abc import Callable, Container, Mapping
from itertools import chain
from typing import cast

from ..data.json_values import map_text
from ..secrets.vault import MissingSecret, vault
from ..state.codec import plain_pickles
from ..state.codec.decode import Builder, Reviver, Unavailable, viewed
from ..state.codec.encode import Encoder, Shadow, document, handle_type
from ..state.codec.fingerprint import of_document
from ..state.codec.nodes import Document, HandleNode, Node, PickleNode, Value
from ..state.tracking import mutations
from ..state.tracking.mutations import Anchors, Mutation
from ..state.values import kinds
from ..state.values.chunks import Chunk, Chunked
from ..state.values.contents import MISSING
from ..state.values.recipes import RECIPES
from ..tape.bodies import OutcomeBody
from ..tape.log import Entry, Log
from . import exceptions
from .call import Call, Outcome

_now = time.time
"""The clock that user code sees is patched while a run is active."""
_NAMED = (*kinds.CODE, *kinds.CALLABLE_BUILTINS)


def is_used_up_by_reading(handle: object) -> bool:
    """The object that the recording got would give nothing a second time."""
    if isinstance(handle, io.IOBase) and not handle.closed and not handle.readable():
        return False
    return hasattr(type(handle), "__next__") or hasattr(type(handle), "__anext__")


def anchors_of(call: Call) -> Anchors:
    return {"arguments": call.arguments, "self": call.receiver, "function": call.function}


class _OutcomeEncoder(Encoder):
    """Stores the parts of the handles that can be made again."""

    makes_chunks = True

    def __init__(self, seen: Mapping[int, Shadow]) -> None:
        """`seen` are the state's values as they are now. An array among them is not copied again."""
        super().__init__()
        self._seen = seen

    def freeze(self, shadow: Shadow) -> bytes | Chunked:
        known = self._seen.get(id(shadow.value))
        return known.frozen if known and known.frozen else super().freeze(shadow)

    def read(self, shadow: Shadow) -> None:
        super().read(shadow)
        if shadow.kind == kinds.HANDLE and (recipe := RECIPES.get(handle_type(shadow.value))):
            shadow.attrs = list(chain.from_iterable(recipe.parts(shadow.value).items()))


def _can_be_made(shadow: Shadow) -> bool:
    return isinstance(shadow.value, _NAMED) or bool(shadow.attrs and handle_type(shadow.value) in RECIPES)


class OutcomeDraft:
    """The body of an end event while it is made. Each rewindable resource adds what the call changed in it.

    All of its values go through one encoder, so a result that is also in a variable is stored once.
    """

    def __init__(self, outcome: Outcome, seen: Mapping[int, Shadow]) -> None:
        self.encoder, self.time = _OutcomeEncoder(seen), _now()
        self.body = OutcomeBody(
            data=dict(outcome.data), out=Document(self.encoder.encode(outcome.value, ((), "value")), [])
        )
        if outcome.error:
            self.body.raised = self.encoder.encode(exceptions.stored(outcome.error), ((), "raised"))

    def drain(self) -> None:
        """Adds the nodes of all that has been encoded so far."""
        self.body.out.nodes += [node for _, node in self.encoder.drain()]

    def new_handles(self) -> list[object]:
        """The live objects in the call's value that the agent did not have before, and that have no name."""
        aliases = viewed(self.body.aliases, lambda: False) if self.body.aliases else {}
        found = []
        for shadow in self.encoder.shadows.values():
            is_live = shadow.kind == kinds.HANDLE and not _can_be_made(shadow)
            if is_live and shadow.path[0] == "value" and not self._is_under(shadow, aliases):
                found.append(shadow.value)
        return found

    def _is_under(self, shadow: Shadow, aliases: Container[int]) -> bool:
        own = {id(each.via) for each in self.encoder.shadows.values() if each.nid in aliases}
        via = shadow.via
        while via and id(via) not in own:
            via = via[0]
        return bool(via)

    def handles(self) -> dict[int, object]:
        """The live values in it, by their node's number."""
        shadows = self.encoder.shadows.values()
        return {shadow.nid: shadow.value for shadow in shadows if shadow.kind == kinds.HANDLE}


class _ResultReviver(Reviver):
    """Hands back the agent's own objects where the tool did."""

    def __init__(
        self, log: Log, stored: Document, reveal: Callable[[str], str], kept: Callable[[int], object]
    ) -> None:
        super().__init__(stored, str, log.trusted, reveal)
        self._kept, self._plain_class = kept, log.plain_class
        self.lenient = False
        """Whether a handle that cannot be found becomes a stand-in."""
        self.stood_in_for: list[str] = []

    def class_named(self, name: str) -> type | None:
        return super().class_named(name) or self._plain_class(name)

    def unpickler(self, node: PickleNode) -> Callable[..., object] | None:
        is_plain = node.type_name in plain_pickles.TYPE_NAMES
        return super().unpickler(node) or (plain_pickles.loads if is_plain else None)

    def handle(self, nid: int, node: HandleNode, live: object, path: str) -> object:
        try:
            return self._found_or_made(nid, node, live, path)
        except (Unavailable, MissingSecret):
            if self.lenient:
                self.stood_in_for.append(node.short_type)
                return Builder.handle(self, nid, node, live, path)
            raise

    def _found_or_made(self, nid: int, node: HandleNode, live: object, path: str) -> object:
        recipe = RECIPES.get(node.type_name) if node.attrs else None
        kept = self._kept(nid)
        is_kept = kept is not MISSING and not is_used_up_by_reading(kept)
        if recipe and (recipe.is_whole or not is_kept):
            return recipe.make(self.parts(nid, node, path))
        try:
            return super().handle(nid, node, live, path)
        except Unavailable:
            if is_kept:
                return kept
            # A class of data, such as the factory of a `defaultdict`.
            if node.type_name == "class" and (cls := self._plain_class(node.link.name or "")):
                return cls
            raise

    def attrs_to_fill(self, nid: int, node: Node, value: object, path: str) -> list[Value]:
        return [] if node.kind == kinds.HANDLE else node.attrs


class RecordedOutcome:
    """An outcome from a tape, made ready for the agent.

    It is made when the call starts, so that one which cannot be served stops the run before its step exists.
    """

    def __init__(
        self, log: Log, entry: Entry, call: Call, reveal: Callable[[str], str], kept: Callable[[int], object]
    ) -> None:
        """`kept` gives the handles that this process still has from the recorded call."""
        self.log, self.entry, self.anchors = log, entry, anchors_of(call)
        self.body = body = log.outcome_body(entry)
        self._copies = _ResultReviver(log, body.out, reveal, kept)
        reviver = _ResultReviver(log, body.out, reveal, kept)
        routes = {}
        if body.aliases:
            routes = _ResultReviver(log, body.aliases, reveal, lambda nid: MISSING).build(body.aliases.root)
        for nid, route in routes.items():
            live, node = mutations.follow(self.anchors, route), body.out[nid]
            if live is MISSING:
                continue
            if isinstance(node, HandleNode) and handle_type(live) == node.type_name:
                reviver.made[nid] = self._copies.made[nid] = live
            elif _is_of_type(live, node):
                reviver.made[nid] = live
        self._aliased = bool(routes)
        self.kept = [kept(nid) for nid, node in enumerate(body.out.nodes, 1) if node.kind == kinds.HANDLE]
        """The live objects that the recorded call gave, as they are now."""
        # A header with a lost secret is left out when it is served, and must not stop the run here.
        data = {
            name: value if name == "headers" else map_text(value, reveal)
            for name, value in body.data.items()
            if name != "traceback"
        }
        self.outcome = Outcome(reviver.build(body.out.root, path="its result"), None, data, entry.end.left)
        # Code given to `exec` leaves much behind that nobody uses again, such as a figure.
        reviver.lenient = body.executed is not None
        self.mutations: list[Mutation] = reviver.build(body.changes, path="what it changed") or []
        self.stood_in_for = list(reviver.stood_in_for)
        """The types of the live objects among those changes that could not be made again."""
        if body.raised and not entry.end.cancelled:
            # An exception's response or client is rarely looked at, and must not make it unservable.
            reviver.lenient = True
            self.outcome.error = exceptions.restored(reviver.build(body.raised, path="its exception"))

    def detach_if_changed(self) -> None:
        """After an edit, the agent's own object may no longer be what the tool returned.

        It then gets a copy.
        """
        if not self._aliased:
            return
        now = document(self.outcome.value, _OutcomeEncoder({}))
        for node in now.nodes:
            if isinstance(node, PickleNode):
                node.items = [chunk.text() for chunk in cast(list[Chunk], node.items)]
        if of_document(now, vault.unmask) != of_document(self.body.out, vault.unmask):
            self.outcome.value = self._copies.build(self.body.out.root, path="its result")


def _is_of_type(live: object, node: Node) -> bool:
    return (node.type_name or node.kind) in (kinds.type_name(type(live)), kinds.CONTAINERS.get(type(live)))
