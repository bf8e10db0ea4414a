"""Small generated data to try gcnkit on: a citation graph, or a shop's database."""

import os
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from gcnkit.atomic import expand_home, new_file
from gcnkit.data.database.shop import shop_tables
from gcnkit.errors import InputError, quote

TOPICS = "biology", "computing", "economics", "physics"
VENUES = "conference", "journal", "preprint", "workshop"
CITATIONS_EACH, TERMS = 4, 8
ON_TOPIC = 0.6  # The share of citations that are drawn from a paper's own topic.
UNLABELLED = 0.1


def example(
    folder: str | os.PathLike[str], kind: Literal["citations", "shop"] = "citations"
) -> tuple[Path, ...]:
    """Write small generated tables to train on.

    Args:
        folder: Where to write them.
        kind: ``citations`` is a graph, in ``nodes.csv`` and ``edges.csv``. ``shop`` is a database
            of customers, orders, their items and products.

    Returns:
        The paths of the files.
    """
    if kind == "citations":
        tables = example_tables()
    elif kind == "shop":
        tables = {f"{name}.csv": table for name, table in shop_tables().items()}
    else:
        raise InputError(f"There is no example of the kind {quote(kind)}.\nUse citations or shop.")
    contents = {
        expand_home(folder) / name: table.to_csv(index=False, lineterminator="\n").encode()
        for name, table in tables.items()
    }
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists already.\nName another folder.")
    for path, content in contents.items():
        with new_file(path) as staged:
            staged.write_bytes(content)
    return tuple(contents)


def example_tables(papers: int = 1000) -> dict[str, pd.DataFrame]:
    """The node and the edge table, by file name. Both the columns and the edges tell the label."""
    rng = np.random.default_rng(0)
    citations = CITATIONS_EACH * papers
    topic = rng.integers(len(TOPICS), size=papers)
    ids = np.array([f"p{k:04d}" for k in range(papers)])
    terms = rng.normal(size=(papers, TERMS)) + 0.4 * rng.normal(size=(len(TOPICS), TERMS))[topic]
    venue = np.where(rng.random(papers) < 0.2, topic, rng.integers(len(VENUES), size=papers))
    nodes = pd.DataFrame(
        {
            "id": ids,
            "label": np.where(rng.random(papers) < UNLABELLED, "", np.array(TOPICS)[topic]),
            "venue": np.array(VENUES)[venue],
            "pages": 4 + rng.poisson(8 + topic),
            **{f"term_{k + 1}": terms[:, k].round(2) for k in range(TERMS)},
        }
    )

    citing = rng.integers(papers, size=citations)
    members = [np.flatnonzero(topic == k) for k in range(len(TOPICS))]
    on_topic = np.array([rng.choice(members[topic[paper]]) for paper in citing])
    cited = np.where(
        rng.random(citations) < ON_TOPIC, on_topic, rng.integers(papers, size=citations)
    )
    edges = pd.DataFrame({"source": ids[citing], "target": ids[cited]})[citing != cited]
    return {"nodes.csv": nodes, "edges.csv": edges.drop_duplicates()}
