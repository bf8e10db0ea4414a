"""Run gcnkit, PyG and tuned DGL in turn on one graph, each in its own process, and compare them.

    python benchmarks/compare.py [graph.npz]

docs/performance.md has the method. This process imports no library, so it takes no memory or time
from the ones that it measures. It needs Linux or macOS.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from contenders import HERE, TUNED, Contender, dgl_python
from tables import print_table

CHECKED_EPOCHS, SAME_LOSS = 10, 1e-3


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


def report(everyone: list[Contender], epochs: int) -> bool:
    """Print the results, and return whether every checked loss is the same as PyG's."""
    ours = [one for one in everyone if one.name.startswith("gcnkit")]
    peers = everyone[len(ours) :]
    pyg = peers[0]
    gaps = {
        one.name: [abs(a - b) for a, b in zip(one.plain_losses, pyg.plain_losses, strict=True)]
        for one in everyone
        if one.plain_losses and one is not pyg
    }
    differing = [name for name, found in gaps.items() if not all(g <= SAME_LOSS for g in found)]

    def describe(one: Contender) -> list[object]:
        times = [run.epoch_seconds for run in one.runs]
        spread = f"{min(times):.3g} to {max(times):.3g}"
        memory = one.peak_mib, f"{one.peak_mib / pyg.peak_mib:.1%}"
        gap = f"{max(gaps[one.name]):.0e}" if one.name in gaps else ""
        return [one.name, one.epoch_seconds, spread, *memory, gap]

    header = "", "Seconds an epoch", "Range", "Peak MiB", "Of PyG's", "Gap from PyG's losses"
    print_table(header, map(describe, everyone))
    print_table(
        ["Times as fast as", *(peer.name for peer in peers)],
        ([one.name, *(peer.epoch_seconds / one.epoch_seconds for peer in peers)] for one in ours),
    )
    train = ours[0]
    rest = statistics.median(run.total_seconds - epochs * run.epoch_seconds for run in train.runs)
    print(f"Outside its epochs, `gcnkit train` takes {rest:.0f} s, ", end="")
    print(f"which is as long as {rest / train.epoch_seconds:.0f} of them.")
    if differing:
        print(f"These losses are not PyG's: {', '.join(differing)}.", file=sys.stderr)
    return not differing


def parse_arguments(words: list[str]) -> argparse.Namespace:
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
    return parser.parse_args(words)


def measure(args: argparse.Namespace) -> list[Contender]:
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
    return everyone


def main() -> None:
    args = parse_arguments(sys.argv[1:])
    if args.threads:
        os.environ["OMP_NUM_THREADS"] = args.threads
    sys.exit(0 if report(measure(args), args.epochs) else 1)


if __name__ == "__main__":
    main()
