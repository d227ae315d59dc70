"""Tells which app a source is, when nothing in it says so."""

import hashlib
import re
import unicodedata
import uuid

from ...bundle import fields
from ...bundle.jsonio import Json
from ...bundle.limits import MAX_NAME

# Never to change: a derived id is how publishing again finds the same app.
_ID_NAMESPACE = uuid.UUID("6f1c1a52-3b0e-4d0b-9a53-0c6a7e5d8f21")


def derived_id(key: str, creator_name: str, app_name: str) -> str:
    """Return the id of an app that has none. The key is part of it, since anyone can call themselves anything."""
    names = [fields.caseless(fields.line(text, "the name", MAX_NAME)) for text in (creator_name, app_name)]
    return str(uuid.uuid5(_ID_NAMESPACE, "\n".join([hashlib.sha256(key.encode()).hexdigest(), *names])))


def id_of_path(key: str, path: str) -> str:
    """Return the id that a file has in a collection that was published without a record."""
    spelt = unicodedata.normalize("NFC", path).encode(errors="replace").decode()
    return str(uuid.uuid5(_ID_NAMESPACE, "\0".join([hashlib.sha256(key.encode()).hexdigest(), spelt])))


def file_title(file_name: str) -> str:
    # Ids are derived from it, so "clip.mp4.json" must stay "clip.mp4".
    endings = r"((\.(app|api|prompt|workflow|json|png|webp|jpe?g))+|\.(mp4|mov|webm|mkv|latent|flac|mp3|opus|ogg))$"
    return re.sub(endings, "", file_name, flags=re.IGNORECASE) or "App"


def are_related(one: Json, other: Json) -> bool:
    """Return whether one prompt could be an edit of the other: most of their nodes have the same id and class."""
    return mostly_alike(_ids_and_classes(one), _ids_and_classes(other))


def _ids_and_classes(prompt: Json) -> set[str]:
    return {f"{node_id}:{node['class_type']}" for node_id, node in prompt.items()}


def mostly_alike(first: set[str], second: set[str]) -> bool:
    average_size = (len(first) + len(second)) / 2
    return len(first & second) > average_size / 2
