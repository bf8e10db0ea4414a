"""Fast graph convolutional networks: `read`, `fit` and `load` for data, and `nn` for PyTorch."""

# Python refuses to import these once the main thread has ended, and the lazy imports need them.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gcnkit.errors import DataWarning, GcnkitError, InputError

if TYPE_CHECKING:
    from gcnkit import nn
    from gcnkit.data.datasets import Graph
    from gcnkit.data.example import example
    from gcnkit.data.inspection import inspect
    from gcnkit.graph import Adjacency
    from gcnkit.model.fitting.fit import fit
    from gcnkit.model.fitting.tune import tune
    from gcnkit.model.model import Model, load
    from gcnkit.model.read import read
    from gcnkit.nn.acceleration import accelerate
    from gcnkit.report.convolution.show import show
    from gcnkit.report.text import summarize
    from gcnkit.serving.running import serve

__all__ = [
    "Adjacency",
    "DataWarning",
    "GcnkitError",
    "Graph",
    "InputError",
    "Model",
    "accelerate",
    "example",
    "fit",
    "inspect",
    "load",
    "nn",
    "read",
    "serve",
    "show",
    "summarize",
    "tune",
]

# Imported on first use, so that the command's help needs no PyTorch, and the layers no pandas.
_HOMES = {
    "Adjacency": "graph",
    "Graph": "data.datasets.base",
    "Model": "model.model",
    "accelerate": "nn.acceleration",
    "example": "data.example",
    "fit": "model.fitting.fit",
    "inspect": "data.inspection",
    "load": "model.model",
    "read": "model.read",
    "serve": "serving.running",
    "show": "report.convolution.show",
    "summarize": "report.text",
    "tune": "model.fitting.tune",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("gcnkit.nn")
    if name == "__version__":
        return import_module("importlib.metadata").version("gcnkit")
    if name in _HOMES:
        return getattr(import_module(f"gcnkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gcnkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
