"""The convolutions that a recipe can name. A model stores the name, and never the code."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TypeVar

from gcnkit.errors import InputError, quote, quote_all
from gcnkit.nn import conv
from gcnkit.nn.conv.protocol import Convolution

Kind = TypeVar("Kind", bound=type[Convolution])

_CONVOLUTIONS: dict[str, type[Convolution]] = {}


def register_convolution(name: str) -> Callable[[Kind], Kind]:
    """A class decorator. Stored models hold ``name``, so it must keep its meaning."""

    def register(kind: Kind) -> Kind:
        known = _CONVOLUTIONS.get(name, kind)
        if (known.__module__, known.__qualname__) != (kind.__module__, kind.__qualname__):
            raise ValueError(f"{name!r} is the name of {known.__qualname__} already")
        _check_shortcuts(kind)
        _CONVOLUTIONS[name] = kind
        return kind

    return register


def find_convolution(name: str) -> type[Convolution]:
    _import_own_convolutions()
    if name not in _CONVOLUTIONS:
        raise InputError(
            f"There is no convolution called {quote(name)}.\n"
            f"Use {quote_all(sorted(_CONVOLUTIONS))}, or import the module that registers it."
        )
    return _CONVOLUTIONS[name]


def _check_shortcuts(kind: type[Convolution]) -> None:
    """Another convolution's shortcuts compute its function, whatever this one's own is."""
    for shortcut in "convolve", "linear_form":
        owner = next(base for base in kind.__mro__ if shortcut in vars(base))
        if owner is not kind and owner in _CONVOLUTIONS.values():
            raise ValueError(
                f"{kind.__qualname__} inherits {shortcut} from {owner.__qualname__}, so it could "
                "train one function and predict with another. Subclass Convolution instead."
            )


@cache
def _import_own_convolutions() -> None:
    for module in pkgutil.iter_modules(conv.__path__):
        import_module(f"{conv.__name__}.{module.name}")
