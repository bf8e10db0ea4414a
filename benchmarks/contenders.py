"""A program that is timed in a process of its own, and the environments that the peers need."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = Path.home() / ".cache" / "gcnkit-benchmark"
# glibc keeps freed matrices and backs them with huge pages, which spares most page faults.
TUNED = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "100000000000",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@dataclass(frozen=True)
class Run:
    epoch_seconds: float
    total_seconds: float
    peak_mib: float
    losses: list[float]


@dataclass
class Contender:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    takes_flags: bool = True
    prints_peak: bool = False
    runs: list[Run] = field(default_factory=list)
    plain_losses: list[float] = field(default_factory=list)

    def run(self, *flags: object) -> Run:
        command = [*self.command, *map(str, flags if self.takes_flags else ())]
        print(f"{self.name} ...", file=sys.stderr, flush=True)
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            child = subprocess.Popen(
                command, stdout=out, stderr=errors, env=os.environ | self.environment
            )
            _, status, usage = os.wait4(child.pid, 0)
            total = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            errors.seek(0)
            if child.returncode:
                sys.exit(f"{self.name} failed: {shlex.join(command)}\n{errors.read()}")
            lines = out.read().splitlines()
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        peak = float(lines.pop()) if self.prints_peak else peak
        result = json.loads(lines[-1])
        if not self.takes_flags:
            return Run(result["epoch_s"], total, peak, result["losses"])
        return Run(result["epoch_seconds"], total, peak, [e["loss"] for e in result["history"]])

    @property
    def epoch_seconds(self) -> float:
        return statistics.median(run.epoch_seconds for run in self.runs)

    @property
    def peak_mib(self) -> float:
        return max(run.peak_mib for run in self.runs)


def dgl_python() -> str:
    """DGL needs an older PyTorch than gcnkit."""
    return _make_environment("dgl", ["dgl=2.3"], ["torchdata==0.7.1"])


def pyg_lib_python() -> str:
    """PyG's samplers need pyg-lib, which PyPI lacks."""
    packages = ["pyg-lib=0.4", "pytorch_geometric", "pandas", "pyarrow", "scikit-learn"]
    return _make_environment("pyg-lib", packages, [])


def _make_environment(name: str, from_conda: list[str], from_pip: list[str]) -> str:
    folder = ENVIRONMENTS / name
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            sys.exit(f"Installing {name} needs micromamba, mamba or conda.")
        packages = "python=3.11", "pytorch=*=cpu*", "pip", *from_conda
        commands = [[conda, "create", "-y", "-q", "-p", folder, "-c", "conda-forge", *packages]]
        commands += [[python, "-m", "pip", "install", "-q", "--no-deps", one] for one in from_pip]
        for command in commands:
            subprocess.run(command, check=True, stdout=sys.stderr)
        done.touch()
    return str(python)
