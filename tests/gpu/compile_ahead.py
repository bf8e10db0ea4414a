"""Compile each Triton kernel, as a training step calls it, for the GPUs named. It needs none.

Prints a JSON line for each.
"""

import json
import re
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.cuda import calls

TYPES = {
    torch.float32: "*fp32",
    torch.int32: "*i32",
    torch.int64: "*i64",
    int: "i32",
    float: "fp32",
}
done = set()


def compile_instead(kernel, grid, *args):
    signature, constants, aligned = {}, {}, {}
    for parameter, value in zip(kernel.params, args, strict=True):
        # As Triton does at a launch, take 1 for a constant and note multiples of 16.
        if parameter.is_constexpr or value is None or (type(value) is int and value == 1):
            signature[parameter.name], constants[parameter.name] = "constexpr", value
            continue
        signature[parameter.name] = TYPES[getattr(value, "dtype", type(value))]
        if torch.is_tensor(value) or (type(value) is int and value % 16 == 0):
            aligned[(parameter.num,)] = [["tt.divisibility", 16]]
    if (form := (kernel.__name__, str(signature), str(constants))) in done:
        return
    done.add(form)
    for capability in map(int, sys.argv[1:]):
        source = ASTSource(kernel, signature, constants, aligned)
        code = triton.compile(source, GPUTarget("cuda", capability, 32))
        atomics = bool(re.search(r"\s(atom|red)\.", code.asm["ptx"]))
        facts = {
            "bytes": len(code.asm["cubin"]),
            "shared": code.metadata.shared,
            "atomics": atomics,
        }
        print(json.dumps({"kernel": kernel.__name__, "sm": capability, **facts}))


def step(depth, width, activation, with_skip):
    z, weight, grad = torch.ones(300, depth), torch.ones(width, depth), torch.ones(300, width)
    skip = weight if with_skip else None
    calls.conv(star, z, activation, weight, skip, torch.ones(width), torch.float32)
    calls.conv_backward(star, z, activation, weight, skip, grad, True, True)
    calls.edge_dot(star.pattern, z, z)


calls._launch = compile_instead
leaves = torch.arange(300)
star = Csr.of_entries(0 * leaves.numpy(), leaves.numpy(), torch.ones(300), (300, 300))
dropout = Dropout(0.5, torch.tensor(1), leaves)
whole = Activation(Norm(*torch.ones(4, 256), 1e-5, True), True, dropout)
step(256, 256, whole, with_skip=False)
step(17, 1, Activation(relu=True), with_skip=True)
calls.drop_entries(star, dropout)
torch.set_float32_matmul_precision("high")
step(256, 40, whole, with_skip=True)
