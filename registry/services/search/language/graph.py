"""This module says which tasks an app's graph can do, by its nodes and by the media that it takes and makes."""

import re
from dataclasses import dataclass
from typing import Self

from ....bundle.media_kinds import medium_loaded
from ....protocol.app_info import VersionDetail
from . import vocabulary

_SOURCES = ("video", "audio", "image", "3d")  # of several, the first says what an app starts from
_LOADS = re.compile("Load(?!er)|(Image|Video|Audio)Loader")  # as a pack's LoadImageFromUrl does


@dataclass(frozen=True)
class Graph:
    classes: list[str]
    takes: set[str]  # media besides text
    makes: set[str]  # empty if that is not known

    @classmethod
    def of(cls, detail: VersionDetail) -> Self:
        form = detail.form
        classes = detail.requirements["node_classes"] if detail.requirements else []
        takes = {item.takes for item in form.inputs} | set(map(medium_loaded, classes))
        for name in filter(_LOADS.search, classes):
            takes.update(medium for medium in _SOURCES if medium in name.lower())
        makes = {output.makes for output in form.outputs}
        # Text beside other media is a note, such as the prompt that was used.
        return cls(classes, {medium for medium in _SOURCES if medium in takes}, makes - {"text"} or makes)

    def fits(self, name: str) -> bool:
        """Say whether the graph takes and makes what a task does. One whose outputs are not known fits any."""
        if not self.makes:
            return True
        task = vocabulary.tasks()[name]
        if task.takes:
            return self.makes_fit(name) and bool(task.takes & self.takes)
        return self.makes_fit(name) and not (task.starts_from_text and self.takes)

    def makes_fit(self, name: str) -> bool:
        needed = vocabulary.tasks()[name].makes
        return not needed or not self.makes or bool(needed & self.makes)

    def tasks_by_nodes(self) -> list[str]:
        tasks = vocabulary.tasks().values()
        shown = [task.name for task in tasks if task.nodes and any(map(task.nodes.search, self.classes))]
        return list(filter(self.fits, shown))

    def tasks_by_media(self) -> list[str]:
        """Return the tasks that go from just the graph's source to what it makes."""
        source = [medium for medium in _SOURCES if medium in self.takes][:1]
        tasks = [task for task in vocabulary.tasks().values() if task.is_general]
        return [task.name for task in tasks if task.takes == set(source) and task.makes & self.makes]
