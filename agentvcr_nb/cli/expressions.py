"""A small language for checks, filters and stubs, written like Python's expressions.

It is interpreted over JSON data, and never given to `eval`. A dot reads a key, so no expression can reach an
attribute of an object, and the only things that it can call are listed here.
"""

import ast
import difflib
import operator
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ..errors import VCRError

_LONGEST = 2000
_FUEL = 500_000
"""How many nodes one evaluation may visit."""
_LARGEST = 1_000_000

_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (abs, all, any, bool, float, int, len, max, min, sorted, str)},
    "sum": lambda numbers: sum(numbers),
    "round": lambda number, digits=None: round(number, digits and max(digits, -100)),
}
_METHODS: dict[type, tuple[str, ...]] = {
    str: ("count", "endswith", "lower", "split", "startswith", "strip", "upper"),
    list: ("count", "index"),
    dict: ("get", "items", "keys", "values"),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}
_NODES = (
    *(
        ast.Constant,
        ast.Name,
        ast.Attribute,
        ast.Subscript,
        ast.Slice,
        ast.Call,
        ast.List,
        ast.Tuple,
        ast.Dict,
    ),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.BinOp, ast.Compare, ast.IfExp, ast.Load, ast.Store),
    *(ast.JoinedStr, ast.FormattedValue, ast.ListComp, ast.GeneratorExp, ast.comprehension, *_OPERATORS),
)

Names = Mapping[str, Any]


class Expression:
    """One that has been parsed, and found to use nothing but the language."""

    def __init__(self, text: str, functions: Collection[str] = ()) -> None:
        """`functions` are the names that may be called besides the built-in ones."""
        self.text = text
        try:
            if len(text) > _LONGEST:
                raise SyntaxError(f"it is longer than {_LONGEST:,} characters")
            self.tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._refusal(f"{getattr(error, 'msg', error)}.") from None
        nodes = list(ast.walk(self.tree))
        for node in nodes:
            self._admit(node, [*_FUNCTIONS, *functions])
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
        bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        self.names = {node.id for node in names} - bound - _CONSTANTS.keys()
        """The names that it must be given."""

    def _refusal(self, why: str) -> VCRError:
        return VCRError(f"Cannot use the expression {self.text!r:.200}: {why}")

    def _admit(self, node: ast.AST, functions: list[str]) -> None:
        if not isinstance(node, _NODES):
            raise self._refusal(f"the language has no {type(node).__name__}.")
        match node:
            case ast.Call(ast.Name(name)) if name not in functions:
                raise self._refusal(
                    f"there is no function {name}. There are: {', '.join(sorted(functions))}."
                )
            case ast.Call(ast.Attribute(attr=name)) if not any(name in some for some in _METHODS.values()):
                known = ", ".join(sorted({each for some in _METHODS.values() for each in some}))
                raise self._refusal(f"there is no method {name}. There are: {known}.")
            case ast.Call(called) if not isinstance(called, ast.Name | ast.Attribute):
                raise self._refusal("only a function or a method can be called.")
            case ast.comprehension(target) if not all(isinstance(n, ast.Name) for n in _targets(target)):
                raise self._refusal("`for` takes names.")
            case ast.Dict(keys) if None in keys:
                raise self._refusal("the language has no **.")
            case ast.FormattedValue(conversion=how, format_spec=layout) if how != -1 or layout:
                raise self._refusal("an f-string takes no format. Use round().")

    def check_names(self, known: Collection[str]) -> None:
        for name in sorted(self.names.difference(known)):
            near = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(known):.600}."
            raise self._refusal(f"there is no {name}. {advice} A text needs quotes.")

    def value(self, names: Names, functions: Mapping[str, Callable[..., object]] | None = None) -> Any:
        """Raises what Python would, such as a `KeyError`."""
        return _Evaluation({**_FUNCTIONS, **(functions or {})}).of(self.tree, names)


def _targets(target: ast.expr) -> list[ast.expr]:
    return target.elts if isinstance(target, ast.Tuple) else [target]


class _Evaluation:
    def __init__(self, functions: Mapping[str, Callable[..., object]]) -> None:
        self._functions, self._fuel = functions, _FUEL

    def of(self, node: ast.expr | None, names: Names) -> Any:
        self._fuel -= 1
        if self._fuel < 0:
            raise VCRError("The expression takes too many steps.")
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return _CONSTANTS[name] if name in _CONSTANTS else names[name]
            case ast.Attribute(holder, key):
                return _item(self.of(holder, names), key)
            case ast.Subscript(holder, key):
                return _item(self.of(holder, names), self.of(key, names))
            case ast.Slice(lower, upper, step):
                return slice(*(self.of(part, names) for part in (lower, upper, step)))
            case ast.List(items) | ast.Tuple(items):  # JSON has no tuples
                return [self.of(item, names) for item in items]
            case ast.Dict(keys, values):
                return {
                    self.of(key, names): self.of(held, names) for key, held in zip(keys, values, strict=True)
                }
            case ast.JoinedStr(pieces):
                return _bounded("".join(str(self.of(piece, names)) for piece in pieces))
            case ast.FormattedValue(value):
                return self.of(value, names)
            case ast.IfExp(test, yes, no):
                return self.of(yes if self.of(test, names) else no, names)
            case ast.UnaryOp(op, value):
                return _OPERATORS[type(op)](self.of(value, names))
            case ast.BinOp(left, op, right):
                return _arithmetic(op, self.of(left, names), self.of(right, names))
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return [self.of(item, inner) for inner in self._rounds(loops, names)]
            case ast.BoolOp():
                return self._either(node, names)
            case ast.Compare():
                return self._compared(node, names)
            case ast.Call():
                return self._called(node, names)
        raise VCRError(f"The language has no {type(node).__name__}.")

    def _either(self, node: ast.BoolOp, names: Names) -> object:
        for part in node.values:
            value = self.of(part, names)
            if bool(value) == isinstance(node.op, ast.Or):
                break
        return value

    def _compared(self, node: ast.Compare, names: Names) -> bool:
        left = self.of(node.left, names)
        for op, part in zip(node.ops, node.comparators, strict=True):
            right = self.of(part, names)
            # As in SQL, a missing value is neither less nor more than another, and holds nothing.
            is_missing = right is None or (left is None and not isinstance(op, ast.In | ast.NotIn))
            if is_missing and not isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
                holds = isinstance(op, ast.NotIn)
            else:
                holds = _OPERATORS[type(op)](left, right)
            if not holds:
                return False
            left = right
        return True

    def _called(self, node: ast.Call, names: Names) -> object:
        given = [self.of(argument, names) for argument in node.args]
        if isinstance(node.func, ast.Name):
            return self._functions[node.func.id](*given)
        assert isinstance(node.func, ast.Attribute)
        holder, name = self.of(node.func.value, names), node.func.attr
        if isinstance(holder, Mapping):
            holder = dict(holder)
        if name not in _METHODS.get(type(holder), ()):
            raise _lacking(holder, f"{name}()")
        if name in ("startswith", "endswith"):
            given = [tuple(each) if type(each) is list else each for each in given]
        found = getattr(holder, name)(*given)
        if name == "items":
            return list(map(list, found))
        return list(found) if name in ("keys", "values") else found

    def _rounds(self, loops: list[ast.comprehension], names: Names) -> Iterator[Names]:
        if not loops:
            yield names
            return
        loop = loops[0]
        targets = [ast.unparse(target) for target in _targets(loop.target)]
        for item in self.of(loop.iter, names):
            self._fuel -= 1
            values = item if isinstance(loop.target, ast.Tuple) else [item]
            inner = ChainMap(dict(zip(targets, values, strict=True)), names)  # type: ignore[arg-type]
            if all(self.of(test, inner) for test in loop.ifs):
                yield from self._rounds(loops[1:], inner)


def _lacking(holder: object, what: str) -> Exception:
    """A bad run often has None where a good one has a value. That is a missing key, and no faulty check."""
    if holder is None:
        return LookupError(f"None has no {what}")
    return TypeError(f"a {type(holder).__name__} has no {what}")


def _item(holder: Any, key: object) -> object:
    if isinstance(holder, Mapping) or (type(holder) in (list, str) and not isinstance(key, str)):
        return holder[key]
    raise _lacking(holder, repr(key))


def _arithmetic(op: ast.operator, left: object, right: object) -> object:
    if not isinstance(op, ast.Add) and not (isinstance(left, int | float) and isinstance(right, int | float)):
        raise TypeError("only + takes texts and lists")
    return _bounded(_OPERATORS[type(op)](left, right))


def _bounded(value: Any) -> Any:
    size = value.bit_length() * 100 if type(value) is int else operator.length_hint(value)
    if size > _LARGEST:
        raise VCRError("The expression makes too large a value.")
    return value
