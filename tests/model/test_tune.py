from pathlib import Path

import numpy as np
import planted
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gcnkit
from gcnkit import InputError
from gcnkit.cli.commands import app
from gcnkit.model.fitting import tune
from gcnkit.training.context import RunContext
from gcnkit.training.search import choice, tuning


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """One on which an epoch takes a tenth of a second, and nothing else takes any time."""

    class Clock:
        now, dies_at = 0.0, np.inf

        def monotonic(self):
            return self.now

    def timed(problem, recipe, watch):
        def tick(epoch):
            clock.now += 0.1
            if clock.now > clock.dies_at:
                raise KeyboardInterrupt
            object.__setattr__(epoch, "seconds", 0.1)
            return watch(epoch)

        return run_trial(problem, recipe, tick)

    clock, run_trial = Clock(), choice.run_trial
    monkeypatch.setattr(choice, "run_trial", timed)
    for module in (
        "gcnkit.model.fitting.tune",
        "gcnkit.training.search.tuning",
        "gcnkit.cli.commands",
    ):
        monkeypatch.setattr(f"{module}.time", clock)
    monkeypatch.setattr(tuning, "FINISHING", (1.0, 10))
    return clock


def graph(shuffled=False):
    nodes, edges = planted.nodes_and_edges(300)
    nodes["split"] = np.resize(["train", "valid", "test"], 300)
    nodes["label"] = planted.around(nodes, edges, "a") > 0
    if shuffled:
        nodes.loc[2::3, "label"] = np.random.default_rng(0).permutation(nodes["label"][2::3])
    return gcnkit.read(nodes, edges=edges)


def test_the_search_prunes_keeps_to_its_time_and_is_blind_to_the_test_rows(clock):
    model = tune.tune(graph(), 3, hidden=16)
    assert 120 < clock.now <= 180
    pruned = [trial["epochs"] for trial in model.metrics["trials"] if trial.get("pruned")]
    assert pruned and set(pruned) <= set(tuning.CHECKED)
    assert model.metrics["test"]["accuracy"] > 0.8
    clock.now = 0
    assert_frame_equal(gcnkit.tune(graph(True), 3, hidden=16).predict(), model.predict())


def test_a_killed_search_goes_on_and_keeps_its_best(clock, tmp_path):
    study, clock.dies_at = tmp_path / "a.study", 40
    with pytest.raises(KeyboardInterrupt):
        gcnkit.tune(graph(), 2, study=study)
    clock.dies_at = np.inf
    first, second = (gcnkit.tune(graph(), 0.01, study=study) for _ in range(2))
    assert max(trial["epochs"] for trial in first.metrics["trials"]) > 30
    assert_frame_equal(first.predict(), second.predict(), check_exact=True)
    longer = gcnkit.tune(graph(), 1, study=study).metrics["trials"]
    assert longer[:2] == first.metrics["trials"][:2] and len(longer) > len(first.metrics["trials"])
    with pytest.raises(InputError, match="other data or settings"):
        gcnkit.tune(graph(), 1, seed=1, study=study)


def test_the_command_replaces_a_model_only_on_request_and_never_another_file(write):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    run("example example")
    line = "tune example --minutes 0.05 --out model"
    assert run(line).exit_code == 0 and Path("model/report.html").exists()
    assert "--resume to go on" in run(line).stderr
    assert "Resuming" in run(f"{line} --resume").stderr
    assert "Resuming" not in run(f"{line} --overwrite").stderr
    write("model.study", "my notes")
    assert "no gcnkit study" in run(f"{line} --overwrite").stderr
    assert Path("model.study").read_text() == "my notes"


def test_ctrl_c_in_a_search_replaces_no_finished_model(write, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    run("example example")
    run("tune example --minutes 0.01 --epochs 2")
    Path("model.study").unlink()
    finished = Path("model/manifest.json").read_bytes()
    monkeypatch.setattr(
        RunContext, "is_interrupted", property(lambda _: Path("model.study").exists())
    )
    result = run("tune example --minutes 1 --epochs 5 --overwrite")
    assert result.exit_code == 1 and "stays as it was" in result.stderr
    assert Path("model/manifest.json").read_bytes() == finished
