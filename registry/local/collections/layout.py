"""Tells which files of a collection are apps, and which are their examples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from ...media import recordings
from ..packing.ids import file_title
from ..store.folder import PROMPT
from .index import IndexEntry, read_index
from .record import RECORD

_MEDIA = {".png", ".jpg", ".jpeg", ".webp", ".gif", *chain(*recordings.SUFFIXES.values())}
_NUMBERED = re.compile(r"(.+)-([0-9]{1,2})")
_INDEX_FILE = re.compile(r"index([._].+)?\.json")


@dataclass(frozen=True)
class Member:
    """A member is one app of a collection."""

    path: str  # from the collection's folder, without its ending
    sources: list[Path]  # none if the index names a file that is not there
    examples: list[Path]
    template: IndexEntry | None = None


def find(folder: Path, inputs: Path | None = None) -> list[Member]:
    """Return a collection's members. The most used come last, so that they lead a new registry's lists.

    The folder of its `inputs` has none, though a picture there may hold the workflow that made it.
    """
    index = read_index(folder)
    members = {member.path: member for member in _members_in(folder, folder, index, inputs)}
    for name, template in (index or {}).items():
        member = members.get(name, Member(name, [], []))
        members[name] = replace(member, template=template)
    return sorted(members.values(), key=lambda member: (member.template.usage if member.template else 0, member.path))


def _members_in(root: Path, folder: Path, index: dict[str, IndexEntry] | None, inputs: Path | None) -> Iterator[Member]:
    sources: dict[str, list[Path]] = defaultdict(list)
    media = []
    for path in sorted(folder.iterdir()):
        if path.name == RECORD or path.name.startswith((".", "__MACOSX")):
            continue
        if inputs and path.is_dir() and path.samefile(inputs):
            continue
        if (path / PROMPT).is_file():
            sources[path.name].append(path)
        elif path.is_dir() and not path.is_symlink():
            yield from _members_in(root, path, index, inputs)
        elif path.suffix.lower() in _MEDIA:
            media.append(path)
        elif path.suffix.lower() == ".json" and (index is None or not _INDEX_FILE.fullmatch(path.name)):
            is_in_index = path.relative_to(root).with_suffix("").as_posix() in (index or {})
            title = path.stem if is_in_index else file_title(path.name)
            sources[title].append(path)

    workflow_titles = set(sources)
    examples: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(media, key=lambda path: (len(path.stem), path.name)):
        title = path.stem
        numbered = _NUMBERED.fullmatch(title)
        if numbered and title not in sources and numbered[1] in workflow_titles:
            title = numbered[1]
        if title not in sources and index is not None:  # an indexed collection's other pictures are logos and inputs
            continue
        sources.setdefault(title, [path])
        examples[title].append(path)
    for title, paths in sources.items():
        yield Member((folder / title).relative_to(root).as_posix(), paths, examples[title])
