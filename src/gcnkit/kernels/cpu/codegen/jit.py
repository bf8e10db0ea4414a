"""Compiling kernels once, and keeping them on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from gcnkit.kernels.cpu.codegen.caching import KernelCache

# With NUMBA_DISABLE_JIT=1, the kernels that need no vector code run as Python. `ops.dispatch` gives
# the work of the others to PyTorch's own operators.
IS_ENABLED = not numba.config.DISABLE_JIT

# Only fused multiply-adds are allowed: the other fast-math licences would swallow NaNs.
_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}

_FOLDER = Path(__file__).parents[1]
_SOURCES = [*sorted(_FOLDER.rglob("*.py")), _FOLDER.parent / "activation.py"]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def summing_step(function: Callable[..., Any]) -> Any:
    """A `step` whose sums the compiler may regroup, so that it can vectorise them."""
    return numba.njit(**_OPTIONS | {"fastmath": {"contract", "reassoc"}})(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it where a folder is writable."""
    if not IS_ENABLED:
        return np.errstate(over="ignore")(function)  # Hashes overflow on purpose.
    # Numba watches only a kernel's own file. A name that holds the digest of every kernel
    # source retires the cached code when a step in another file changes.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):
        compiled._cache = KernelCache(function)  # As `enable_caching` does with Numba's own.
    return compiled
