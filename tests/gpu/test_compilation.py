import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")

from gcnkit.kernels.cuda import dense, sparse


def test_every_kernel_compiles_for_sm_80_and_sm_90_without_atomics(tmp_path):
    command = [sys.executable, Path(__file__).with_name("compile_ahead.py"), "80", "90"]
    settings = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert done.returncode == 0, done.stderr
    built = [json.loads(line) for line in done.stdout.splitlines()]
    kernels = [
        name
        for module in (dense, sparse)
        for name, value in vars(module).items()
        if hasattr(value, "fn") and value.fn.__module__ == module.__name__ and name[0] != "_"
    ]
    assert len(kernels) == 7
    assert {(b["kernel"], b["sm"]) for b in built} == {(k, sm) for k in kernels for sm in (80, 90)}
    # 64 KiB of shared memory is what the smallest current GPUs allow a program.
    assert all(b["bytes"] and b["shared"] <= 2**16 and not b["atomics"] for b in built)
