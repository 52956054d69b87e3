"""The arguments of a fork as they are put together: as values, as a diff to show, and as Python."""

from dataclasses import dataclass, field
from itertools import islice

from ...data.state import Change
from ...errors import EditError
from ...state import paths
from ...state.compare import differences
from ...state.paths import Path
from ...state.values.contents import MISSING
from .. import inspector
from ..answers.branches import DraftProblem
from ..answers.steps import ShownChange
from ..arguments import Target
from ..files.edits import described
from . import documents
from .file_drafts import FileEdit

_MOST_CHANGES = 50


@dataclass
class DraftedFork:
    """The arguments that some drafts give a fork, both as values and as Python."""

    options: dict[str, object] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    """Python for each of the `options`."""
    before: list[str] = field(default_factory=list)
    """Lines of Python that must come before the call."""
    changes: list[ShownChange] = field(default_factory=list)
    problems: list[DraftProblem] = field(default_factory=list)
    rewritten: list[list[str]] = field(default_factory=list)
    """The recorded parts of each message that a state edit is meant to change."""
    edits: dict[Target, dict[str, documents.Difference]] = field(default_factory=dict)
    """The edits of the state and of the input, by path."""
    _files: dict[str, FileEdit] = field(default_factory=dict)

    def set(self, name: str, value: object, code: str | None = None) -> None:
        self.options[name], self.code[name] = value, code or repr(value)

    def set_once(self, name: str, value: object, code: str | None = None) -> None:
        if name in self.options:
            raise EditError(f"{name}= is edited in two places. Discard one of the edits.")
        self.set(name, value, code)

    def edit(self, target: Target, difference: documents.Difference) -> None:
        """Adds one path to the argument `state` or `input`."""
        path = documents.path_text(difference.path)
        edits = self.edits.setdefault(target, {})
        if any(_overlap(path, other) for other in edits):
            raise EditError(f"{path} is edited in two places. Discard one of the edits.")
        edits[path] = difference
        code = ", ".join(f"{where!r}: {edit.code}" for where, edit in edits.items())
        self.set(target, {where: edit.after for where, edit in edits.items()}, "{" + code + "}")
        self.show(target, path, difference.before, difference.after)

    def edit_file(self, shown_name: str, edit: FileEdit) -> None:
        """Adds one path to the argument `files`."""
        if edit.name in self._files:
            raise EditError(f"{shown_name} is edited in two places. Discard one of the edits.")
        self._files[edit.name] = edit
        code = ", ".join(f"{name!r}: {each.code}" for name, each in self._files.items())
        self.set("files", {name: each.after for name, each in self._files.items()}, "{" + code + "}")
        self.changes += islice(described(shown_name, edit.before, edit.after), _MOST_CHANGES)

    def add_names(self, option: str, names: list[str]) -> None:
        """Adds to those that the options name. Options of the wrong type are left for the fork to refuse."""
        typed = self.options.get(option) or []
        if isinstance(typed, str):
            typed = [typed]
        if names and isinstance(typed, list):
            self.set(option, [*typed, *(name for name in names if name not in typed)])

    def show(self, target: Target, path: str, before: object, after: object) -> None:
        """Adds to the diff that the user reviews."""
        if before is MISSING:
            found = [Change(path, "added", None, after)]
        else:
            found = list(islice(differences(before, after, path), _MOST_CHANGES))
        self.changes += [inspector.shown_change(each, target) for each in found]

    def arguments(self) -> list[str]:
        return [f"{name}={code}" for name, code in self.code.items()]


def code_of_target(label: str, index: int, target: Target) -> str:
    if target == "state":
        return f"{label}.state_at({index})"
    return f"{label}[{index}].{target}"


def code_at(root: str, path: Path) -> str:
    return root + "".join(map(paths.suffix, path))


def _overlap(a: str, b: str) -> bool:
    """Whether one path is the other, or leads into it."""
    return all(x == y for x, y in zip(paths.parse(a), paths.parse(b), strict=False))
