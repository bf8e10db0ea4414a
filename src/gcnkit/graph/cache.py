"""The one cache of conversions from tensors.

Entries are found by content, since a tensor's version counter misses writes through ``.numpy()``
and ``.data``. Comparing costs far less than converting, and can't give a stale result.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

MAX_ENTRIES = 16
MAX_ELEMENTS = 2**23  # Of all entries' tensors together. The latest two stay whatever their size.

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _Entry:
    key: Hashable
    tensors: tuple[Tensor | None, ...]
    elements: int
    result: Any


# Latest first. The tuple is replaced and never changed, so threads need no lock.
_entries: tuple[_Entry, ...] = ()


def recall_or_make(
    key: Hashable, tensors: tuple[Tensor | None, ...], convert: Callable[[], Result]
) -> Result:
    """The result of ``convert``, from an earlier call if that had this key and equal tensors."""
    global _entries
    for entry in _entries:
        if entry.key == key and all(map(same_content, entry.tensors, tensors)):
            if entry is _entries[0]:
                return entry.result
            break
    else:
        copies = tuple(None if tensor is None else tensor.clone() for tensor in tensors)
        elements = sum(tensor.numel() for tensor in copies if tensor is not None)
        entry = _Entry(key, copies, elements, convert())
    kept = [entry, *(other for other in _entries if other is not entry)][:MAX_ENTRIES]
    while len(kept) > 2 and sum(other.elements for other in kept) > MAX_ELEMENTS:
        kept.pop()
    _entries = tuple(kept)
    return entry.result


def same_content(a: Tensor | None, b: Tensor | None) -> bool:
    if a is None or b is None:
        return a is b
    return (a.shape, a.dtype, a.device) == (b.shape, b.dtype, b.device) and torch.equal(a, b)
