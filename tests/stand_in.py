"""A stand-in for a GPU, to run the code for one on machines without.

Its tensors are labelled ``meta`` and hold CPU tensors. Like CUDA's, they can't be mixed with the
host's or seen by NumPy. Copies to and from the host are counted, and operators can be replayed.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = inner.shape, inner.stride(), inner.storage_offset()
        made = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=inner.dtype, device=DEVICE)
        made.inner = inner
        return made

    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        raise AssertionError("the stand-in is no longer active")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        assert force, "NumPy can't see a GPU's memory"
        return self.detach().cpu().numpy()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy


def inner(values):
    return tree_map_only(Remote, lambda tensor: tensor.inner, values)


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.downloads, self.uploads, self.tape = 0, 0, None

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, kind = dict(kwargs or {}), operator.overloadpacket
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        remote = [t for t in tensors if isinstance(t, Remote)]
        target = kwargs.get("device") or (DEVICE if remote else None)
        if kind is aten.copy_:
            target = args[0].device
        if not remote and target != DEVICE:
            return operator(*args, **kwargs)

        local = [t for t in tensors if not isinstance(t, Remote)]
        up = bool(local) and target == DEVICE and kind in (aten._to_copy, aten.copy_)
        down = target != DEVICE or kind in WAITING
        if kind in (aten.index, aten.index_put, aten.index_put_):
            assert isinstance(args[0], Remote), "a GPU's tensor can't index the host's"
            up, down = (
                bool(local),
                any(t.dtype == torch.bool for t in tree_leaves(args[1]) if t is not None),
            )
        assert up or down or not any(t.dim() for t in local), f"{operator} mixes devices"
        assert self.tape is None or not (up or down), f"{operator} can't be captured"
        self.uploads, self.downloads = self.uploads + up, self.downloads + down

        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        result = self.run(operator, *inner(args), **inner(kwargs))
        if operator._schema.is_mutable and isinstance(result, torch.Tensor):
            return kwargs.get("out", args[0])
        return tree_map_only(torch.Tensor, Remote, result) if target == DEVICE else result

    def run(self, function, *args, **kwargs):
        with _disable_current_modes():
            result = function(*args, **kwargs)
        if self.tape is not None and not getattr(function, "is_view", False):
            self.tape.append((function, args, kwargs, result))
        return result


class Graph:
    """As with a CUDA graph, a replay runs no Python and uses the same memory."""

    def replay(self):
        if self.is_fresh:  # Recording has run it once.
            self.is_fresh = False
            return
        with _disable_current_modes(), torch.no_grad():
            for function, args, kwargs, result in self.tape:
                again = function(*args, **kwargs)
                for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                    if isinstance(old, torch.Tensor):
                        old.copy_(new)


@contextmanager
def recording(stand_in, graph):
    graph.tape = stand_in.tape = []
    graph.is_fresh = True
    yield
    stand_in.tape = None


class KeepingData(TorchFunctionMode):
    """PyTorch skips the data when it makes a ``meta`` tensor from a list or an array."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        return function(*args, **kwargs)
