"""Makes a document whole that refers to values in the state."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ...data.json_values import map_text
from .nodes import BytesNode, Document, Node, NodeSource, PickleNode, Value


def filled_in(
    stored: Document, numbers: Mapping[int, int], state: NodeSource, text: Callable[[str], str]
) -> Document:
    """`numbers` has the state's node for each stand-in. `text` gives the long texts of the state."""
    order: list[tuple[bool, int]] = []
    known: dict[tuple[bool, int], int] = {}

    def renumbered(value: Value, in_state: bool) -> Value:
        if type(value) is str:
            return text(value) if in_state else value
        if type(value) is not list:
            return value
        if type(number := value[0]) is str:
            if number == "enum":
                return [renumbered(part, in_state) for part in value]
            return map_text(value, text) if in_state else value
        key = (True, numbers[number]) if not in_state and number in numbers else (in_state, number)
        if key not in known:
            order.append(key)
            known[key] = len(order)
        return [known[key]]

    root, nodes = renumbered(stored.root, False), list[Node]()
    for in_state, number in order:  # it grows meanwhile
        node = (state if in_state else stored)[number]
        node = replace(node, items=[renumbered(item, in_state) for item in node.items])
        if node.type_name:
            node.attrs = [renumbered(item, in_state) for item in node.attrs]
            if in_state:
                _fill_in_the_texts(node, text)
        nodes.append(node)
    return Document(root, nodes)


def _fill_in_the_texts(node: Node, text: Callable[[str], str]) -> None:
    node.type_name = text(node.type_name)
    if isinstance(node, BytesNode):
        node.scalar = map_text(node.scalar, text)
    elif isinstance(node, PickleNode):
        stored = node.pickle
        node.pickle = replace(
            stored, base64=stored.base64 and text(stored.base64), latin1=stored.latin1 and text(stored.latin1)
        )
