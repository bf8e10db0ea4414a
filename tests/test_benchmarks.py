import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_a_generated_graph_resembles_its_original(tmp_path):
    script = runpy.run_path(str(BENCHMARKS / "generate.py"))
    np.savez(tmp_path / "a.npz", **script["generate"](script["arxiv_shape"](), 0.05))
    original = script["shape_of"](tmp_path / "a.npz")
    np.savez(tmp_path / "b.npz", **script["generate"](original, 2))
    copy = script["shape_of"](tmp_path / "b.npz")
    assert (len(copy.degrees), copy.features) == (2 * len(original.degrees), 128)
    assert copy.edges == pytest.approx(2 * original.edges, rel=0.03)
    assert copy.within_class == pytest.approx(original.within_class, abs=0.03)
    assert copy.degrees.max() > 15 * copy.degrees.mean()


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmark needs Linux or macOS")
def test_the_comparison_runs_and_finds_the_same_losses():
    options = "--generate", "0.01", "--epochs", "2", "--no-dgl"
    command = [sys.executable, BENCHMARKS / "compare.py", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    gaps = re.findall(r"^\| gcnkit.* (\de.\d+) \|$", done.stdout, re.M)
    assert len(gaps) == 2 and max(map(float, gaps)) <= 1e-3


def test_every_benchmark_has_its_place_on_the_page(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    script = runpy.run_path(str(BENCHMARKS / "run_all.py"))
    names = list(script["list_benchmarks"](Path(), "", "", ""))
    assert all((BENCHMARKS / f"{name}.py").exists() for name in names)
    results = dict.fromkeys(["machine", *names], "measured anew")
    page = script["fill_in"](script["PAGE"].read_text("utf-8"), results)
    assert page.count("measured anew") == len(results)
    assert "|---" not in page  # No table is kept by hand.
