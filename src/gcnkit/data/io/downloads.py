"""Named data sets, downloaded once to a cache."""

import logging
import os
import tempfile
import zipfile
import zlib
from pathlib import Path

from gcnkit.data.limits import UNPACKED_BYTES
from gcnkit.errors import GcnkitError

log = logging.getLogger(__name__)

PLANETOID = "cora", "citeseer", "pubmed"
PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
CHECKSUMS = Path(__file__).with_name("planetoid.sha256")
OGB = {"ogbn-arxiv": "arxiv", "ogbn-products": "products"}  # The zip file's name, and its folder's.
OGB_URL = "https://snap.stanford.edu/ogb/data/nodeproppred"
NAMES = (*PLANETOID, *OGB)


def download(name: str) -> Path:
    """The data set's folder in the cache. It appears there only once it is whole."""
    import pooch  # Imported late, as it brings an HTTP client that most runs don't need.

    cache = Path(os.environ.get("GCNKIT_CACHE") or pooch.os_cache("gcnkit"))
    folder = cache / name
    if folder.is_dir():
        return folder
    url = (os.environ.get("GCNKIT_MIRROR") or (OGB_URL if name in OGB else PLANETOID_URL)).rstrip(
        "/"
    )
    log.info(f"Downloading {name} from {url} to {folder}.")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=cache) as scratch:
            fetch = _fetch_ogb if name in OGB else _fetch_planetoid
            fetch(name, url, Path(scratch)).rename(folder)
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        if not folder.is_dir():  # Otherwise another process has just fetched it.
            raise GcnkitError(
                f"{name} could not be downloaded from {url}: {error}\n"
                "Try again, set GCNKIT_MIRROR to another address, or give the path of a copy."
            ) from None
    return folder


def _fetch_planetoid(name: str, url: str, scratch: Path) -> Path:
    for line in CHECKSUMS.read_text().splitlines():
        file, sha256 = line.split()
        if file.startswith(f"ind.{name}."):
            _fetch(f"{url}/{file}", scratch / name / file, sha256)
    return scratch / name


def _fetch_ogb(name: str, url: str, scratch: Path) -> Path:
    # OGB publishes no checksums. TLS vouches for the sender, and each member's CRC for the rest.
    path = scratch / f"{OGB[name]}.zip"
    _fetch(f"{url}/{path.name}", path, None)
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > UNPACKED_BYTES:
            raise ValueError(f"it would unpack to more than {UNPACKED_BYTES >> 30} GiB")
        archive.extractall(scratch)
    return scratch / OGB[name]


def _fetch(url: str, path: Path, sha256: str | None) -> None:
    import pooch

    path.parent.mkdir(exist_ok=True)
    pooch.HTTPDownloader()(url, str(path), None)
    if sha256 is not None and pooch.file_hash(str(path)) != sha256:
        raise ValueError(f"the checksum of {path.name} is wrong")
