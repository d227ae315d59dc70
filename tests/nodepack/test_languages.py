import ast
import json
import re

import pytest

from registry import pack_files
from tests.support.shared import ROOT

WEB = "comfy_apps/nodepack/web/"


@pytest.mark.parametrize("language", ["ru", "zh"])
def test_the_pack_has_each_of_the_tabs_texts_with_the_same_blanks(language):
    files = {name: data.decode() for name, data in pack_files.files().items() if name.startswith(WEB)}
    source = "".join(text for name, text in files.items() if name.endswith(".js"))
    catalogue = json.loads(files[f"{WEB}locales/{language}.json"])
    assert "language model" in catalogue.pop("//")
    assert catalogue.keys() == set(re.findall(r'\bt\(\s*"([^"]+)"', source))
    for english, translated in catalogue.items():
        assert sorted(re.findall(r"{\w+}", english)) == sorted(re.findall(r"{\w+}", translated)), english


def test_each_message_that_the_tab_rewords_is_one_that_python_makes():
    made = set()
    for path in (ROOT / "registry").rglob("*.py"):
        for part in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(part, ast.JoinedStr):
                made.add("".join(piece.value if isinstance(piece, ast.Constant) else "{}" for piece in part.values))
            elif isinstance(part, ast.Constant):
                made.add(part.value)
    table = (ROOT / "registry/nodepack/web/messages.js").read_text("utf-8")
    entries = re.findall(r"""^  \[\s*(["'])(.+?)\1,\s""", table, re.MULTILINE)
    known = [re.sub(r"{\w+}", "{}", text) for _, text in entries]
    assert len(known) == table.count("\n  [")
    assert [text for text in known if text not in made] == []
