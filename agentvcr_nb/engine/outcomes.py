"""Stores how a call came out, and makes it come out so again."""

from collections.abc import Callable

from ..data.json_values import map_text
from ..secrets.vault import vault
from ..state.codec.decode import Builder, Reviver, Unavailable
from ..state.codec.encode import Encoder, document, handle_type
from ..state.codec.fingerprint import of_document
from ..state.codec.nodes import Document, HandleNode, Node
from ..state.tracking import mutations
from ..state.tracking.mutations import Anchors, Mutation
from ..state.values import kinds
from ..state.values.contents import MISSING
from ..tape.bodies import OutcomeBody
from ..tape.log import Entry, Log
from . import exceptions
from .call import Call, Outcome


def anchors_of(call: Call) -> Anchors:
    return {"arguments": call.input, "self": call.receiver, "function": call.function}


class OutcomeDraft:
    """The body of an end event while it is made. Each rewindable resource adds what the call changed in it.

    All of its values go through one encoder, so a result that is also in a variable is stored once.
    """

    def __init__(self, outcome: Outcome) -> None:
        self.encoder = Encoder()
        self.body = OutcomeBody(
            data=dict(outcome.data), out=Document(self.encoder.encode(outcome.value, ((), "value")), [])
        )
        if outcome.error:
            self.body.raised = self.encoder.encode(exceptions.stored(outcome.error), ((), "raised"))

    def drain(self) -> None:
        """Adds the nodes of all that has been encoded so far."""
        self.body.out.nodes += [node for _, node in self.encoder.drain()]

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

    def class_named(self, name: str) -> type | None:
        return super().class_named(name) or self._plain_class(name)

    def handle(self, nid: int, node: HandleNode, live: object, path: str) -> object:
        try:
            return super().handle(nid, node, live, path)
        except Unavailable:
            if (kept := self._kept(nid)) is not MISSING:
                return kept
            if self.lenient:
                return Builder.handle(self, nid, node, live, path)
            raise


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
        # A header with a lost secret is left out when it is served, and must not stop the run here.
        data = {
            name: value if name == "headers" else map_text(value, reveal)
            for name, value in body.data.items()
            if name != "traceback"
        }
        self.outcome = Outcome(reviver.build(body.out.root, path="its result"), None, data, entry.end.left)
        self.mutations: list[Mutation] = reviver.build(body.changes, path="what it changed") or []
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
        now, then = (
            of_document(each, vault.unmask) for each in (document(self.outcome.value), self.body.out)
        )
        if now != then:
            self.outcome.value = self._copies.build(self.body.out.root, path="its result")


def _is_of_type(live: object, node: Node) -> bool:
    return (node.type_name or node.kind) in (kinds.type_name(type(live)), kinds.CONTAINERS.get(type(live)))
