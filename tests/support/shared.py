"""The reference corpus, which is not in the repository. Only its own tests may skip without it."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"


def needs_shared(test):
    return pytest.mark.corpus(pytest.mark.skipif(not CORPUS.is_dir(), reason="../shared is not here")(test))


def read(path):
    return json.loads(path.read_bytes())


def pairs():
    for path in sorted(CORPUS.glob("pairs/*.prompt.json")):
        name = path.name.removesuffix(".prompt.json")
        yield name, read(path), read(path.with_name(f"{name}.workflow.json"))
