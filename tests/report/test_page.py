"""The report, in headless Chromium."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import planted
import pytest
from typer.testing import CliRunner

import gcnkit
from gcnkit.cli.commands import app

HOSTILE = "<script>document.title = 'ran'</script><img src=x> $a^$ 猫" + "w" * 80
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def fitted(kind):
    nodes, edges = planted.nodes_and_edges(600)
    y = nodes["a"] + planted.noise(nodes, 0.5)
    names = np.array([f"{HOSTILE} {k}" for k in range(40)])
    labels = {
        "2 classes": {HOSTILE: names[(y > 0) * 1]},
        "40 classes": {HOSTILE: names[y.rank().astype(int) * 40 // 601]},
        "quantity": {HOSTILE: y},
        "flags": {HOSTILE: y > 0, "other": y.abs() > 1},
    }[kind]
    table, links = nodes.assign(id=HOSTILE + nodes["id"], **labels), HOSTILE + edges
    return gcnkit.fit(gcnkit.read(table, edges=links, label=list(labels)), "kipf", epochs=5)


@pytest.mark.parametrize("kind", ["2 classes", "40 classes", "quantity", "flags"])
def test_the_page_is_whole_and_inert_wide_and_narrow(browser, tmp_path, kind):
    (model := fitted(kind)).save(tmp_path)
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(address := (tmp_path / "report.html").as_uri())
    assert (requests, errors, page.locator("script").count()) == ([address], [], 0)
    assert (
        page.locator("section >> nth=0").locator("p").all_inner_texts() == model.metrics["verdict"]
    )
    drawn = page.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
    assert drawn == [True] * (6 if kind in ("2 classes", "flags") else 5)  # Those have gains.
    first = page.locator("#mistakes .name >> nth=0")
    assert first.inner_text().startswith("<script>") and HOSTILE in first.get_attribute("title")
    if "classes" in kind:
        cells = page.locator("#confusion td").all_inner_texts()
        counts = np.reshape([int(cell or 0) for cell in cells], [int(kind.split()[0])] * 2)
        assert counts.trace() / counts.sum() == model.metrics["test"]["accuracy"]
    for width in 1280, 340:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.set_content(model._repr_html_())
    assert model.metrics["verdict"][0] in page.inner_text("body")
    assert page.locator("script, img").count() == 0


def test_the_command_in_the_report_repeats_the_run(browser, write):
    first = ["example", "my data"]
    flags = "--preset kipf --epochs 4 --seed 3 --ignore venue --ignore pages --directed --out model"
    for words in first, ["train", "my data", *flags.split()]:
        assert CliRunner().invoke(app, words).exit_code == 0
    page = browser.new_page()
    page.goto(Path("model/report.html").resolve().as_uri())
    assert CliRunner().invoke(app, shlex.split(page.inner_text("pre"))[1:]).exit_code == 0
    assert Path("repeated/predictions.csv").read_text() == Path("model/predictions.csv").read_text()
