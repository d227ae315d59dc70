"""The things that a node can take an input's text for."""

from enum import Enum, auto


class Role(Enum):
    HARMLESS = auto()  # known to be used for nothing outside
    PROSE = auto()  # named like a prompt or a caption
    UNKNOWN = auto()  # only its value can tell
    CODE = auto()
    FORMULA = auto()  # evaluated as code, though meant for arithmetic
    ADDRESS = auto()
    READ_PATH = auto()  # joined to one of ComfyUI's folders, unchecked
    WRITE_PATH = auto()
    READ_ANYWHERE = auto()  # opened as it is, so a relative path starts where ComfyUI's program is
    WRITE_ANYWHERE = auto()
    INPUT_NAME = auto()  # of a file in ComfyUI's folders, and never fetched
    OUTPUT_NAME = auto()  # ComfyUI refuses one that leaves the output folder
    PICTURE_OR_PATH = auto()  # meant for a picture, but a text is opened as a file
