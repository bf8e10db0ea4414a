"""Each of these compiles the kernels afresh, in a process of its own."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gcnkit
from gcnkit.kernels.cpu.codegen.vectors import LANES, MULTIPLIES_PAIRS

ROOT = Path(__file__).parents[2]
PROBE = """
import gcnkit
from gcnkit.kernels.cpu.graph.sorting import _sort_entries as kernel
assert gcnkit.Adjacency.from_edges([0], [1], weight=[2.0]).num_edges == 1
print(sum(kernel.stats.cache_hits.values()))
"""


def python(*arguments, **environment):
    command, merged = [sys.executable, *arguments], os.environ | environment
    done = subprocess.run(command, env=merged, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(gcnkit.__file__).parent, tmp_path / "gcnkit", ignore=ignore)


def test_kernels_are_cached_until_any_of_their_sources_changes(package_copy):
    path = str(package_copy.parent)
    assert [python("-c", PROBE, PYTHONPATH=path) for _ in range(2)] == ["0", "1"]
    source = package_copy / "kernels/cpu/conv/tiles.py"
    source.write_bytes(source.read_bytes() + b"# changed\n")
    assert python("-c", PROBE, PYTHONPATH=path) == "0"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep the cache elsewhere")
def test_kernels_run_where_no_cache_can_be_written(package_copy):
    blocked = package_copy / "kernels/cpu/graph/__pycache__"
    blocked.touch()  # A file in the folder's place stops even the superuser.
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    for _ in range(2):  # The second would find a cache.
        assert python("-c", PROBE, PYTHONPATH=str(package_copy.parent), **places) == "0"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")
@pytest.mark.parametrize(
    ("lanes", "cpu", "features"),
    [(8, "haswell", "+sse2,+avx,+avx2,+fma"), (4, "x86-64", "+sse2"), (4, "x86-64", "")],
    ids=["AVX2", "SSE2", "the blocks of ARM"],
)
def test_kernels_are_right_with_shorter_vectors(lanes, cpu, features, tmp_path):
    if lanes >= LANES:
        pytest.skip("this CPU's own vectors are no longer")
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    arguments = "-m", "pytest", "-n0", "tests/ops/test_conv.py", "-k", "every_width or sparse"
    assert " passed" in python(*arguments, NUMBA_CACHE_DIR=str(tmp_path), **settings)


@pytest.mark.parametrize(
    ("is_native", "file", "chosen"),
    [
        (LANES == 16, "test_conv.py", "every_width or sparse"),
        (MULTIPLIES_PAIRS, "test_bfloat16.py", "pairs and not each_job"),
    ],
    ids=["the blocks of AVX-512", "pairs of bfloat16"],
)
def test_kernels_are_right_with_longer_vectors(is_native, file, chosen, tmp_path):
    if is_native:
        pytest.skip("this CPU runs them in the other tests")
    arguments = "-m", "pytest", "-n0", "-p", "long_vectors", f"tests/ops/{file}", "-k", chosen
    assert " passed" in python(*arguments, NUMBA_CACHE_DIR=str(tmp_path))


WITHOUT_JIT = """
import numpy as np, gcnkit
from gcnkit.training.search import choice
choice.features_only = lambda *arguments: None
rng = np.random.default_rng(0)
np.savez(PATH, x=rng.random((30, 4)), y=np.arange(30) % 2, edges=rng.integers(30, size=(2, 60)))
model = gcnkit.fit(gcnkit.read(PATH), "arxiv", hidden=8, epochs=2, device="cpu")
print(*(epoch["loss"] for epoch in model.metrics["history"]))
"""


def test_training_without_the_compiler_gives_the_same_losses(tmp_path):
    program = f"PATH = {str(tmp_path / 'graph.npz')!r}{WITHOUT_JIT}"
    plain, compiled = (python("-c", program, NUMBA_DISABLE_JIT=flag).split() for flag in "10")
    assert list(map(float, plain)) == pytest.approx(list(map(float, compiled)), abs=1e-4)
