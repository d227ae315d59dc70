import stat
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.disk import safe_name
from registry.local.store import atomic_dir

PARTS = ["con", "NUL", "com¹", "CONIN$", ".", " ", ":", "/", "\\", "\n", "\0", "\ud800", "猫" * 70, "a" * 179, ".png"]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=6).map("".join))
def test_any_name_becomes_one_that_every_system_allows(given):
    name = safe_name(given)
    assert 0 < len(name.encode()) <= 245  # which leaves room for a number
    assert not PureWindowsPath(name).is_reserved() and name == name.strip(". ")
    assert not any(character in '<>:"/\\|?*' or character < " " for character in name)
    assert safe_name(name) == name


@pytest.mark.parametrize("name", ["кот 1.png", "console.log", "v1.5-pruned.fp16.safetensors"])
def test_a_safe_name_is_unchanged(name):
    assert safe_name(name) == name


def test_a_folder_is_drafted_with_ordinary_rights(tmp_path, monkeypatch):
    """On Windows it inherits them from where it was made, and keeps them when it moves."""
    (ordinary := tmp_path / "ordinary").mkdir()
    rename, modes = Path.rename, []

    def noting(path, target):
        modes.extend(stat.S_IMODE(folder.stat().st_mode) for folder in (path, path.parent))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", noting)
    atomic_dir.put_folder(tmp_path / "pack", {"file": b""})
    assert set(modes) == {stat.S_IMODE(ordinary.stat().st_mode)}
