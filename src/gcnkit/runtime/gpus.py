"""Finding out whether a GPU can be used, if possible without starting CUDA.

A process that has started CUDA can't use it in the children that it forks. NVML, the driver's
management library, has no such effect.
"""

import ctypes
import re
import sys
from typing import Any

import torch

from gcnkit.runtime.environment import defaulting_variable

Capability = tuple[int, int]


def count_gpus() -> int:
    with defaulting_variable("PYTORCH_NVML_BASED_CUDA_CHECK", "1"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def find_obstacle(index: int) -> str | None:
    """Why this PyTorch can't run on a GPU that `count_gpus` has counted, or None if it can."""
    with defaulting_variable("PYTORCH_NVML_BASED_CUDA_CHECK", "1"):
        builds = torch.cuda.get_arch_list()
    listed = _list_capabilities()
    # NVML numbers the GPUs in its own way, so it settles the matter only if all of them serve.
    if listed and all(_has_code(builds, capability) for capability in listed):
        return None
    if not torch.cuda.is_available():
        return "the GPU's driver is too old for this PyTorch, or can't be started"
    if not builds or torch.version.hip:
        return None
    major, minor = torch.cuda.get_device_capability(index)
    if _has_code(builds, (major, minor)):
        return None
    return f"this PyTorch has no code for the GPU, which is sm_{major}{minor}"


def _has_code(builds: list[str], gpu: Capability) -> bool:
    """Machine code (sm_) runs on later GPUs of its generation, and PTX (compute_) on all later."""
    for build in builds:
        if not (match := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", build)):
            continue
        form = match[1]
        target = int(match[2]), int(match[3])
        suffix = match[4]
        if suffix == "a":  # It uses instructions that only this very GPU has.
            runs = gpu == target
        elif form == "sm" or suffix:
            runs = gpu >= target and gpu[0] == target[0]
        else:
            runs = gpu >= target
        if runs:
            return True
    return False


def _list_capabilities() -> list[Capability]:
    """Of all the machine's GPUs; of none if NVML can't say, or the driver may be too old."""
    if not torch.version.cuda:
        return []
    try:
        nvml = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
        _call(nvml.nvmlInit_v2)
        try:
            return _query_capabilities(nvml, int(torch.version.cuda.partition(".")[0]))
        finally:
            nvml.nvmlShutdown()
    except (OSError, AttributeError):
        return []


def _query_capabilities(nvml: ctypes.CDLL, least_cuda: int) -> list[Capability]:
    driver, count, major, minor = (ctypes.c_int() for _ in range(4))
    _call(nvml.nvmlSystemGetCudaDriverVersion_v2, ctypes.pointer(driver))
    if driver.value // 1000 < least_cuda:
        return []
    _call(nvml.nvmlDeviceGetCount_v2, ctypes.pointer(count))
    capabilities = []
    gpu = ctypes.c_void_p()
    for index in range(count.value):
        _call(nvml.nvmlDeviceGetHandleByIndex_v2, index, ctypes.pointer(gpu))
        predictions = ctypes.pointer(major), ctypes.pointer(minor)
        _call(nvml.nvmlDeviceGetCudaComputeCapability, gpu, *predictions)
        capabilities.append((major.value, minor.value))
    return capabilities


def _call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise OSError(f"NVML failed with the status {status}")
