"""Numba's cache on disk, made so that no fault in it costs more than compiling again."""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _Checksummed(CompileResultCacheImpl):
    """LLVM would run damaged machine code, or end the process on reading it."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = dumps(super().reduce(compiled))
        return hashlib.sha256(content).digest(), content

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, content = stored
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(context, pickle.loads(content))


class KernelCache(FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        """The cached kernel, or None to have it compiled."""
        try:
            compiled = super().load_overload(argument_types, context)
        except Exception:  # A damaged file can raise anything.
            with suppress(OSError):
                self.flush()  # Or saving would stumble on the same index.
            return None
        # A save that fails after its index is written leaves that pointing at an older file.
        if compiled is not None and compiled.signature.args != tuple(argument_types):
            return None
        return compiled

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        with suppress(Exception):  # The disk is full, or a damaged index couldn't be replaced.
            super().save_overload(argument_types, compiled)
