"""Keeping what a device needs of an immutable object, for as long as that object lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


def resident(make: Function) -> Function:
    """Remember ``make(owner, *key)``. It is kept outside the owner, so no pickle holds it."""
    kept: WeakKeyDictionary[Any, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()

    @wraps(make)
    def find(owner: Any, *key: Any) -> Any:
        forms = kept.setdefault(owner, {})
        if key not in forms:
            with torch.inference_mode(False):  # The result may later meet autograd.
                forms[key] = make(owner, *key)
        return forms[key]

    return cast(Function, find)
