"""Looks up the app that a draft is based on, so that its creator sees the licence before publishing."""

from dataclasses import dataclass

from ...bundle.model import CheckedApp
from ...client import RegistryClient, RegistryError


@dataclass(frozen=True)
class Original:
    """An Original is a listed app that another was made from. An NSFW one goes without its slug."""

    slug: str | None
    version: int
    license: str | None

    def describe(self) -> str:
        title = f"{self.slug}@{self.version}" if self.slug else "an NSFW app"
        if self.license:
            return f"It is based on {title}, whose licence is: {self.license}"
        return f"It is based on {title}, which states no licence."


async def find(client: RegistryClient, app: CheckedApp) -> Original | None:
    """Return the app's original, or None if it claims none or the registry does not list that."""
    credit = app.manifest.based_on
    if credit is None:
        return None
    try:
        card = await client.get(credit.id)
    except RegistryError as error:
        if error.status != 404:
            raise
        return None
    slug = None if card.nsfw else card.slug
    return Original(slug, credit.version, card.license)
