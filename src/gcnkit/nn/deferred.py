"""Tensors that put off BatchNorm, ReLU and dropout until the next product takes them in.

Within an accelerated model, a convolution's large output is a `Deferred`. The few functions in
`_RULES` only add to its pending `Activation`. Any other gets the ordinary tensor that it stands
for, which is computed then, and which has had its place in the autograd graph all along.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from gcnkit import ops
from gcnkit.errors import GcnkitError
from gcnkit.kernels.activation import IDENTITY, Activation, Dropout, Norm
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.conv import activating
from gcnkit.nn.conv.protocol import LayerInput
from gcnkit.nn.fusion import has_hooks, take_batch_norm
from gcnkit.ops.postponed import Postponed, make_placeholder

DEFERRED_FROM = 2**16  # Numbers. For fewer, keeping track costs more than it saves.


@dataclass(eq=False)
class _Call:
    """One call of the outermost accelerated module."""

    model: nn.Module
    made: list[weakref.ref[Deferred]] = field(default_factory=list)

    @cached_property
    def is_unobserved(self) -> bool:
        return not any(map(has_hooks, self.model.modules()))


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def deferring(model: nn.Module) -> Iterator[Callable[[Any], Any]]:
    """Yields the function that turns the model's output into ordinary tensors."""
    if _call.get() is not None:
        yield lambda out: out
        return
    buffers.keep_buffers_for(model)
    call = _Call(model)
    token = _call.set(call)
    try:
        yield lambda out: _resolve_all(out) if call.made else out
    finally:
        _call.reset(token)
        for reference in call.made:  # What is kept must not wait until the weights have changed.
            if (kept := reference()) is not None:
                resolve(kept)


def defer(z: Tensor) -> Tensor:
    """z must be new: no one else may hold it, and no backward pass may need its values."""
    if type(z) is not Tensor or torch.compiler.is_compiling() or _call.get() is None:
        return z
    if z.dim() != 2 or z.numel() < DEFERRED_FROM or not _may_fuse(z):
        return z
    return Deferred.of(_Pending.of(z))


def resolve(x: Any) -> Any:
    """The ordinary tensor that x stands for."""
    return x.resolve() if isinstance(x, Deferred) else x


def as_placeholder(x: Tensor) -> Tensor:
    """An ordinary tensor of x's shape and type, whose values must not be read."""
    return x.pending.result if isinstance(x, Deferred) else x


def is_pending(x: Any) -> bool:
    """Whether x has an activation that a product could take in."""
    return _is_open(x) and not x.pending.activation.is_identity


def take_input(x: Tensor) -> LayerInput:
    if not is_pending(x):
        return LayerInput(resolve(x))
    assert isinstance(x, Deferred)
    return LayerInput(x.pending.share(), x.pending.postponed)


@dataclass(eq=False)
class _Watch:
    """Whether anyone could ask for the gradient of a result, or of one that it was made from."""

    before: _Watch | None
    holder: Callable[[], Any] = lambda: None
    is_exposed: bool = False

    def __call__(self) -> bool:
        return self.is_exposed or self.holder() is not None or bool(self.before and self.before())


@dataclass(eq=False)
class _Pending:
    """``activation(z)``. Once it is computed, z is None and ``result`` has the values."""

    z: Tensor | None
    activation: Activation
    result: Tensor
    watch: _Watch
    is_recorded: bool = field(default_factory=torch.is_grad_enabled)
    is_shared: bool = False  # Whether something else still needs z as it is.

    @staticmethod
    def of(z: Tensor) -> _Pending:
        return _Pending(z, IDENTITY, make_placeholder(z, IDENTITY, IDENTITY, None), _Watch(None))

    @property
    def postponed(self) -> Postponed:
        return Postponed(**vars(self.activation), result=self.result, is_watched=self.watch)

    def share(self) -> Tensor:
        assert self.z is not None
        self.is_shared = True
        return self.z

    def follow_with(self, **step: Any) -> _Pending:
        z, whole = self.share(), replace(self.activation, **step)
        result = make_placeholder(z, whole, Activation(**step), self.postponed)
        return _Pending(z, whole, result, _Watch(self.watch))

    def restart(self, residual: Tensor | None = None) -> _Pending:
        """This, plus the residual, as a new z that any activation may follow."""
        compute = partial(activating.compute, self.share(), self.activation, residual)
        terms = [self.result] if residual is None else [self.result, residual]
        return _Pending.of(_Relay.apply(compute, None, *terms))

    def compute(self) -> Tensor:
        if self.z is not None:
            is_own = self.activation.is_identity and not self.is_shared
            with torch.no_grad():
                values = self.z.detach() if is_own else activating.compute(self.z, self.activation)
            if self.result.requires_grad:
                self.result.data = values
            else:
                self.result = values
            self.z = None
            self.watch.is_exposed = True
        return self.result


class _Relay(torch.autograd.Function):
    """Gives the history of the terms' sum to what ``make`` returns, or else to ``holder``."""

    @staticmethod
    def forward(ctx: Any, make: Callable[[], Tensor], holder: Any, *terms: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.terms = len(terms)
        ctx.is_stale = False
        if holder is None:
            return make()
        ctx.mark_dirty(holder)
        return holder

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if ctx.is_stale and grad is not None:
            raise GcnkitError(
                "In an accelerated model, a tensor was changed in place through a view, and also "
                "given to a custom autograd function.\nCall .clone() on it first."
            )
        return None, None, *[grad] * ctx.terms


class Deferred(Tensor):
    """It has no storage.

    A custom autograd function gets it as it is, so it has a history of its own, which leads to
    that of its ordinary tensor. Where either history is rewritten, the other follows.
    """

    _pending: _Pending
    _agreed: tuple[Any, Any]  # Its own history and the ordinary tensor's, when they last agreed.

    @staticmethod
    def of(pending: _Pending) -> Deferred:
        like = pending.result

        def make() -> Any:
            return Tensor._make_wrapper_subclass(
                Deferred, like.shape, dtype=like.dtype, device=like.device
            )

        made = _Relay.apply(make, None, like) if like.requires_grad else make()
        made._stand_for(pending)
        call = _call.get()
        assert call is not None
        call.made.append(weakref.ref(made))
        return made

    @property
    def pending(self) -> _Pending:
        pending = self._pending
        if self._find_history() is not self._agreed[0]:  # A custom function has returned it.
            values = pending.compute().data
            with torch.enable_grad(), torch._C.DisableTorchFunctionSubclass():
                pending.result = _Relay.apply(lambda: values, None, self)
            self._stand_for(pending)
        return pending

    def become(self, pending: _Pending) -> Deferred:
        """The effect of an operation in place."""
        self._pending.watch.holder = lambda: None
        if pending.result.requires_grad:
            with torch.enable_grad(), torch._C.DisableTorchFunctionSubclass():
                _Relay.apply(None, self, pending.result)
        self._stand_for(pending)
        return self

    def resolve(self, was_operand: bool = False) -> Tensor:
        pending = self.pending
        result = pending.compute()
        own, theirs = self._agreed
        if result.grad_fn is not theirs:
            if not was_operand and hasattr(own, "is_stale"):
                own.is_stale = True  # A custom function may have taken that history meanwhile.
            self.become(pending)
        return result

    def _find_history(self) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return self.grad_fn

    def _stand_for(self, pending: _Pending) -> None:
        self._pending = pending
        self._agreed = self._find_history(), pending.result.grad_fn
        pending.watch.holder = weakref.ref(self)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in _METADATA:
            return function(args[0].pending.result, *args[1:], **kwargs)
        if function in _RULES and (found := _RULES[function](*args, **kwargs)) is not None:
            return found
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Deferred)]
        if not given:  # It lies within a container that isn't known here.
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs)
        args, kwargs = _resolve_all((args, kwargs))
        out = function(*args, **kwargs)
        returned = [each for each in given if each.resolve(was_operand=True) is out]
        if returned:
            return returned[0]
        return defer(out) if function in _RENEWING else out

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """For what calls an operator from C++, such as TorchScript."""
        args, kwargs = tree_map_only(
            Deferred, lambda x: x._pending.compute().data, (args, kwargs or {})
        )
        return function(*args, **kwargs)


def _resolve_all(values: Any) -> Any:
    return tree_map_only(Deferred, Deferred.resolve, values)


def _may_fuse(*tensors: Tensor | None) -> bool:
    """A checkpoint runs its code again in the backward pass, and must find the same there."""
    call = _call.get()
    return (
        call is not None
        and all(each is None or ops.is_cpu_fusable(each) for each in tensors)
        and ops.is_eager()
        and not torch.is_autocast_enabled("cpu")
        and torch._C._autograd._top_saved_tensors_default_hooks(False) is None
        and torch._C._current_graph_task_id() == -1
        and call.is_unobserved
    )


def _is_open(x: Any, *others: Tensor | None) -> bool:
    """Whether more may be added to x's activation, with these tensors."""
    return (
        isinstance(x, Deferred)
        and x.pending.z is not None
        and x.pending.is_recorded == torch.is_grad_enabled()
        and _may_fuse(*others)
    )


def _hand_on(x: Deferred, pending: _Pending, inplace: bool) -> Tensor:
    return x.become(pending) if inplace else Deferred.of(pending)


def _batch_norm(
    x: Any,
    mean: Any,
    variance: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor | None:
    vectors = mean, variance, weight, bias
    if not _is_open(x, *vectors) or len(x) < 2 or eps <= 0:
        return None
    has_statistics = mean is not None and variance is not None
    if not (has_statistics or (training and mean is variance)):
        return None
    if any(each is not None and each.shape != x.shape[1:] for each in vectors):
        return None
    pending = x.pending if x.pending.activation.is_identity else x.pending.restart()
    z = pending.share()
    weight = z.new_ones(z.shape[1]) if weight is None else weight
    bias = z.new_zeros(z.shape[1]) if bias is None else bias
    if training:
        norm = take_batch_norm(z, weight, bias, eps, (mean, variance, momentum))
    else:
        norm = Norm(mean.clone(), variance.clone(), weight, bias, eps, of_batch=False)
    return Deferred.of(pending.follow_with(norm=norm))


def _relu(input: Any, inplace: bool = False) -> Tensor | None:
    return (
        _hand_on(input, input.pending.follow_with(relu=True), inplace) if _is_open(input) else None
    )


def _dropout(x: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor | None:
    if not (_is_open(x) and isinstance(p, int | float) and 0 <= p < 1):
        return None
    if not (training and p):
        return x
    if not torch.is_grad_enabled():  # As in a checkpoint, which will draw PyTorch's mask later.
        return None
    pending = x.pending if x.pending.activation.dropout is None else x.pending.restart()
    dropout = Dropout(p, torch.randint(2**63 - 1, (), device="cpu"))
    return _hand_on(x, pending.follow_with(dropout=dropout), inplace)


def _linear(input: Any, weight: Any, bias: Any = None) -> Tensor | None:
    if not (_is_open(input, weight, bias) and weight.shape[1:] == input.shape[1:] and len(weight)):
        return None
    if bias is not None and bias.shape != weight.shape[:1]:
        return None
    return defer(take_input(input).project(weight, bias))


def _add(inplace: bool, *terms: Any, **options: Any) -> Tensor | None:
    if options or len(terms) != 2 or not all(isinstance(term, Tensor) for term in terms):
        return None
    x, other = terms
    if not inplace and (is_pending(other) or not _is_open(x)):
        x, other = other, x
    if not _is_open(x) or x.shape != other.shape:
        return None
    residual = resolve(other)
    return _hand_on(x, x.pending.restart(residual), inplace) if _is_open(x, residual) else None


# Each returns None where it doesn't apply.
_RULES: dict[Any, Callable[..., Tensor | None]] = {
    F.batch_norm: _batch_norm,
    F.dropout: _dropout,
    F.linear: _linear,
    **dict.fromkeys([F.relu, torch.relu, Tensor.relu], _relu),
    **dict.fromkeys([torch.relu_, Tensor.relu_], partial(_relu, inplace=True)),
    **dict.fromkeys([torch.add, Tensor.add, Tensor.__add__], partial(_add, False)),
    **dict.fromkeys([Tensor.add_, Tensor.__iadd__], partial(_add, True)),
}
# Their results are new, and their gradients don't need them. So what follows can be deferred.
_RENEWING = {F.celu, F.elu, F.gelu, F.layer_norm, F.leaky_relu, F.prelu, F.selu, F.silu}
_PROPERTIES = "device dtype is_cpu is_cuda is_nested is_sparse layout ndim requires_grad shape"
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(Tensor.__len__, Tensor.dim, Tensor.is_floating_point, Tensor.numel, Tensor.size),
}
