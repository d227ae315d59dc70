"""Recognises paths that leave ComfyUI's folders, addresses and code, as any system spells them."""

import re
import unicodedata

_SEPARATOR = re.compile(r"[\\/]")
_ANNOTATION = re.compile(r".\[(?:input|output|temp)\]$")  # ComfyUI drops it with the character before it
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]{1,20}://\S", re.IGNORECASE)
_DATA_FOLDERS = ("input", "output", "temp", "models")

# In any other case of letters, a name between percent signs is usually a saver's own token, such as %seed%.
_VARIABLE = (
    r"(?:\$\{|\$[A-Za-z_][\w:]*|%[A-Z_][A-Z0-9_()]{2,}%"
    r"|%(?i:(?:local)?appdata|user\w+|home\w*|program\w+|system\w+|windir|te?mp|public|allusersprofile|onedrive|cd)%)"
)
_ROOTED = re.compile(rf"[\\/~]|[A-Za-z]:|(?i:file:)|{_VARIABLE}")
_PLAINLY_ROOTED = re.compile(
    r"/+[^\s/*]+/|/(?:etc|tmp|home|root|usr|var|opt|mnt|srv|Users|workspace)$|/[\w.-]+\.[A-Za-z]+$"
    r"|[A-Za-z]:[\\/]|\\\\[\w.?$@-]+[\\/]|\\\w{2,}\\\w{2}|~\w*[\\/]|(?i:file:)[\\/]"
    rf"|{_VARIABLE}[\w:]{{0,40}}\}}?[\\/]"
)

_CODE = re.compile(
    r"^[ \t]*(?:import [a-z_][\w.]*(?: as \w+)?[ \t]*(?:[;,]|$)|from [\w.]+ import \w|#!/)"
    r"|__(?:import|builtins|subclasses|globals)__|\b(?:os\.(?:system|popen)|subprocess\.\w+|exec|eval)\(",
    re.MULTILINE,
)
_NAME = re.compile(r"[^\W\d]\w*")
_ARITHMETIC = re.compile(
    r"\w\w?|abs|a?(?:cos|sin|tan)|ceil|exp|floor|len|log(?:10)?|math|max|min|pow|round|sqrt|sum"
    r"|bool|float|int|str|and|else|not|True|False"
)

_TOKEN = re.compile(r"%([^%]+)%")
_PLAIN_CHOICES = re.compile(r"[ {|}a-zA-Z0-9-]*(?:\.[a-zA-Z0-9]+)?")


def lines_of(text: str) -> list[str]:
    """Return each line as a node might open it: without the spaces and quotes around it, or an annotation."""
    return [_ANNOTATION.sub("", line.strip().strip("\"'").strip()) for line in text.splitlines()]


def is_url(line: str) -> bool:
    return bool(_URL.match(line))


def leaves_folder(path: str) -> bool:
    """Return whether a path can lead out of the folder that it is joined to, or to the folder of ComfyUI's packs."""
    if _ROOTED.match(path):
        return True
    return any(_climbs(part) or part.lower() == "custom_nodes" for part in _SEPARATOR.split(path))


def _climbs(part: str) -> bool:
    return part.startswith("..") and not part.strip(". ")  # Windows drops dots and spaces at a name's end


def is_plainly_outside(line: str) -> bool:
    """Return whether a text that may be anything looks like a path that leaves its folder."""
    if _PLAINLY_ROOTED.match(line):
        return True
    parts = _SEPARATOR.split(line)
    return ".." in parts or (len(parts) > 1 and "custom_nodes" in parts)


def is_in_data_folder(path: str) -> bool:
    """Return whether a path that starts where ComfyUI's program is stays among its inputs, outputs and models."""
    if leaves_folder(path):
        return False
    parts = [part for part in _SEPARATOR.split(path) if part not in ("", ".")]
    if parts[:1] == ["ComfyUI"]:  # the portable build starts one folder higher
        parts = parts[1:]
    return bool(parts) and parts[0] in _DATA_FOLDERS


def looks_like_code(text: str) -> bool:
    return bool(_CODE.search(text))


def is_more_than_arithmetic(formula: str) -> bool:
    """Return whether a formula could call or look up something other than a mathematical function."""
    formula = unicodedata.normalize("NFKC", formula)  # as Python reads names
    if "(" not in formula and "__" not in formula:
        return False
    return not all(map(_ARITHMETIC.fullmatch, _NAME.findall(formula)))


def has_choices_or_comments(text: str) -> bool:
    """Return whether a run would change a dynamic text."""
    return any(mark in text for mark in ("{", "//", "/*"))


def has_only_plain_choices(text: str) -> bool:
    """Return whether every expansion is a plain file name. Expanding only drops characters."""
    return bool(_PLAIN_CHOICES.fullmatch(text))


def tokens_could_leave_folder(file_name: str) -> bool:
    """Return whether a file name could leave its folder once a run has filled in its `%tokens%`.

    A `%Node.widget%` brings no separator, but it can be nothing, dots or a drive's letter.
    """
    return any(leaves_folder(_filled(file_name, value)) for value in ("", ".", "..", "C"))


def _filled(file_name: str, value: str) -> str:
    def fill(token: re.Match[str]) -> str:
        name = token[1]
        if name.count(".") == 1:
            return value
        if name.startswith("date:"):
            return name.removeprefix("date:")
        return token[0]

    return _TOKEN.sub(fill, file_name)
