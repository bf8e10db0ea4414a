"""Run a Python program at a chosen matmul precision, and then print its peak GPU memory in MiB.

python benchmarks/measured.py highest|high SCRIPT_OR_-m_MODULE ARGUMENTS
"""

import runpy
import sys

import torch

if __name__ == "__main__":
    torch.set_float32_matmul_precision(sys.argv[1])
    is_module = sys.argv[2] == "-m"
    sys.argv = sys.argv[2 + is_module :]
    try:
        (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
    finally:
        print(torch.cuda.max_memory_allocated() / 2**20)
