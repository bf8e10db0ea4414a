"""A pytest plugin that gives any CPU the kernels of AMD's Zen 4: 16 lanes, and bfloat16 pairs.

LLVM splits the long vectors. Only the instruction for pairs has to be spelled out.
"""

from unittest.mock import patch

from numba.core import config, registry

assert registry.cpu_target.target_context  # Numba itself settles on the real CPU first.
with patch.object(config, "CPU_FEATURES", "+avx512f,+avx512bf16,+sse4a"):
    from gcnkit.kernels.cpu.codegen import vectors
    from gcnkit.kernels.cpu.conv import bf16_gemm
assert vectors.LANES == 16 and vectors.MULTIPLIES_PAIRS


def multiply_add_pairs(code, a, b, total):
    builder, words = code.builder, a.type
    for half in lambda p: builder.shl(p, words(16)), lambda p: builder.and_(p, words(-(2**16))):
        left, right = (builder.bitcast(half(pairs), vectors.VECTOR) for pairs in (a, b))
        total = code.multiply_add(left, right, total)
    return total


vectors._ROUNDS = False
vectors.Code.multiply_add_pairs = multiply_add_pairs
bf16_gemm.PairSteps.now = lambda code, vector: vector
