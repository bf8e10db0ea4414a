"""An accelerated PyG model beside PyG and tuned DGL, for each layer, in processes of their own.

python benchmarks/compare_layers.py graph.npz [gcn sage gin gat]
"""

import argparse
import sys

from compare import HERE, TUNED, Contender, dgl_python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph")
    parser.add_argument("kinds", nargs="*", default=["gcn", "sage", "gin", "gat"])
    parser.add_argument("--epochs", default="4")
    parser.add_argument("--program", default=str(HERE / "layer_epoch.py"), help="to time instead")
    options = parser.parse_args()
    forms = {
        "accelerated": (sys.executable, "pyg", ["--accelerate"], {}),
        "import only": (sys.executable, "gcnkit", [], {}),
        "tuned DGL": (dgl_python(), "dgl", [], TUNED | {"DGLBACKEND": "pytorch"}),
        "PyG": (sys.executable, "pyg", [], {}),
    }
    for kind in options.kinds:
        runs = {}
        for name, (python, library, flags, environment) in forms.items():
            words = [options.program, options.graph, library, kind, "--epochs", options.epochs]
            runs[name] = Contender(name, [python, *words, *flags], environment, False).run()
        ours = runs["accelerated"]
        for name, run in runs.items():
            figures = f"{run.epoch_seconds:7.2f} s{run.peak_mib:7.0f} MiB"
            ratios = f"{run.epoch_seconds / ours.epoch_seconds:6.1f} times the time"
            print(f"{kind:5}{name:12}{figures}{ratios}, last loss {run.losses[-1]:.3f}", flush=True)


if __name__ == "__main__":
    main()
