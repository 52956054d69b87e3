"""Writes src/link/messages.ts from the Python types of all that passes between the kernel and a view.

python widgets/generate_types.py
"""

import ast
import inspect
import json
import typing
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import inspect as types

from agentvcr_nb.api import charts, family, lanes, run_list, search, transcript, values
from agentvcr_nb.api.files import changes, folders
from agentvcr_nb.api.questions.base import Question
from agentvcr_nb.views.messages import AnswerReply, ErrorReply, PageData, Request, Traits, WidgetQuestion

TARGET = Path(__file__).parent / "src" / "link" / "messages.ts"
_NOTICE = (
    "// Generated from agentvcr_nb/views/messages.py by `python widgets/generate_types.py`. Do not edit."
)
_SIZES = {
    "STEPS_PER_PAGE": search.PAGE,
    "CHILDREN_PER_PAGE": values.PAGE,
    "PAIRS_PER_PAGE": family.PAGE,
    "RUNS_PER_PAGE": run_list.PAGE,
    "CHANGES_PER_PAGE": changes.PAGE,
    "ENTRIES_PER_PAGE": folders.PAGE,
    "GRAPH_STRIDE": charts.GRAPH_STRIDE,
    "MOST_MARKS": lanes.MOST_MARKS,
    "MOST_MERGED": lanes.MOST_MERGED,
    "STEPS_PER_TRANSCRIPT": transcript.PAGE,
}
"""The numbers that the kernel and a view must agree on."""
_SIMPLE = {
    types.AnyType: "unknown",
    types.NoneType: "null",
    types.BoolType: "boolean",
    types.IntType: "number",
    types.FloatType: "number",
    types.StrType: "string",
}


def answer_type(question: type[Question[object]]) -> object:
    """The `T` in `class AskSomething(Question[T])`."""
    return typing.get_args(question.__orig_bases__[0])[0]


def typescript() -> str:
    module = _Module()
    for root in (Request, AnswerReply, ErrorReply, Traits, PageData):
        module.spell(types.type_info(root))
    lines = ["/** Each question by its name, with its answer. */", "export interface Questions {"]
    for question in typing.get_args(WidgetQuestion):
        answer = module.spell(types.type_info(answer_type(question)))
        tag = question.__struct_config__.tag
        lines.append(f"  {tag}: {{ question: {question.__name__}; answer: {answer} }};")
    questions = "\n".join([*lines, "}"])
    declarations = [module.declarations[name] for name in sorted(module.declarations)]
    sizes = "\n".join(f"export const {name} = {size};" for name, size in _SIZES.items())
    return "\n\n".join([_NOTICE, sizes, questions, *declarations]) + "\n"


class _Module:
    """Collects the declaration of each named type that it is asked to spell."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._classes: dict[str, type] = {}

    def spell(self, info: types.Type) -> str:
        match info:
            case types.Metadata(type=inner, extra_json_schema={"title": name}):
                self.declarations[name] = f"export type {name} = {self.spell(inner)};"
                return name
            case types.LiteralType(values=values):
                return " | ".join(map(json.dumps, sorted(values)))
            case types.UnionType(types=members):
                return " | ".join(map(self.spell, members))
            case types.TupleType(item_types=items):
                return f"[{', '.join(map(self.spell, items))}]"
            case types.ListType(item_type=item) | types.VarTupleType(item_type=item):
                spelled = self.spell(item)
                return f"({spelled})[]" if " | " in spelled else f"{spelled}[]"
            case types.StructType(cls=cls) | types.DataclassType(cls=cls):
                if cls.__name__ not in self._classes:
                    self._classes[cls.__name__] = cls  # first, since a type may hold itself
                    self.declarations[cls.__name__] = _comment(cls.__doc__, "") + self._declare(info)
                if self._classes[cls.__name__] is not cls:
                    raise TypeError(f"Two types are named {cls.__name__}. Rename one.")
                return cls.__name__
            case types.CustomType(cls=cls) if cls is object:
                return "unknown"
        if type(info) not in _SIMPLE:
            raise TypeError(f"{info} has no spelling in TypeScript yet. Add one to {Path(__file__).name}.")
        return _SIMPLE[type(info)]

    def _declare(self, info: types.StructType | types.DataclassType) -> str:
        is_struct = issubclass(info.cls, msgspec.Struct)
        is_array = is_struct and info.array_like
        docs = _field_docs(info.cls)
        lines = []
        if is_struct and info.tag:
            lines.append(f'  {info.tag_field}: "{info.tag}";\n')
        for field in info.fields:
            # A struct leaves out a field that is at its default. A dataclass sends them all.
            optional = "?" if is_struct and not field.required else ""
            end = "," if is_array else ";"
            lines.append(_comment(docs.get(field.name), "  "))
            lines.append(f"  {field.encode_name}{optional}: {self.spell(field.type)}{end}\n")
        if is_array:
            return f"export type {info.cls.__name__} = [\n{''.join(lines)}];"
        return f"export interface {info.cls.__name__} {{\n{''.join(lines)}}}"


def _field_docs(cls: type) -> dict[str, str]:
    """The string under each field. Python does not keep it, so it is read from the source."""
    docs = {}
    for owner in reversed(cls.__mro__):
        if not owner.__module__.startswith("agentvcr_nb."):
            continue
        for statements in pairwise(ast.parse(inspect.getsource(owner)).body[0].body):
            match statements:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(doc))):
                    docs[name] = doc
    return docs


def _comment(doc: str | None, indent: str) -> str:
    if not doc:
        return ""
    lines = inspect.cleandoc(doc).splitlines()
    if len(lines) == 1:
        return f"{indent}/** {lines[0]} */\n"
    body = "".join(f"{indent} * {line}".rstrip() + "\n" for line in lines)
    return f"{indent}/**\n{body}{indent} */\n"


if __name__ == "__main__":
    TARGET.write_text(typescript(), encoding="utf-8")
