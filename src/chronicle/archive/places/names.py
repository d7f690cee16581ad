"""Names that tell projects apart: `work/shop` and `home/shop`, where both would be called `shop`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from chronicle.model import Folder
from chronicle.paths import basename

VisibleProjects = Callable[[Sequence[Folder]], set[str]]
"""Of these folders' projects, those in which the viewer may see a conversation."""


def with_distinct_names(folders: Sequence[Folder], visible: VisibleProjects) -> list[Folder]:
    """A project that the viewer can't see lengthens no name, since that would reveal it."""
    namesakes = defaultdict(set)
    for folder in folders:
        namesakes[basename(folder.project).casefold()].add(folder.project)
    groups = [group for group in namesakes.values() if len(group) > 1]
    if not groups:
        return list(folders)
    clashing = set.union(*groups)
    shown = visible([folder for folder in folders if folder.project in clashing])
    names = {project: name for group in groups for project, name in distinct_names(group & shown).items()}
    return [replace(each, long_name=names[each.project]) if each.project in names else each for each in folders]


def distinct_names(projects: Collection[str]) -> dict[str, str]:
    """The shortest end of each path or remote that no other one has. Case counts only if nothing else differs."""
    if len(projects) < 2:
        return {}
    parts = {project: project.strip("/").split("/") for project in projects}
    names: dict[str, str] = {}
    for fold in (str.casefold, str):
        for length in range(1, max(map(len, parts.values())) + 1):
            endings = {project: "/".join(each[-length:]) for project, each in parts.items()}
            uses = Counter(map(fold, endings.values()))
            names = {project: ending for project, ending in endings.items() if uses[fold(ending)] == 1} | names
    return {project: names.get(project, project) for project in projects}
