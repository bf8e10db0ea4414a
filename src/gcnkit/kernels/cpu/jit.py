"""Compiling kernels once, and keeping them on disk."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Only fused multiply-adds are allowed: the other fast-math licences would swallow NaNs.
_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}

_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def step(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def summing_step(function: Callable[..., Any]) -> Any:
    """A `step` whose sums the compiler may regroup, so that it can vectorise them."""
    return numba.njit(**_OPTIONS | {"fastmath": {"contract", "reassoc"}})(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it where a folder is writable."""
    # Numba watches only a kernel's own file. A name that holds the digest of every kernel
    # source retires the cached code when a step in another file changes.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
