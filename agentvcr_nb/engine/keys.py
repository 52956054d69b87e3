"""The keys by which calls are matched. They are stored, so a change here would make old effects look new.

A key hashes text as it is. Masked text would change with what the process has learnt since.
"""

from collections.abc import Mapping

from ..state.codec.content_keys import key_of
from ..state.codec.fingerprint import digest
from ..state.codec.nodes import Document
from ..state.codec.table_contents import Rule
from ..state.tracking.bytecode import code_hash
from ..state.values import kinds
from ..tape.requests import KeyedRequest
from . import credentials, live_arguments
from .call import Call, KeyedCall
from .rewind.variables import Variables


def _nobody(value: object) -> str:
    return ""


def _addressed(arguments: str, call: Call, who: list[str]) -> str:
    if call.target or any(who):
        return digest(f"{arguments} {call.target} {who}")
    return arguments


def keyed_call(
    call: Call, stored: KeyedRequest | Document, variables: Variables, digests: Mapping[int, str]
) -> KeyedCall:
    """`digests` has those of the large values that `stored` only refers to, by their ids."""
    snapshots = variables.snapshots
    identity, rule = snapshots.identity, snapshots.digests.rule
    if isinstance(stored, KeyedRequest):
        arguments = stored.key
    elif call.compared is None:
        arguments = key_of(call.input, stored, identity, digests, rule)
    else:
        arguments = key_of(call.compared, None, identity, digests, rule)
    who = [identity(call.receiver), identity(call.function)] if call.function else []
    keyed = KeyedCall(call, _addressed(arguments, call, who), None, stored)
    if isinstance(stored, Document):
        keyed.has_objects = any(node.kind == kinds.OBJECT for node in stored.nodes)
        keyed.has_objects |= bool(digests) and snapshots.digests.has_objects
    if call.function:
        keyed.code = code_hash(call.function)
    if call.function and not call.entered:
        code = snapshots.depends_on(call.function, [call.receiver, *call.arguments.values()])
        keyed.depends_on = code | credentials.of_call(call, variables)
        live_arguments.note(keyed, snapshots, digests)
    if isinstance(stored, Document) and not (call.safe or call.entered):
        broad = _of_the_effect(call, stored, arguments, digests, rule)
        if not (call.found or call.call_id):  # else it is what the agent passes besides, which may vary
            broad = [_addressed(key, call, [""] * len(who)) for key in broad]
        keyed.effect_keys = tuple(key for key in broad if key != keyed.key)
    return keyed


def _of_the_effect(
    call: Call, stored: Document, arguments: str, digests: Mapping[int, str], rule: Rule
) -> list[str]:
    """Hashes of the arguments in which handles are not told apart: of all of them, and of those passed.

    With a table among them, one more does not tell a column of 120 from one of 120.0.
    """
    if call.compared is not None:
        return [arguments]
    held = {node.kind for node in stored.nodes}
    if kinds.HANDLE in held or (kinds.OPAQUE in held and rule is Rule.FORMAT_1):
        arguments = key_of(call.input, stored, _nobody, digests, rule)
    found = [arguments]
    if call.defaulted:
        found.append(key_of(call.passed(), None, _nobody, digests, rule))
    if kinds.OPAQUE in held and rule is Rule.EXACT:
        found.append(key_of(call.passed(), None, _nobody, digests, Rule.BROAD))
    return found
