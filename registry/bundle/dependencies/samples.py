"""The input files that a form starts with. A bundle names them by digest in `deps.samples`, and does not hold them."""

import re
from dataclasses import dataclass

from ..jsonio import Json, objects
from ..limits import MAX_SAMPLE_BYTES, MAX_SAMPLES

DIGEST = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Sample:
    value: str  # that names it in the prompt
    sha256: str
    size: int

    def as_json(self) -> Json:
        return {"value": self.value, "sha256": self.sha256, "size": self.size}


def read_samples(deps: Json) -> list[Sample]:
    """Without junk, since `deps` is stored as it was sent."""
    return [
        Sample(value, digest, size)
        for item in objects(deps.get("samples"))[:MAX_SAMPLES]
        if isinstance(value := item.get("value"), str)
        if isinstance(digest := item.get("sha256"), str) and DIGEST.fullmatch(digest)
        if type(size := item.get("size")) is int and 0 < size <= MAX_SAMPLE_BYTES
    ]
