"""`accelerate`: the fused kernels for a model that was written for PyG."""

from __future__ import annotations

import copyreg
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError, pluralise
from gcnkit.nn.conv.gat import GATConv, GATv2Conv, run_gat, run_gatv2
from gcnkit.nn.conv.gin import GINConv, GINEConv, run_gin, run_gine
from gcnkit.nn.conv.message_passing import MessageLayer, find_obstacle, needs_propagate
from gcnkit.nn.conv.sage import SAGEConv, run_sage
from gcnkit.nn.deferred import deferring
from gcnkit.nn.fusion import has_hooks
from gcnkit.nn.gcn_conv import GCNConv, run_pyg_gcn

Model = TypeVar("Model", bound=nn.Module)

# Each takes the layer and its arguments, and returns None for a call that it doesn't know.
_RUNS: dict[str, Callable[..., Any]] = {
    "GATConv": run_gat,
    "GATv2Conv": run_gatv2,
    "GCNConv": run_pyg_gcn,
    "GINConv": run_gin,
    "GINEConv": run_gine,
    "SAGEConv": run_sage,
}
_OWN = GATConv, GATv2Conv, GCNConv, GINConv, GINEConv, SAGEConv
_BASE = "_accelerated_from"


def accelerate(model: Model, verbose: bool = False) -> Model:
    """Run a model's GCN, SAGE, GAT and GIN layers on fused kernels, with the same results.

    The BatchNorm, ReLU, dropout, linear layers and residuals between them are fused too. That holds
    for float32 on the CPU; anything else runs as it did. Dropout draws other masks.

    Args:
        model: It may hold PyG's layers or gcnkit's, or be one. It is changed in place: its
            parameters, state dict and ``repr`` stay as they were.
        verbose: Print what is fused, and why the rest is not.

    Returns:
        The model.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"accelerate takes a torch.nn.Module, not a {type(model).__name__}.")
    _accelerate_within(model, {})
    if verbose:
        print(_describe(model))
    return model


def _accelerate_within(module: nn.Module, known: dict[nn.Module, bool]) -> bool:
    """Whether it is, or holds, a layer that is fused."""
    if module in known:
        return known[module]
    known[module] = False
    kind = vars(type(module)).get(_BASE, type(module))
    if isinstance(module, torch.jit.ScriptModule) or nn.utils.parametrize.is_parametrized(module):
        return False
    holds = [_accelerate_within(child, known) for child in module.children()]
    known[module] = any(holds) or _is_pyg_layer(kind) or isinstance(module, _OWN)
    is_called = kind.forward is not nn.Module.forward and kind.__call__ is nn.Module.__call__
    if _is_pyg_layer(kind) or (any(holds) and is_called):
        module.__class__ = _make_subclass(kind)
    return known[module]


def _is_pyg_layer(kind: type) -> bool:
    return kind.__name__ in _RUNS and kind.__module__.startswith("torch_geometric.nn.conv.")


@cache
def _make_subclass(base: Any) -> type:
    """It has its base's name, and only changes how the module is run."""

    def reduce(self: Any, protocol: int) -> Any:
        found = base.__reduce_ex__(self, max(protocol, 2))
        if found[0] is not copyreg.__newobj__:  # type: ignore[attr-defined]
            return found
        return _make_blank, (base,), *found[2:]

    def reduce_for_package(self: Any, exporter: Any) -> Any:
        """A `torch.package` must stand alone, so it gets the module as it was."""
        # The importer is passed first. It has no attribute "", so the default is returned.
        return getattr, ("", _as_base(self))

    members = {
        "__module__": base.__module__,
        "__qualname__": base.__qualname__,
        "__doc__": base.__doc__,
        "__reduce_ex__": reduce,
        "__reduce_package__": reduce_for_package,
        _BASE: base,
    }
    methods = _make_layer_methods(base) if _is_pyg_layer(base) else _make_holder_methods(base)
    return type(base)(base.__name__, (base,), members | methods)


def _as_base(module: Any) -> Any:
    """A module of the class that it had, which shares its state."""
    plain = object.__new__(getattr(module, _BASE))
    vars(plain).update(vars(module))
    return plain


def _make_blank(base: type) -> Any:
    """Pickles name this function."""
    return object.__new__(_make_subclass(base))


def _make_holder_methods(base: Any) -> dict[str, Any]:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return base.__call__(self, *args, **kwargs)
        with deferring(self) as resolve:
            return resolve(base.__call__(self, *args, **kwargs))

    return {"__call__": call}


def _make_layer_methods(base: Any) -> dict[str, Any]:
    run = _RUNS[base.__name__]

    @wraps(base.forward)
    def forward(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        out = None
        if ops.is_eager() and _is_on_cpu(*args[:1], kwargs.get("x")) and not find_obstacle(self):
            try:
                out = run(self, *args, **kwargs)
            except InputError:  # PyG has its own way with such input.
                out = None
        return base.forward(self, *args, **kwargs) if out is None else out

    def set_templates(self: Any, raise_on_error: bool = False) -> None:
        """PyG writes its generated methods into the class, which must be its own."""
        _as_base(self)._set_jittable_templates(raise_on_error)

    return {
        "forward": forward,
        "__prepare_scriptable__": _as_base,
        "_set_jittable_templates": set_templates,
    }


def _is_on_cpu(x: Any, *others: Any) -> bool:
    first = x[0] if isinstance(x, tuple | list) and x else x
    return isinstance(first, Tensor) and first.is_cpu


def _describe(model: nn.Module) -> str:
    lines = []
    fused = 0
    for name, module in model.named_modules():
        if not (isinstance(module, MessageLayer) or hasattr(module, "propagate")):
            continue
        reason = _explain_layer(module)
        fused += reason is None
        verdict = "fused" if reason is None else f"not fused, since {reason}"
        lines.append(f"{name or 'The model'} ({type(module).__name__}): {verdict}")
    hooked = [name or "the model" for name, module in model.named_modules() if has_hooks(module)]
    lines.append(f"Fused {pluralise(fused, 'convolution')} of {len(lines)}.")
    if not fused or _BASE not in vars(type(model)) or hasattr(model, "propagate"):
        return "\n".join(lines)
    if hooked:
        return "\n".join([*lines, f"What lies between them is not, while {hooked[0]} has a hook."])
    between = "BatchNorm, ReLU, dropout, linear layers and residuals after them are fused too"
    return "\n".join([*lines, f"{between}, on float32 matrices on the CPU that are large enough."])


def _explain_layer(layer: Any) -> str | None:
    if any(not each.is_cpu for each in layer.parameters()):
        return "it is not on the CPU"
    if isinstance(layer, _OWN):
        return (
            "it has a hook, an override or another aggregation" if needs_propagate(layer) else None
        )
    if _is_pyg_layer(vars(type(layer)).get(_BASE, object)):
        return find_obstacle(layer)
    if any(map(_is_pyg_layer, type(layer).__mro__)):
        return "it is a subclass, which may compute something else"
    return "gcnkit has no kernel for it"
