"""Run gcnkit, PyG and tuned DGL in turn on one graph, each in its own process, and compare them.

    python benchmarks/compare.py [graph.npz]

docs/performance.md has the method. This process imports no library, so it takes no memory or time
from the ones that it measures. It needs Linux or macOS.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
DGL_ENVIRONMENT = Path.home() / ".cache" / "gcnkit-benchmark" / "dgl"
CHECKED_EPOCHS, SAME_LOSS = 10, 1e-3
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
    """DGL needs an older PyTorch than gcnkit, so it gets a conda environment of its own."""
    python, done = DGL_ENVIRONMENT / "bin" / "python", DGL_ENVIRONMENT / "installed"
    if not done.exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            sys.exit("DGL needs micromamba, mamba or conda. Or pass --dgl-python, or --no-dgl.")
        packages = "python=3.11", "dgl=2.3", "pytorch=*=cpu*", "pip"
        for command in (
            [conda, "create", "-y", "-q", "-p", DGL_ENVIRONMENT, "-c", "conda-forge", *packages],
            [python, "-m", "pip", "install", "-q", "--no-deps", "torchdata==0.7.1"],
        ):
            subprocess.run(command, check=True, stdout=sys.stderr)
        done.touch()
    return str(python)


def contenders(args: argparse.Namespace, graph: str, scratch: Path) -> list[Contender]:
    on_gpu, loop, device = (
        args.device != "cpu",
        str(HERE / "own_loop.py"),
        ["--device", args.device],
    )
    python = [sys.executable]
    if on_gpu:
        python += [str(HERE / "measured.py"), "high" if args.tf32 else "highest"]

    def own_loop(name: str, library: str, environment: dict[str, str]) -> Contender:
        command = [*python, loop, library, graph, *device]
        return Contender(name, command, environment, prints_peak=on_gpu)

    train = [*python, "-m", "gcnkit", "train", graph, "--preset", "arxiv", "--json", *device]
    train += ["--out", str(scratch / "model"), "--overwrite"]
    found = []
    for suffix, switch in [("", "0"), (", Triton", "1")][: 1 + on_gpu]:
        kernels = {"GCNKIT_TRITON": switch}
        found.append(Contender(f"gcnkit train{suffix}", train, kernels, prints_peak=on_gpu))
        found.append(own_loop(f"gcnkit.nn.GCN{suffix}", "gcnkit_nn", kernels))
    found.append(own_loop("PyG", "pyg", {}))
    if args.tuned_pyg or args.every_pyg or on_gpu:
        found.append(own_loop("tuned PyG", "pyg_tuned", TUNED))
    if args.every_pyg or on_gpu:
        found.append(own_loop("PyG, edge_index", "pyg_edges", TUNED))
        found.append(own_loop("PyG, compiled", "pyg_compiled", TUNED))
    if not args.no_dgl and not on_gpu:
        command = [args.dgl_python or dgl_python(), loop, "dgl", graph]
        found.append(Contender("tuned DGL", command, TUNED | {"DGLBACKEND": "pytorch"}))
    if args.bfloat16:
        flags = "--precision", "bfloat16"
        found += [
            replace(one, name=f"{one.name}, bfloat16", command=[*one.command, *flags], runs=[])
            for one in found
            if one.name in ("gcnkit train", "PyG", "tuned DGL")
        ]
        found.sort(key=lambda one: not one.name.startswith("gcnkit"))
    for name, command in args.also:
        found.append(Contender(name, [*shlex.split(command), graph], takes_flags=False))
    return found


def report(everyone: list[Contender]) -> bool:
    """Print the results, and return whether every checked loss is the same as PyG's."""
    ours = [one for one in everyone if one.name.startswith("gcnkit")]
    peers = everyone[len(ours) :]
    forms = [peer for peer in peers if "PyG" in peer.name and "bfloat16" not in peer.name]
    fastest = min(forms, key=lambda peer: peer.epoch_seconds) if len(forms) > 2 else None
    print(f"{'':22}{'s/epoch':>9}{'range':>16}{'whole run, s':>14}{'peak MiB':>10}  losses")
    for one in everyone:
        times = [run.epoch_seconds for run in one.runs]
        spread = f"{min(times):.3g}-{max(times):.3g}"
        total = statistics.median(run.total_seconds for run in one.runs)
        losses = " ".join(f"{loss:.3f}" for loss in one.runs[0].losses[:6])
        figures = f"{one.epoch_seconds:9.4f}{spread:>16}{total:14.1f}{one.peak_mib:10.0f}"
        print(f"{one.name:22}{figures}  {losses}")
    print()
    for one in ours:
        for peer in peers:
            speed, memory = peer.epoch_seconds / one.epoch_seconds, one.peak_mib / peer.peak_mib
            name = peer.name + " (its fastest form)" * (peer is fastest)
            print(f"{one.name}: {speed:.2f} times as fast as {name}, {memory:.0%} the memory")

    gaps = {
        one.name: [abs(a - b) for a, b in zip(one.plain_losses, peers[0].plain_losses, strict=True)]
        for one in everyone
        if one.plain_losses and one is not peers[0]
    }
    if gaps:
        print(
            f"\nLargest gap from PyG's losses in {CHECKED_EPOCHS} epochs, same weights, no dropout:"
        )
    same = {name: all(gap <= SAME_LOSS for gap in found) for name, found in gaps.items()}
    for name, found in gaps.items():
        print(f"{name:22}{max(found):9.1e}  {'the same' if same[name] else 'DIFFERENT'}")
    return all(same.values())


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("graph", nargs="?", help="an .npz graph; by default a generated one like ogbn-arxiv")
    add("--generate", type=float, metavar="SCALE", help="use a graph like it, at this size")
    add("--epochs", type=int, default=6)
    add("--rounds", type=int, default=1, help="times to run each contender, in turn")
    add("--tuned-pyg", action="store_true", help="add PyG, normalised once and compiled")
    add("--every-pyg", action="store_true", help="also add edge_index, plain and compiled whole")
    add("--device", default="cpu", help="cuda runs every form of PyG, and reports GPU memory")
    add("--tf32", action="store_true", help="on a GPU, allow every contender TF32 products")
    add("--bfloat16", action="store_true", help="add that precision, and the peers under autocast")
    add("--threads", help="by default, one for each core")
    add("--shape", default="arxiv", help="of a generated graph: arxiv, small, dense or power-law")
    add("--dgl-python", help="the Python of an environment that has DGL")
    add("--no-dgl", action="store_true")
    add("--no-check", action="store_true", help="leave out the runs that compare losses")
    add(
        "--also",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="time another program, which takes the graph and prints JSON with epoch_s and losses",
    )
    return parser.parse_args()


def main() -> None:
    args = arguments()
    if args.threads:
        os.environ["OMP_NUM_THREADS"] = args.threads
    with tempfile.TemporaryDirectory() as folder:
        graph, weights = args.graph, Path(folder, "weights.npz")
        if graph is None or args.generate:
            like, graph = ["--like", graph] if graph else [], str(Path(folder, "graph.npz"))
            scale = "--scale", str(args.generate or 1), "--shape", args.shape
            subprocess.run([sys.executable, HERE / "generate.py", graph, *like, *scale], check=True)
        everyone = contenders(args, graph, Path(folder))
        if not args.no_check:
            subprocess.run(
                [sys.executable, HERE / "initial_weights.py", graph, weights], check=True
            )
            for one in (o for o in everyone if o.takes_flags and "bfloat16" not in o.name):
                start = ("--seed", 0) if "--preset" in one.command else ("--weights", weights)
                one.plain_losses = one.run(
                    "--epochs", CHECKED_EPOCHS, "--dropout", 0, *start
                ).losses
        for _ in range(args.rounds):
            for one in everyone:
                one.runs.append(one.run("--epochs", args.epochs))
    sys.exit(0 if report(everyone) else 1)


if __name__ == "__main__":
    main()
