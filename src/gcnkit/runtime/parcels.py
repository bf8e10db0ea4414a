"""What one process sends another: plain values and arrays. No part of it is ever run as code."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

_ARRAY = "<array>"
_TYPES = {
    str(dtype): dtype
    for dtype in (
        *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.bfloat16, torch.float16, torch.float32, torch.float64),
    )
}


def pack(parcel: Any) -> list[Tensor]:
    """The messages for JSON values with tensors or NumPy arrays among them.

    They are the length of the JSON text, the text, and then each array that the text describes.
    """
    arrays: list[Tensor] = []

    def describe(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        is_numpy = isinstance(value, np.ndarray)
        if not is_numpy and not isinstance(value, Tensor):
            raise TypeError(f"a {type(value).__name__} can't be sent to another process")
        tensor = torch.from_numpy(np.require(value, requirements=["C", "W"])) if is_numpy else value
        arrays.append(tensor.detach().cpu().contiguous())
        return {_ARRAY: [str(tensor.dtype), list(tensor.shape), is_numpy]}

    text = np.frombuffer(bytearray(json.dumps(parcel, default=describe).encode()), np.uint8)
    length = torch.tensor([len(text)], device="cpu")
    return [length, torch.from_numpy(text), *(array for array in arrays if array.numel())]


def unpack(fill: Callable[[Tensor], object]) -> Any:
    """The parcel again, with lists for its tuples. ``fill`` puts the next message in a tensor."""

    def receive(dtype: torch.dtype, shape: list[int]) -> Tensor:
        tensor = torch.empty(shape, dtype=dtype, device="cpu")
        if tensor.numel():
            fill(tensor)
        return tensor

    def restore(entry: dict[str, Any]) -> Any:
        if _ARRAY not in entry:
            return entry
        dtype, shape, is_numpy = entry[_ARRAY]
        tensor = receive(_TYPES[dtype], shape)
        return tensor.numpy() if is_numpy else tensor

    length = int(receive(torch.int64, [1]))
    text = receive(torch.uint8, [length]).numpy().tobytes()
    return json.loads(text, object_hook=restore)
