"""Which files of a collection are apps, and which are their examples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from ...media import recordings
from ..packing.ids import file_title
from ..store.folder import PROMPT
from .index import Template, read_index
from .record import RECORD

_MEDIA = {".png", ".jpg", ".jpeg", ".webp", ".gif", *chain(*recordings.SUFFIXES.values())}
_NUMBERED = re.compile(r"(.+)-([0-9]{1,2})")
_OF_THE_INDEX = re.compile(r"index([._].+)?\.json")


@dataclass(frozen=True)
class Member:
    path: str  # from the collection's folder, without its ending
    sources: list[Path]  # none if the index names a file that is not there
    examples: list[Path]
    template: Template | None = None


def find(folder: Path) -> list[Member]:
    """The most used come last, so that they lead a new registry's lists."""
    index = read_index(folder)
    members = {member.path: member for member in _members(folder, folder, index)}
    for name, template in (index or {}).items():
        members[name] = replace(members.get(name, Member(name, [], [])), template=template)
    return sorted(members.values(), key=lambda member: (member.template.usage if member.template else 0, member.path))


def _members(root: Path, folder: Path, index: dict[str, Template] | None) -> Iterator[Member]:
    has_index = index is not None
    sources, media = defaultdict[str, list[Path]](list), set[Path]()
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))):
        if path.name == RECORD:
            continue
        if (path / PROMPT).is_file():
            sources[path.name].append(path)
        elif path.is_dir() and not path.is_symlink():
            yield from _members(root, path, index)
        elif path.suffix.lower() == ".json" and not (has_index and _OF_THE_INDEX.fullmatch(path.name)):
            is_listed = path.relative_to(root).with_suffix("").as_posix() in (index or {})
            sources[path.stem if is_listed else file_title(path.name)].append(path)
        elif path.suffix.lower() in _MEDIA:
            media.add(path)
    examples = defaultdict[str, list[Path]](list)
    for path in sorted(media, key=lambda path: (len(path.stem), path.name)):
        numbered = _NUMBERED.fullmatch(path.stem)
        is_beside = numbered and path.stem not in sources and any(s not in media for s in sources.get(numbered[1], []))
        title = numbered[1] if numbered and is_beside else path.stem
        if title in sources or not has_index:  # an indexed collection's other pictures are logos and inputs
            sources.setdefault(title, [path])
            examples[title].append(path)
    for title, paths in sources.items():
        yield Member((folder / title).relative_to(root).as_posix(), paths, examples[title])
