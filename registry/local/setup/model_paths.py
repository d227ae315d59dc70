"""Where a model may be put. Its name and folder are a stranger's words."""

from pathlib import Path, PurePosixPath

from ...bundle.dependencies.model_files import MODEL_SUFFIX
from ...bundle.dependencies.requirements import with_slashes
from ...bundle.errors import InvalidApp
from ...comfyui.folders import NOT_MODELS, Folders
from ...disk import safe_name


def place_for(places: Folders, folder: str, name: str) -> str:
    """A path on ComfyUI's machine, or else `InvalidApp`."""
    parts = with_slashes(name).split("/")
    if any(part != safe_name(part) or part.startswith(".") for part in parts) or len(parts) > 8:
        raise InvalidApp("its name is not a plain path inside its folder")
    if not MODEL_SUFFIX.search(name):
        raise InvalidApp("its ending is not a model's")
    roots = list(map(with_slashes, places.paths[folder]))
    # ComfyUI lists the old name of this folder first.
    for root in sorted(roots, key=lambda root: PurePosixPath(root).name == "unet"):
        if not _is_forbidden(places, path := "/".join([root.rstrip("/"), *parts])):
            return path
    raise InvalidApp(f"the folder {folder} lies in custom_nodes or configs, where nothing is put")


def _is_forbidden(places: Folders, path: str) -> bool:
    def real(given: str) -> PurePosixPath:
        return PurePosixPath(Path(given).resolve().as_posix() if places.is_here else with_slashes(given))

    closed = [real(root) for name in NOT_MODELS for root in places.paths.get(name, ())]
    return "custom_nodes" in with_slashes(path).lower().split("/") or any(map(real(path).is_relative_to, closed))
