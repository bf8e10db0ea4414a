import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import gcnkit
from gcnkit.data.example import example_tables
from gcnkit.kernels import launch
from gcnkit.kernels.cpu.conv import calls
from gcnkit.nn.conv import steps

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers have a core each.
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def real_data():
    folder = os.environ.get("GCNKIT_TEST_DATA")
    if not folder:
        pytest.skip("GCNKIT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def many_chunks(monkeypatch):
    """Cut even a small job into ranges, and run them on several threads."""
    monkeypatch.setattr(launch, "CHUNK_WORK", 50)
    monkeypatch.setattr(calls, "CHUNK_ROWS", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)


@pytest.fixture(params=["small", "large"])
def both_sizes(request, monkeypatch):
    """Send the layers down the path for small inputs, and then down that for large ones."""
    for name in "FUSED_FROM", "SORTED_FROM":
        monkeypatch.setattr(steps, name, 0 if request.param == "large" else 2**60)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the current folder, which is a new one."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write_file


@pytest.fixture
def tables():
    """Node and edge frames like the example's."""
    return tuple(example_tables(2000).values())


@pytest.fixture(scope="session")
def example_model():
    nodes, edges = example_tables(2000).values()
    return gcnkit.fit(gcnkit.read(nodes, edges=edges), epochs=15)
