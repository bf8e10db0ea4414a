"""An accelerated PyG model beside PyG and tuned DGL, for each layer, in processes of their own.

python benchmarks/compare_layers.py graph.npz [gcn sage gin gat]
"""

import argparse
import sys

from contenders import HERE, TUNED, Contender, dgl_python
from tables import print_table

NAMES = {"gcn": "GCN", "sage": "GraphSAGE", "gin": "GIN", "gat": "GAT"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph")
    parser.add_argument("kinds", nargs="*", default=list(NAMES))
    parser.add_argument("--epochs", default="4")
    parser.add_argument("--program", default=str(HERE / "layer_epoch.py"), help="to time instead")
    options = parser.parse_args()
    forms = {
        "accelerate": (sys.executable, "pyg", ["--accelerate"], {}),
        "Only the import changed": (sys.executable, "gcnkit", [], {}),
        "tuned DGL": (dgl_python(), "dgl", [], TUNED | {"DGLBACKEND": "pytorch"}),
        "PyG": (sys.executable, "pyg", [], {}),
    }

    def time_forms(kind: str) -> list[object]:
        runs = {}
        for name, (python, library, flags, environment) in forms.items():
            words = [options.program, options.graph, library, kind, "--epochs", options.epochs]
            runs[name] = Contender(name, [python, *words, *flags], environment, False).run()
        cells = (f"{run.epoch_seconds:.2f}; {run.peak_mib:,.0f}" for run in runs.values())
        ours = runs["accelerate"].epoch_seconds
        ratios = (f"{runs[peer].epoch_seconds / ours:.1f}" for peer in ("PyG", "tuned DGL"))
        return [NAMES[kind], *cells, "; ".join(ratios)]

    print_table(["", *forms, "Times as fast as PyG; as DGL"], map(time_forms, options.kinds))


if __name__ == "__main__":
    main()
