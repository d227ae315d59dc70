"""Downloads one model as `setup` does. It is a process of its own, so that its time and memory can be measured."""

import asyncio
import sys
from pathlib import Path

import registry.cli.setup  # noqa: F401  (the command's imports count too)
from registry.local.setup import download, sites


def main() -> None:
    url, target, digest = sys.argv[1:]
    link = sites.allowed_link(url)
    assert link, url
    model = download.ModelDownload(link, Path(target), digest, size=None)
    asyncio.run(download.download(model, lambda *_: None))


if __name__ == "__main__":
    main()
