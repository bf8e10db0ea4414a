"""A base for layers that are PyG's ``MessagePassing`` where PyG is in use, and need no PyG.

PyG's tools pick layers by ``isinstance``, and pass any other by in silence. Importing PyG takes
seconds, so `MessageLayer` gets that parent only once the program has imported PyG or uses a part
of its interface. A layer gets PyG's attributes only when one of them is first asked for.
"""

import sys
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from torch import Tensor, nn

from gcnkit.errors import GcnkitError, InputError
from gcnkit.nn.conv.steps import AGGREGATIONS
from gcnkit.nn.fusion import has_hooks

# What a subclass or an instance may replace, to change how messages are passed.
_STEPS = (
    *("propagate", "message", "aggregate", "update", "message_and_aggregate", "aggr_module"),
    *("edge_updater", "edge_update"),
)
_PYG_METHODS = *_STEPS, "explain", "explain_message"
_PYG_HOOKS = [
    f"_{step}_forward_{moment}hooks"
    for step in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for moment in ("pre_", "")
]


class MessageLayer(nn.Module):
    """A subclass takes its own quick path, unless `needs_propagate`."""

    _pyg_hooks: list[dict[int, Any]]  # Present once the layer has PyG's attributes.

    def __init__(
        self,
        aggr: Any,
        flow: str = "source_to_target",
        node_dim: int = -2,
        aggr_kwargs: dict[str, Any] | None = None,
        decomposed_layers: int = 1,
    ) -> None:
        nn.Module.__init__(self)  # Not ``super``, which may be PyG's class by now.
        if flow not in ("source_to_target", "target_to_source"):
            raise InputError(f'flow is {flow!r}. Use "source_to_target" or "target_to_source".')
        self.aggr = aggr
        self.flow = flow
        self.node_dim = node_dim
        _join_pyg_if_imported()
        if not (isinstance(aggr, str) and aggr in AGGREGATIONS):
            join_pyg()
            from torch_geometric.nn.resolver import aggregation_resolver

            self.aggr = list(map(str, aggr)) if isinstance(aggr, list | tuple) else str(aggr)
            self.fuse = False
            self.aggr_module = aggregation_resolver(aggr, **aggr_kwargs or {})

    def named_modules(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, nn.Module]]:
        """Each of PyG's tools lists a model's modules before it asks what they are."""
        _join_pyg_if_imported()
        return super().named_modules(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        try:
            return nn.Module.__getattr__(self, name)
        except AttributeError:
            if "flow" not in self.__dict__ or not _is_from_pyg(name):
                raise
        try:
            join_pyg()
        except GcnkitError as error:
            raise AttributeError(f"{name!r} is part of PyG's interface. {error}") from None
        if "_pyg_hooks" not in self.__dict__:
            self._add_pyg_state()
        return object.__getattribute__(self, "_pyg_aggregation" if name == "aggr_module" else name)

    # PyG's own forms of these would need its attributes, or write code for TorchScript.
    __repr__ = nn.Module.__repr__

    def __setstate__(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        _join_pyg_if_imported()

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        pass

    def _add_pyg_state(self) -> None:
        """Give the layer the attributes that PyG's constructor sets, but for any set already."""
        own = self.__dict__
        state = _make_state(type(self), "sum" if "aggr_module" in self._modules else self.aggr)
        # Under another name, since a layer's own ``aggr_module`` is a sign of an override.
        own["_pyg_aggregation"] = state.pop("aggr_module")
        own["_pyg_hooks"] = [value for name, value in state.items() if name.endswith("_hooks")]
        for name in state.keys() - own.keys() - self._parameters.keys():
            own[name] = state[name]
        if "explain" in own:  # It was set before it became PyG's property.
            self.explain = own.pop("explain")


class SummingLayer(MessageLayer):
    """One whose messages PyG may aggregate as a sparse product."""

    def message(self, x_j: Tensor) -> Tensor:
        return x_j

    def message_and_aggregate(self, adj_t: Any, x: Any) -> Tensor:
        return call_pyg("SAGEConv", "message_and_aggregate", self, adj_t, x)


def call_pyg(kind: str, method: str, layer: MessageLayer, *arguments: Any) -> Any:
    """Run a method of PyG's layer of that name on ours, which has the same attributes."""
    join_pyg()
    return getattr(getattr(sys.modules["torch_geometric.nn"], kind), method)(layer, *arguments)


def find_obstacle(layer: Any) -> str | None:
    """Why one of PyG's own layers must see its messages one by one, if it must."""
    own = vars(layer)
    if layer.explain:
        return "an explainer masks its edges"
    aggregation = layer._modules.get("aggr_module")
    name = AGGREGATIONS.get(layer.aggr) if isinstance(layer.aggr, str) else None
    if name is None or type(aggregation).__name__ != f"{name.capitalize()}Aggregation":
        return f"its aggregation is {layer.aggr}"
    if any(map(own.get, _PYG_HOOKS)) or has_hooks(aggregation):
        return "it has a hook on its messages"
    for step in own.keys() & _STEPS:
        # PyG itself puts ``propagate`` there, as an explainer comes and goes.
        if not getattr(own[step], "__module__", "").startswith("torch_geometric."):
            return f"its {step} was replaced"
    return None


def needs_propagate(layer: MessageLayer) -> bool:
    """Whether an explainer, a hook or an override must see the messages one by one."""
    own = layer.__dict__
    if "_pyg_hooks" in own and (layer.explain or any(own["_pyg_hooks"])):
        return True
    if _has_step(own) or "aggr_module" in layer._modules:
        return True
    for kind in type(layer).__mro__:
        if kind.__module__.startswith("gcnkit."):
            break
        if _has_step(kind.__dict__):
            return True
    return False


def join_pyg() -> None:
    """Import PyG, and make its ``MessagePassing`` the parent of `MessageLayer`."""
    try:
        from torch_geometric.nn import MessagePassing
    except ImportError as error:
        raise GcnkitError(
            "An override such as message(), another aggregation or this form of input needs PyG "
            f"({error}).\nInstall torch-geometric."
        ) from None
    if MessageLayer.__bases__ != (MessagePassing,):
        MessageLayer.__bases__ = (MessagePassing,)


def _has_step(attributes: Mapping[str, Any]) -> bool:
    """No set operation serves here, since ``torch.compile`` can't follow one."""
    return any(step in attributes for step in _STEPS)


def _join_pyg_if_imported() -> None:
    if not _has_joined() and hasattr(sys.modules.get("torch_geometric.nn"), "MessagePassing"):
        join_pyg()


def _has_joined() -> bool:
    return MessageLayer.__bases__ != (nn.Module,)


def _is_from_pyg(name: str) -> bool:
    if name in _PYG_METHODS or (name.startswith("register_") and name.endswith("_hook")):
        return True
    return _has_joined() and name in _list_state_names()


@cache
def _list_state_names() -> frozenset[str]:
    return frozenset(_make_state(MessageLayer, "sum"))


def _make_state(kind: type, aggr: str) -> dict[str, Any]:
    """Run PyG's constructor on a blank, since on the layer it would wipe the parameters."""
    from torch_geometric.nn import MessagePassing

    blank: Any = object.__new__(kind)
    MessagePassing.__init__(blank, aggr)
    inherited = {*vars(nn.Module()), "aggr", "flow", "node_dim"}
    state = {name: value for name, value in vars(blank).items() if name not in inherited}
    return state | dict(blank.named_children())
