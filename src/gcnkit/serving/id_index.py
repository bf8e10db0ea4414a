"""Finding the few stored ids that a request mentions, without a look at all the others."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa


class IdIndex:
    def __init__(self, ids: pa.ChunkedArray) -> None:
        hashes = np.fromiter(map(_hash_loosely, ids.to_pylist()), np.int64, len(ids))
        self._order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[self._order]

    def find_alike(self, values: Iterable[object]) -> np.ndarray:
        """The rising positions of every id that one of these could mean, and perhaps of others."""
        wanted = np.array(sorted(set(map(_hash_loosely, values))), np.int64)
        spans = zip(
            *(self._hashes.searchsorted(wanted, side) for side in ("left", "right")), strict=True
        )
        return np.sort(np.concatenate([self._order[:0], *(self._order[a:b] for a, b in spans)]))


def _hash_loosely(value: object) -> int:
    """Alike for all spellings of an id: 7.0 and 7, '@ann and @ann, and user:7 and 7."""
    text = str(value).rpartition(":")[2].strip().lstrip("'").lower()
    if text[-1:].isdigit():
        with suppress(ValueError):
            return hash(float(text))
    return hash(text)
