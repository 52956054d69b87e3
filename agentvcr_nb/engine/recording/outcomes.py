"""Stores how a call came out, and makes it come out so again: value, exception and changes of state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ...data.json_values import map_text
from ...state.codec.decode import Builder, Reviver, Unavailable
from ...state.codec.encode import Encoder, Node, document, handle_type
from ...state.codec.fingerprint import fingerprint, of_document
from ...state.tracking import mutations
from ...state.tracking.tracker import Journal
from ...state.values import kinds
from ...state.values.contents import MISSING
from ...tape.log import Entry, Log
from .. import exceptions
from ..call import Outcome
from .snapshots import Snapshots


@dataclass
class Watch:
    """Follows the state while a tool runs."""

    anchors: dict[str, Any]
    journal: Journal
    born: int
    overlapped: bool = False


def store(
    outcome: Outcome, watch: Watch | None, snapshots: Snapshots
) -> tuple[dict[str, Any], dict[int, Any]]:
    """The body of the end event, and the handles in it by node number."""
    encoder, body = Encoder(), dict[str, Any]()
    value = encoder.encode(outcome.value, ((), "value"))
    if outcome.error:
        body["raised"] = encoder.encode(exceptions.stored(outcome.error), ((), "raised"))
    changes: list[mutations.Mutation] = []
    # A call that changed nothing, and gave a text or a number, has no routes to find.
    watch = watch if watch and (watch.journal or encoder.shadows) else None
    if watch:
        reach = mutations.Reach(snapshots.tracker, watch.anchors, watch.journal)
        changes = mutations.changes(watch.journal, reach, watch.born, snapshots.is_own)
    if changes:
        body["changes"] = encoder.encode(changes, ((), "changes"))
        body["overlapped"] = watch and watch.overlapped
    body["out"] = [value, *(node for _, node in encoder.drain())]
    if watch and (aliases := dict(_aliases(encoder, watch, reach, snapshots))):
        body["aliases"] = document(aliases)
    return body, {s.nid: s.value for s in encoder.shadows.values() if s.kind == kinds.HANDLE}


def _aliases(encoder: Encoder, watch: Watch, reach: mutations.Reach, snapshots: Snapshots) -> Iterator[Any]:
    """The nodes that are objects from before the call, with their routes. What is inside one needs none."""
    covered = set()
    for key, shadow in encoder.shadows.items():
        known = snapshots.tracker.shadows.get(key)
        if shadow.via and id(shadow.via[0]) in covered:
            covered.add(id(shadow.via))
        elif known and known.nid <= watch.born and shadow.kind != kinds.TUPLE:
            overwritten = known.frozen and known.nid in watch.journal
            if not overwritten and (route := reach.route(shadow.value)) is not None:
                covered.add(id(shadow.via))
                yield shadow.nid, route


class _Server(Reviver):
    """Hands back the agent's own objects where the tool did."""

    def __init__(
        self, log: Log, nodes: Any, reveal: Callable[[str], str], kept: Callable[[int], Any]
    ) -> None:
        super().__init__(nodes, str, log.trusted, reveal)
        self._kept, self._plain_class = kept, log.plain_class
        self.lenient = False

    def class_named(self, name: str) -> type | None:
        return super().class_named(name) or self._plain_class(name)

    def handle(self, nid: int, node: Node, live: Any, path: str) -> Any:
        try:
            return super().handle(nid, node, live, path)
        except Unavailable:
            if (kept := self._kept(nid)) is not MISSING:
                return kept
            if self.lenient:
                return Builder.handle(self, nid, node, live, path)
            raise


class RecordedOutcome:
    """Made when the call starts, so that what cannot be served stops the run before the step exists."""

    def __init__(
        self,
        log: Log,
        entry: Entry,
        anchors: dict[str, Any],
        reveal: Callable[[str], str],
        kept: Callable[[int], Any],
    ) -> None:
        self.log, self.entry, self._anchors = log, entry, anchors
        self.body = body = log.body(entry.ended)
        nodes = body.get("out", [None])
        self._fresh = _Server(log, nodes, reveal, kept)
        server = _Server(log, nodes, reveal, kept)
        aliases = body.get("aliases")
        routes = _Server(log, aliases, reveal, lambda nid: MISSING).build(aliases[0]) if aliases else {}
        for nid, route in routes.items():
            live, node = mutations.follow(anchors, route), nodes[nid]
            if node[0] == kinds.HANDLE and live is not MISSING and handle_type(live) == node[3]:
                server.made[nid] = self._fresh.made[nid] = live
            elif live is not MISSING and _type_of(node) in (
                kinds.type_name(type(live)),
                kinds.CONTAINERS.get(type(live)),
            ):
                server.made[nid] = live
        self._aliased = bool(routes)
        data = {
            k: v if k == "headers" else map_text(v, reveal)
            for k, v in body.get("data", {}).items()
            if k != "traceback"
        }
        self.outcome = Outcome(
            server.build(nodes[0], path="its result"), None, data, bool(entry.end.get("left"))
        )
        self._changes = server.build(body["changes"], path="what it changed") if "changes" in body else []
        if "raised" in body and not entry.end.get("cancelled"):
            # An exception's response or client is rarely looked at, and must not make it unservable.
            server.lenient = True
            self.outcome.error = exceptions.restored(server.build(body["raised"], path="its exception"))

    def land(self, *, reused: bool) -> list[str]:
        """Changes the state as the tool did. Returns the paths where that may be wrong now."""
        odd = mutations.apply(self._anchors, self._changes, overlapped=bool(self.body.get("overlapped")))
        nodes = self.body.get("out")
        # After an edit the agent's own object may no longer be what the tool returned.
        if reused and self._aliased and nodes and fingerprint(self.outcome.value) != of_document(nodes):
            self.outcome.value = self._fresh.build(nodes[0], path="its result")
        return odd


def _type_of(node: Node) -> str:
    return node[3] if len(node) > 2 else node[0]
