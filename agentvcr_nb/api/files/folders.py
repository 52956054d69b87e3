"""The tree of files just before a step, one page of one folder at a time."""

from ...workspace import git
from ..answers.steps import FolderEntry, FolderPage
from ..run_files import TOP, RunFiles, Snapshot

PAGE = 100


def folder(files: RunFiles, index: int, path: str, start: int) -> FolderPage:
    snapshot, name = files.before(index), files.name_at(index, path)

    def order(each: str) -> tuple[bool, bool, str, str]:
        return git.folder_of(each) == each, snapshot.tree[each].kind != "folder", each.lower(), each

    return _page(files, snapshot, sorted(snapshot.children.get(name, []), key=order), start, name)


def matching(files: RunFiles, index: int, text: str, start: int) -> FolderPage:
    """Git's own files are not sought."""
    snapshot, sought = files.before(index), text.lower()
    names = [
        name
        for name, item in snapshot.tree.items()
        if item.kind != "folder" and sought in name.lower() and not git.folder_of(name)
    ]
    return _page(files, snapshot, sorted(names), start, TOP)


def _page(files: RunFiles, snapshot: Snapshot, names: list[str], start: int, within: str) -> FolderPage:
    entries = []
    for name in names[start : start + PAGE]:
        item, path = snapshot.tree[name], files.shown_name(name)
        entries.append(
            FolderEntry(
                path=path,
                name=path if within == TOP else path.rpartition("/")[2],
                kind=item.kind,
                size=len(snapshot.children.get(name, [])) if item.kind == "folder" else item.size,
                is_git=git.folder_of(name) == name,
            )
        )
    return FolderPage(total=len(names), entries=entries)
