"""Run the benchmarks of docs/performance.md in turn, and put their results into that page.

    python benchmarks/run_all.py DATA_FOLDER graph.npz larger.npz

Further flags, such as --bfloat16, go to compare.py. It takes under an hour on two cores, and needs
Linux. The page is written only if every benchmark ends well, so it never mixes two runs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from contenders import HERE

PAGE = HERE.parent / "docs" / "performance.md"


def describe_machine() -> str:
    cpu = dict(re.findall(r"(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    flags = cpu.get("flags", "").split()
    vectors = [name for name in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if name in flags]
    libraries = {"PyTorch": "torch", "Numba": "numba", "PyG": "torch-geometric"}
    versions = ", ".join(f"{name} {version(package)}" for name, package in libraries.items())
    return (
        f"- {len(os.sched_getaffinity(0))} cores of {cpu.get('model name')} "
        f"(family {cpu.get('cpu family')}, model {cpu.get('model')}), with {', '.join(vectors)}\n"
        f"- Python {sys.version.split()[0]}, {versions}"
    )


def run(*words: object) -> str:
    output = subprocess.check_output([sys.executable, *map(str, words)], text=True)
    print(output, flush=True)
    return output.strip()


def fill_in(page: str, results: dict[str, str]) -> str:
    """What lies between ``<!-- name -->`` and ``<!-- end -->`` is replaced."""
    for name, text in results.items():
        before, rest = page.split(start := f"<!-- {name} -->")
        page = f"{before}{start}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    return page


def list_benchmarks(data: Path, graph: str, larger: str, model: str) -> dict[str, list[object]]:
    """Each script, and its arguments."""
    return {
        "whole_job": [],
        "kipf": [data / "planetoid"],
        "limits": [graph],
        "compare": [graph, "--tuned-pyg", "--rounds", 3, "--epochs", 5],
        "compare_shapes": [],
        "compare_layers": [graph],
        "small_models": [data / "planetoid" / "cora"],
        "stgcn": [],
        "scaling": [graph, larger],
        "batches": [graph],
        "serving": [model, graph, "--clients", 16, "--minutes", 1],
        "reading": [],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="with planetoid/cora and planetoid/pubmed")
    parser.add_argument("graph")
    parser.add_argument("larger", help="a graph of ten times the size")
    args, further = parser.parse_known_args()
    results = {"machine": describe_machine()}
    with tempfile.TemporaryDirectory() as scratch:
        model = f"{scratch}/model"  # To be served. Training it also compiles the kernels.
        run("-m", "gcnkit", "train", args.graph, "--preset=arxiv", "--epochs=3", "--out", model)
        benchmarks = list_benchmarks(args.data, args.graph, args.larger, model)
        benchmarks["compare"] += further
        for name, words in benchmarks.items():
            results[name] = run(HERE / f"{name}.py", *words)
    PAGE.write_text(fill_in(PAGE.read_text("utf-8"), results), "utf-8")


if __name__ == "__main__":
    main()
