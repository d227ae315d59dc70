import json
import re

import pytest

from registry import pack_files

WEB = "comfy_apps/nodepack/web/"


@pytest.mark.parametrize("language", ["ru", "zh"])
def test_the_pack_has_each_of_the_tabs_texts_with_the_same_blanks(language):
    files = {name: data.decode() for name, data in pack_files.files().items() if name.startswith(WEB)}
    source = "".join(text for name, text in files.items() if name.endswith(".js"))
    catalogue = json.loads(files[f"{WEB}locales/{language}.json"])
    assert "language model" in catalogue.pop("//")
    assert catalogue.keys() == set(re.findall(r'\bt\("([^"]+)"', source))
    for english, translated in catalogue.items():
        assert sorted(re.findall(r"{\w+}", english)) == sorted(re.findall(r"{\w+}", translated)), english
