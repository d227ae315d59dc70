"""Tells an input's role: from what is known of its class, or else from the words in its name and its class's."""

import re
from functools import cache

from .core_classes import CORE_CLASSES
from .known_inputs import KNOWN_INPUTS, TEXT_CLASSES
from .roles import Role

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PATH = _set(
    "path paths filepath pathname file files filename filenames folder folders subfolder dir dirs dirname subdir "
    "directory directories subdirectory outdir outfile outpath savepath"
)
_PART_OF_PATH = _set("name names prefix suffix postfix extension ext delimiter pattern template list location")
_PLACE_OF_SAVER = _set("name prefix suffix extension location target to dest destination")
_ADDRESS = _set("url urls uri endpoint host hostname server webhook address ip proxy baseurl")
_LANGUAGES = _set("python py javascript js lua bash shell powershell")
_CODE = _LANGUAGES | _set("code pycode script command commands cmd cmdline exec eval executable")
_OTHER_CODES = _set("color colour hex rgb language lang country region status error zip time qr bar access invite")
_FORMULA = _set("expression expr formula equation")
_PROSE = _set(
    "text texts prompt prompts positive negative caption captions string description instruction instructions "
    "lyrics tags message query question title note notes wildcard"
)
_ANY_CONTENT = _set("text string value input source content program snippet args arguments")
_MEDIA = _set("image images mask masks frames audio video latent latents samples model clip vae conditioning pipe mesh")

_WRITING = _set("save saver saving write writer export exporter dump delete remove move copy rename")
_WRITTEN = _WRITING | _set("output out outdir outfile outpath savepath dest destination target prefix")
_READ = _set("input load read source src")
_RUNNING = _LANGUAGES | _set("exec execute executor eval evaluate terminal command subprocess")
_SPEAKING = _set("tts speech voice dialogue podcast story")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_named_like_media(name: str) -> bool:
    words = _words(name)
    return bool(words) and words[-1] in _MEDIA


class InputRoles:
    """The roles of one class's inputs."""

    def __init__(self, class_type: str) -> None:
        self._known = KNOWN_INPUTS.get(class_type, {})
        self._is_core = class_type in CORE_CLASSES
        self._only_makes_text = class_type in TEXT_CLASSES
        words = set(_words(class_type))
        self._writes = bool(words & _WRITING)
        self._runs = bool(words & _RUNNING)
        self._speaks = bool(words & _SPEAKING)
        # One long name can stand over thousands of texts.
        self.by_name = cache(self._by_name)
        self.writes_to = cache(self._writes_to)

    def of_input(self, name: str) -> Role:
        group = name.partition(".")[0]  # a growing input is named like `images.image0`
        if group in self._known:
            return self._known[group]
        if self._is_core and name == "filename_prefix":
            return Role.OUTPUT_NAME
        if self._is_core or self._only_makes_text:
            return Role.HARMLESS
        return self.by_name(name)

    def _by_name(self, name: str) -> Role:
        words = _words(name)
        if not words:
            return Role.UNKNOWN
        last = words[-1]
        if self._is_path(words):
            return self._path_role(name)
        if last in _ADDRESS or words[-2:] == ["api", "base"]:
            return Role.ADDRESS
        if self._is_code(words):
            return Role.CODE
        if last in _FORMULA:
            return Role.FORMULA
        long_words = [word for word in words if len(word) > 2]  # `text_a` is a text, and `text_source` is not
        if long_words and long_words[-1] in _PROSE:
            return Role.PROSE
        return Role.UNKNOWN

    def _writes_to(self, name: str) -> bool:
        """Return whether a path in this input is more likely written than read."""
        words = _words(name)
        if _WRITTEN.intersection(words):
            return True
        return self._writes and not _READ.intersection(words)

    def _path_role(self, name: str) -> Role:
        return Role.WRITE_PATH if self.writes_to(name) else Role.READ_PATH

    def _is_path(self, words: list[str]) -> bool:
        if words[-1] in _PATH or words[0] == "path":
            return True
        if words[-1] in _PART_OF_PATH and _PATH.intersection(words):
            return True
        if words[-1] in _PLACE_OF_SAVER and words[0] in ("save", "output"):
            return True
        return self._writes and len(words) == 1 and words[0] in _PLACE_OF_SAVER

    def _is_code(self, words: list[str]) -> bool:
        last = words[-1]
        if _LANGUAGES.intersection(words) and last in _CODE | _FORMULA | _ANY_CONTENT:
            return True
        if self._runs and last in _CODE | _ANY_CONTENT:
            return True
        if last == "script" and self._speaks:
            return False
        return last in _CODE and not _OTHER_CODES.intersection(words)
