"""No fault in the cache on disk costs more than compiling again."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from gcnkit.kernels.cpu.codegen.jit import kernel


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def count_hits():
    """Run a kernel as a new process would."""

    def triple(x):
        return 3 * x

    compiled = kernel(triple)
    assert compiled(14) == 42
    return sum(compiled.stats.cache_hits.values())


DAMAGES = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: content[:200] + bytes(len(content[200:900])) + content[900:],
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced(tmp_path, files, damage):
    count_hits()
    (path,) = tmp_path.rglob(files)
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    assert [count_hits(), count_hits()] == [0, 1]


def test_a_full_disk_stops_no_kernel(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert [count_hits(), count_hits()] == [0, 0]
