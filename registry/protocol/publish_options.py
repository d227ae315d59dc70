"""The one set of options that every front end gives to a publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..bundle.jsonio import Json
from ..bundle.translations import Translations


@dataclass(frozen=True, kw_only=True)
class PublishOptions:
    """These are what a creator says about one publish. Whatever is None stays as it is in an update."""

    # The app itself. Packing uses these too.
    app_id: str | None = None
    creator_name: str | None = None
    name: str | None = None
    description: str | None = None
    translations: Translations | None = None
    thumbnail: bytes | None = None
    hide_workflow: bool | None = None
    reset_form: bool = False

    # Its listing, which goes beside the bundle.
    tags: Sequence[str] | None = None
    tasks: Sequence[str] | None = None  # none at all leaves them to the registry
    license: str | None = None
    changelog: str | None = None
    nsfw: bool | None = None

    # Its dependencies.
    models: Mapping[str, str | None] = field(default_factory=dict)  # links by name, of which an empty one withdraws
    with_samples: bool | None = None
    inputs_folder: Path | None = None  # whose files go along as samples, as far as the app names them
    vram_gb: float | None = None  # 0 withdraws what was stated
    download_size: int | None = None

    def listing(self) -> Json:
        """Return what is said of the listing, under the keys of a request's `app`."""
        said = {
            "tags": None if self.tags is None else list(self.tags),
            "tasks": None if self.tasks is None else list(self.tasks),
            "license": self.license,
            "changelog": self.changelog,
            "nsfw": self.nsfw,
        }
        return {key: value for key, value in said.items() if value is not None}
